"""One function for each command."""

from argparse import Namespace
from copy import copy
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.base import clone
from torch_geometric.data import Data

from torch_geometric_signed import analysis, plot
from torch_geometric_signed.cli import output, sources
from torch_geometric_signed.datasets import generate_signed_network, generate_social_ratings
from torch_geometric_signed.estimators import LinkSignClassifier, SocialRecommender
from torch_geometric_signed.estimators.base import GraphEstimator
from torch_geometric_signed.estimators.inputs import has_usable_times
from torch_geometric_signed.estimators.plan import BATCH_SIZE
from torch_geometric_signed.graph import LINKS, Graph, labelled_edges, narrowed
from torch_geometric_signed.io.columns import pair_ids
from torch_geometric_signed.train.distributed import is_first, is_launched
from torch_geometric_signed.transforms import RandomSplit, RatingSplit

_BASELINES = {LinkSignClassifier: "commonest sign", SocialRecommender: "mean rating"}


def demo(args: Namespace) -> None:
    tasks: list[tuple[str, Any, Any]] = [
        ("Link signs", LinkSignClassifier, RandomSplit(0, 0.2)(generate_signed_network())),
        ("Ratings", SocialRecommender, RatingSplit(0, 0.1)(generate_social_ratings())),
    ]
    for title, estimator, (train, _, test) in tasks:
        model = estimator(random_state=0).fit(train)
        scores = {"model": model.evaluate(test), _BASELINES[estimator]: model.baseline(test)}
        output.print_scores(f"{title}, on held-out generated data", scores)


def inspect(args: Namespace) -> None:
    output.prepare_plots(args.plot)
    data = sources.signed_graph(args.edges, args)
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


def _fit(model: LinkSignClassifier | SocialRecommender, data: Graph, args: Namespace) -> None:
    if args.checkpoint is not None and Path(args.checkpoint).exists():
        output.note(f"Resuming from {args.checkpoint}.")
    model.fit(data, checkpoint=args.checkpoint, map_folder=args.map_folder)
    if model.batch_size_ is not None:
        output.note(f"Trained on mini-batches of up to {model.batch_size_:,} pairs.")
    if is_first():
        model.save(args.out)
        output.note(f"Wrote {args.out}.")
        if args.checkpoint is not None:
            Path(args.checkpoint).unlink()


def _print_validation(model: LinkSignClassifier | SocialRecommender, **others: Any) -> None:
    if not model.validation_scores_:
        output.note("There are too few rows to set any aside for validation.")
        return
    baseline = {_BASELINES[type(model)]: model.validation_baseline_}
    output.print_scores("Validation", {"model": model.validation_scores_, **others, **baseline})


def fit_signs(args: Namespace) -> None:
    model = LinkSignClassifier(undirected=args.undirected, **_fit_options(args, args.edges))
    data = narrowed(sources.signed_graph(args.edges, args))
    output.note_rows(data, "links")
    if has_usable_times(data):
        output.note(
            "Learning to predict later links from earlier ones; --skip-time turns this off."
        )
    _fit(model, data, args)
    if not is_first():
        return
    _print_validation(model)
    if args.plot:
        figures = {"training": plot.training_curves(model)}
        output.save_plots(args.plot, **figures, embeddings=plot.embedding_clusters(model))


def fit_ratings(args: Namespace) -> None:
    model = SocialRecommender(**_fit_options(args, args.ratings, args.links, args.authors))
    data = sources.rating_graph(args.ratings, args)
    output.note_rows(data, "ratings")
    has_links = LINKS in data.edge_types
    if has_links:
        output.note_rows(Data(**data[LINKS]), "links")
    _fit(model, data, args)
    without = None
    if has_links and model.validation_scores_ and not args.no_comparison:
        unlinked = copy(data)
        del unlinked[LINKS]
        twin = clone(model).set_params(batch_size=model.batch_size_)
        without = twin.fit(unlinked, map_folder=args.map_folder).validation_scores_
    if not is_first():
        return
    if without is not None:
        _print_validation(model, **{"without links": without})
        if without["rmse"] > 0:
            change = model.validation_scores_["rmse"] / without["rmse"] - 1
            print(f"The links change the RMSE by {change:+.2%}.")
    else:
        _print_validation(model)
    if args.plot:
        output.save_plots(args.plot, training=plot.training_curves(model))
        if has_links and model.model_.reconstruct is not None:
            output.save_plots(args.plot, similarity=plot.link_similarity(model))


def _load(args: Namespace) -> Any:
    return GraphEstimator.load(args.path, device=args.device)


def _note_unknown(model: Any, first: Any, second: Any) -> None:
    maps = (
        (model.users_, model.items_) if isinstance(model, SocialRecommender) else [model.ids_] * 2
    )
    unknown = int(((maps[0].lookup(first) < 0) | (maps[1].lookup(second) < 0)).sum())
    if unknown:
        output.note(f"{unknown:,} of {len(first):,} pairs have an id that the model has not seen.")


def predict(args: Namespace) -> None:
    model = _load(args)
    table = pd.DataFrame(sources.pairs(args.pairs, args, isinstance(model, SocialRecommender)))
    _note_unknown(model, *(column for _, column in table.items()))
    if isinstance(model, SocialRecommender):
        table["rating"] = model.predict(table)
    else:
        table["p_positive"] = model.predict_proba(table)[:, 1]
        table["sign"] = 2 * (table["p_positive"] >= model.calibration_.threshold) - 1
    output.print_csv(table, args.raw_ids)


def recommend(args: Namespace) -> None:
    model = SocialRecommender.load(args.path, device=args.device)
    for user, number in zip(args.users, model.users_.lookup(args.users), strict=True):
        if number < 0:
            output.note(f"The user {user!r} is unknown, and gets well-liked items.")
    output.print_csv(model.recommend(args.users, args.k), args.raw_ids)


def evaluate(args: Namespace) -> None:
    model = _load(args)
    if isinstance(model, SocialRecommender):
        if args.plot:
            raise ValueError("--plot draws ROC and calibration, which need a model of signs")
        data = sources.rating_graph(args.test, args)
    else:
        data = sources.signed_graph(args.test, args, skip_time=True)
    output.prepare_plots(args.plot)
    edge_index, label = labelled_edges(data)
    pairs = pd.DataFrame(dict(enumerate(pair_ids(data, edge_index))))
    _note_unknown(model, pairs[0], pairs[1])
    if isinstance(model, LinkSignClassifier):
        pairs, label = pairs[(label != 0).numpy()], label[label != 0]
    scores = model.evaluate(pairs, label)
    if args.json:
        output.print_json(scores)
    else:
        baseline = {_BASELINES[type(model)]: model.baseline(pairs, label)}
        output.print_scores(f"Scores on {len(label):,} pairs", {"model": scores, **baseline})
    if args.plot:
        figure = plot.roc_and_calibration(label, model.predict_proba(pairs)[:, 1])
        output.save_plots(args.plot, roc=figure)


def explain(args: Namespace) -> None:
    model = LinkSignClassifier.load(args.path, device=args.device)
    table = model.evidence(args.source, args.target)
    positive = model.predict_proba([[args.source, args.target]])[0, 1]
    output.note(f"The link is positive with probability {positive:.3f}.")
    output.print_csv(table, args.raw_ids)
