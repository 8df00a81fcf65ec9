"""The commands that describe data, train a model, and use it."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from sklearn.base import clone
from torch_geometric.data import Data

from torch_geometric_signed import analysis, plot
from torch_geometric_signed.cli import output, sources
from torch_geometric_signed.cli.models import like_training, load_model, meanings
from torch_geometric_signed.cli.sources import Loaded
from torch_geometric_signed.datasets import generate_signed_network, generate_social_ratings
from torch_geometric_signed.estimators import (
    LinkSignClassifier,
    LinkWeightRegressor,
    SocialRecommender,
)
from torch_geometric_signed.estimators.held_rows import held_times
from torch_geometric_signed.estimators.inputs import has_usable_times
from torch_geometric_signed.estimators.pairs import numbered_pairs
from torch_geometric_signed.estimators.plan import BATCH_SIZE
from torch_geometric_signed.graph import LINKS, compacted, labelled_edges, labelled_store
from torch_geometric_signed.io import vocabulary
from torch_geometric_signed.io.columns import pair_ids
from torch_geometric_signed.train.distributed import is_first, is_launched
from torch_geometric_signed.transforms import RandomSplit, RatingSplit

_USERS_AT_ONCE = 1024
_BASELINES = {
    LinkSignClassifier: "commonest sign",
    LinkWeightRegressor: "mean weight",
    SocialRecommender: "mean rating",
}


def _baseline_name(model: Any) -> str:
    return "most liked" if getattr(model, "implicit_", False) else _BASELINES[type(model)]


def demo(args: Namespace) -> None:
    tasks: list[tuple[str, Any, Any]] = [
        ("Link signs", LinkSignClassifier, RandomSplit(0, 0.2)(generate_signed_network())),
        ("Ratings", SocialRecommender, RatingSplit(0, 0.1)(generate_social_ratings())),
    ]
    for title, estimator, (train, _, test) in tasks:
        model = estimator(random_state=0).fit(train)
        scores = {"model": model.evaluate(test), _baseline_name(model): model.baseline(test)}
        output.print_scores(f"{title}, on held-out generated data", scores)


def inspect(args: Namespace) -> None:
    output.prepare_plots(args.plot)
    data = sources.signed_graph(args.edges, args).graph
    summary = analysis.describe(data)
    if args.json:
        nested = {
            "irregular": summary.irregular._asdict(),
            "most_distrusted": summary.most_distrusted.to_dict("records"),
        }
        output.print_json(summary._asdict() | nested)
    else:
        output.print_summary(summary)
    if args.plot:
        output.save_plots(args.plot, polarity=plot.polarity_plane(data))


def _fit_options(args: Namespace, *inputs: str | None) -> dict[str, Any]:
    if is_first():
        output.check_writable(args.out, *inputs)
        output.prepare_plots(args.plot)
        if args.checkpoint is not None:
            if Path(args.checkpoint).resolve() == Path(args.out).resolve():
                raise ValueError("--checkpoint and --out must be different files")
            output.check_writable(args.checkpoint, *inputs)
    if args.map_folder is not None and not Path(args.map_folder).is_dir():
        raise ValueError(f"--map-folder: {args.map_folder} is not a folder")
    changes = {"steps": args.steps, "num_neighbors": args.neighbors}
    return {
        "model": args.model,
        "train_options": {name: value for name, value in changes.items() if value} or None,
        "batch_size": args.batch_size or (BATCH_SIZE if is_launched() else "auto"),
        "device": args.device,
        "random_state": args.seed,
    }


def _fit(model: Any, table: Loaded, args: Namespace) -> None:
    if args.checkpoint is not None and Path(args.checkpoint).exists():
        output.note(f"Resuming from {args.checkpoint}.")
    model.fit(table.graph, checkpoint=args.checkpoint, map_folder=args.map_folder)
    model.feature_names_in_ = table.id_headings
    if not isinstance(model, SocialRecommender):
        model._read_options = meanings(args)
    if model.batch_size_ is not None:
        output.note(f"Trained on mini-batches of up to {model.batch_size_:,} pairs.")
    if is_first():
        model.save(args.out)
        output.note(f"Wrote {args.out}.")
        if args.checkpoint is not None:
            Path(args.checkpoint).unlink()


def _print_validation(model: Any, **others: Any) -> None:
    if not model.validation_scores_:
        output.note("There are too few rows to set any aside for validation.")
        return
    baseline = {_baseline_name(model): model.validation_baseline_}
    output.print_scores("Validation", {"model": model.validation_scores_, **others, **baseline})


def fit_links(args: Namespace) -> None:
    kind = LinkSignClassifier if args.task == "signs" else LinkWeightRegressor
    model = kind(undirected=args.undirected, **_fit_options(args, args.edges))
    data, headings = sources.signed_graph(args.edges, args)
    data = compacted(data)
    output.note_rows(data, "links")
    if args.task == "signs" and has_usable_times(data):
        output.note(
            "Learning to forecast later links from earlier ones; --skip-time turns this off."
        )
    _fit(model, Loaded(data, headings), args)
    if not is_first():
        return
    if model.undirected_ and args.undirected is None:
        output.note("Took the links for undirected, as most have a mirror; see --no-undirected.")
    _print_validation(model)
    if args.plot:
        figures = {"training": plot.training_curves(model)}
        output.save_plots(args.plot, **figures, embeddings=plot.embedding_clusters(model))


def fit_ratings(args: Namespace) -> None:
    model = SocialRecommender(
        counts=args.counts, **_fit_options(args, args.ratings, args.links, args.authors)
    )
    data, headings = sources.rating_graph(args.ratings, args)
    output.note_rows(data, "ratings")
    has_links = LINKS in data.edge_types
    if has_links:
        output.note_rows(Data(**data[LINKS]), "links")
    _fit(model, Loaded(data, headings), args)
    without = None
    if has_links and model.validation_scores_ and not args.no_comparison:
        unlinked = data.edge_subgraph({LINKS: torch.empty(0, dtype=torch.long)})
        if not model.model_.needs_links:
            del unlinked[LINKS]
        twin = clone(model).set_params(batch_size=model.batch_size_)
        without = twin.fit(unlinked, map_folder=args.map_folder).validation_scores_
    if not is_first():
        return
    if without is not None:
        _print_validation(model, **{"without links": without})
        output.print_effect_of_links(model.validation_scores_, without)
    else:
        _print_validation(model)
    if args.plot:
        output.save_plots(args.plot, training=plot.training_curves(model))
        if has_links and model.model_.reconstruct is not None:
            output.save_plots(args.plot, similarity=plot.link_similarity(model))


def _pair_table(model: Any, columns: list[Any]) -> pd.DataFrame:
    """Return the ids without headings, and note how many pairs have an unknown one."""
    unknown = int((numbered_pairs(columns, model.id_maps_) < 0).any(dim=0).sum())
    if unknown:
        count = f"{unknown:,} of {len(columns[0]):,}"
        output.note(f"{count} pairs have an id that the model has not seen.")
    return pd.DataFrame(dict(enumerate(columns)))


def predict(args: Namespace) -> None:
    model = load_model(args)
    is_timed = getattr(model, "forecaster_", None) is not None
    schema = like_training(vocabulary.Schema(model.roles, ("time",) * is_timed), model)
    *ids, time = sources.pairs(args.pairs, args, schema)
    pairs = _pair_table(model, ids)
    table = pairs.set_axis(model.roles, axis=1)
    if isinstance(model, SocialRecommender):
        table["rating"] = model.predict(pairs)
    elif isinstance(model, LinkWeightRegressor):
        table["weight"] = model.predict(pairs)
    else:
        table["p_positive"] = model.predict_proba(pairs, time=time)[:, 1]
        table["sign"] = 2 * (table["p_positive"] >= model.calibration_.threshold) - 1
    output.print_csv(table, args.raw_ids)


def recommend(args: Namespace) -> None:
    if args.all == bool(args.users):
        raise ValueError("name some users, or pass --all")
    model = SocialRecommender.load(args.path, device=args.device)
    for user, number in zip(args.users, model.users_.lookup(args.users), strict=True):
        if number < 0:
            output.note(f"The user {user!r} is unknown, and gets well-liked items.")
    users = model.users_.ids if args.all else args.users
    for start in range(0, len(users), _USERS_AT_ONCE):
        table = model.recommend(users[start : start + _USERS_AT_ONCE], args.k, reasons=args.reasons)
        output.print_csv(table, args.raw_ids, header=start == 0)


def evaluate(args: Namespace) -> None:
    model = load_model(args)
    if args.plot and not isinstance(model, LinkSignClassifier):
        raise ValueError("--plot draws ROC and calibration, which need a model of signs")
    read, schema = sources.signed_graph, vocabulary.EDGES
    if isinstance(model, SocialRecommender):
        read, schema = sources.rating_graph, vocabulary.RATINGS
    output.prepare_plots(args.plot)
    has_times = held_times(labelled_store(model.graph_)) is not None
    data = read(args.test, args, like_training(schema, model), has_times).graph
    (edge_index, label), time = labelled_edges(data), labelled_store(data).get("edge_time")
    pairs = _pair_table(model, pair_ids(data, edge_index))
    if getattr(data, "implicit", False) and not model.implicit_:
        raise ValueError(f"{args.test} has no ratings to compare with")
    if isinstance(model, LinkWeightRegressor):
        label = label * data.get("edge_weight", 1)
    if isinstance(model, LinkSignClassifier):
        if neutral := int((label == 0).sum()):
            output.note(f"Left out {neutral:,} neutral links.")
        is_signed = label != 0
        pairs, label = pairs[is_signed.numpy()], label[is_signed]
        time = None if time is None else time[is_signed]
    scores, rows = model.evaluate(pairs, label, time=time), model.held_out(pairs, time=time)
    if args.json:
        output.print_json(scores)
    else:
        baseline = {_baseline_name(model): model.baseline(pairs, label, time=time)}
        output.print_scores(f"Scores on {rows.sum():,} pairs", {"model": scores, **baseline})
    if args.plot:
        positive = model.predict_proba(pairs, time=model.forecaster_ and time)[:, 1]
        figure = plot.roc_and_calibration(label[rows], positive[rows], model.calibration_.threshold)
        output.save_plots(args.plot, roc=figure)
