"""The commands for a network that keeps growing."""

from argparse import Namespace

from torch_geometric_signed import plot
from torch_geometric_signed.cli import output, sources
from torch_geometric_signed.cli.models import like_training, load_model, new_links
from torch_geometric_signed.estimators import LinkSignClassifier, SocialRecommender
from torch_geometric_signed.estimators.held_rows import held_times
from torch_geometric_signed.graph import RATES
from torch_geometric_signed.io import vocabulary


def update(args: Namespace) -> None:
    model = load_model(args)
    output.check_writable(args.path, args.new, args.links)
    before = [len(ids) for ids in dict.fromkeys(model.id_maps_)]
    if isinstance(model, SocialRecommender):
        schema = like_training(vocabulary.RATINGS, model)
        has_times = held_times(model.graph_[RATES]) is not None
        data = sources.rating_graph(args.new, args, schema, has_times).graph
    elif args.links:
        raise ValueError("--links is for a model of ratings")
    else:
        data = new_links(model, args.new, args)
    output.note_rows(data, "rows")
    model.update(data).save(args.path)
    added = sum(len(ids) for ids in dict.fromkeys(model.id_maps_)) - sum(before)
    output.note(f"Wrote {args.path}, with {added:,} new ids.")


def backtest(args: Namespace) -> None:
    model = load_model(args, LinkSignClassifier)
    output.prepare_plots(args.plot)
    table = model.backtest(new_links(model, args.new, args), every=args.every)
    total = table.attrs["overall"]
    output.print_csv(table.reset_index(), raw_ids=True)
    output.note(
        f"Over all {total['links']:,} links the AUC is {total['auc']:.3f}, and that of the "
        f"target's recent record alone is {total['rule_auc']:.3f}. The model expected "
        f"{total['expected']:.1%} to be negative, and {total['negative']:.1%} were."
    )
    if args.plot:
        output.save_plots(args.plot, backtest=plot.backtest_scores(table))


def rank(args: Namespace) -> None:
    table = load_model(args, LinkSignClassifier).node_scores()
    table = table.dropna(subset=args.by).sort_values(args.by, ascending=False, kind="stable")
    output.print_csv(table[: args.k].reset_index(), args.raw_ids)


def explain(args: Namespace) -> None:
    model = load_model(args, LinkSignClassifier)
    pair, time = [[args.source, args.target]], sources.moment(args.time)
    if args.neighbors or not model.can_explain:
        table = model.evidence(args.source, args.target)
    else:
        table = model.explain(pair, time=time)[["part", "logit", "facts"]].copy()
    positive = model.predict_proba(pair, time=time)[0, 1]
    output.note(f"The link is positive with probability {positive:.3f}.")
    output.print_csv(table, args.raw_ids)
