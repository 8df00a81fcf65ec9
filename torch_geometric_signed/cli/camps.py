"""The command that finds camps."""

from argparse import Namespace

import numpy as np
import pandas as pd

from torch_geometric_signed import plot
from torch_geometric_signed.cli import output, sources
from torch_geometric_signed.estimators import SignedClustering

_MAX_LINES = 10
_SCORES = {
    "blocks": ("The camps explain {} of the variance of the links' values.", ".1%"),
    "frustration": ("The links that break the camps have a total weight of {}.", ",.8g"),
    "polarity": ("The polarity is {}.", ".4g"),
}


def cluster(args: Namespace) -> None:
    output.prepare_plots(args.plot)
    data = sources.signed_graph(args.edges, args).graph
    output.note_rows(data, "links")
    options = {"objective": args.objective, "max_clusters": args.max_clusters}
    camps = SignedClustering(args.n_clusters, **options, device=args.device, random_state=args.seed)
    table = camps.fit_predict(data).rename_axis("node").reset_index()
    if args.objective == "blocks":
        sureness = camps.probabilities_.max(axis=1)
        table["probability"] = sureness.where(camps.camp_numbers_.numpy() >= 0).to_numpy()
    output.print_csv(table, args.raw_ids)
    for line in [*_sizes(camps), *_relations(camps), *_against_chance(camps, args.shuffles)]:
        output.note(line)
    if args.plot:
        output.save_plots(args.plot, matrix=plot.camp_matrix(camps))
        if len(table) <= plot.MAX_DRAWN_NODES:
            output.save_plots(args.plot, network=plot.camp_network(camps))


def _sizes(camps: SignedClustering) -> list[str]:
    sizes = camps.labels_.value_counts().sort_index()
    outside, sizes = sizes.get(-1, 0), sizes.drop(-1, errors="ignore")
    listed = ", ".join(f"{size:,}" for size in sizes.iloc[:_MAX_LINES])
    if len(sizes) > _MAX_LINES:
        listed += f" and {len(sizes) - _MAX_LINES:,} of at most {sizes.iloc[_MAX_LINES]:,}"
    lines = [f"Found {len(sizes):,} camps. From camp 0 on, their sizes are {listed}."]
    if len(sizes) < 2:
        lines = [f"Found no opposed camps: {sizes.sum():,} nodes are on one side."]
    return lines + [f"Nodes in no camp (-1): {outside:,}."] * bool(outside)


def _relations(camps: SignedClustering) -> list[str]:
    table = camps.camp_links()
    table["links"] = table["positive"] + table["negative"]
    is_within = table["camp"] == table["other"]
    if is_within.all():
        return []
    lines = [f"Within camps, {_negative_share(table[is_within].sum())}."]
    for _, row in table[~is_within].nlargest(_MAX_LINES, "negative").iterrows():
        verb = "opposes" if row["negative"] > row["positive"] else "does not oppose"
        lines.append(f"Camp {row['camp']} {verb} camp {row['other']}: {_negative_share(row)}.")
    return lines


def _negative_share(row: pd.Series) -> str:
    return f"{row['negative']:,} of {row['links']:,} links are negative"


def _against_chance(camps: SignedClustering, num_shuffles: int) -> list[str]:
    if camps.objective == "blocks" and camps.n_clusters_ == 1:
        return []
    shuffled, score = camps.shuffled_scores(num_shuffles), camps.score_
    sentence, form = _SCORES[camps.objective]
    lines = [sentence.format(format(score, form))]
    if len(shuffled):
        direction = -1 if camps.objective == "frustration" else 1
        best = shuffled[np.argmax(direction * shuffled)]
        verdict = "better" if direction * (score - best) > 0 else "no better"
        source = f"the best on shuffled signs ({len(shuffled)} tried)"
        lines.append(f"That is {verdict} than {best:{form}}, {source}.")
    return lines
