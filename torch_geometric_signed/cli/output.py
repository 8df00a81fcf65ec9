"""What the command prints and writes."""

import json
import math
import os
import sys
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import pandas as pd

from torch_geometric_signed._optional import require
from torch_geometric_signed.analysis import NetworkSummary, count_irregularities
from torch_geometric_signed.graph import Graph, labelled_store
from torch_geometric_signed.io.atomic import atomic_write
from torch_geometric_signed.io.cells import per_distinct
from torch_geometric_signed.io.ids import with_guard
from torch_geometric_signed.train.distributed import is_first


def note(text: str) -> None:
    if is_first():
        print(text, file=sys.stderr)


def note_rows(data: Graph, noun: str) -> None:
    counts = count_irregularities(data)
    last = "latest" if "edge_time" in labelled_store(data) else "last"
    rules = {
        f"repeated (the {last} counts; {counts.conflicts:,} pairs conflict)": counts.repeats,
        "neutral": counts.neutral,
        "self-loops (kept)": counts.self_loops,
    }
    found = "".join(f", {count:,} {rule}" for rule, count in rules.items() if count)
    note(f"Read {labelled_store(data).num_edges:,} {noun}{found}.")


def print_csv(table: pd.DataFrame, raw_ids: bool, header: bool = True) -> None:
    if not raw_ids:
        for name, column in table.items():
            if column.dtype.kind == "O":
                table[name] = per_distinct(column, with_guard)
    sys.stdout.buffer.write(table.to_csv(index=False, header=header, float_format="%.6g").encode())


def print_json(content: dict[str, Any]) -> None:
    is_nan = {
        key for key, value in content.items() if isinstance(value, float) and math.isnan(value)
    }
    print(json.dumps(content | dict.fromkeys(is_nan), indent=2))


def print_scores(title: str, rows: dict[str, dict[str, float]]) -> None:
    print(title)
    table = pd.DataFrame(rows).T.drop(
        columns=["negative_recall", "negative_precision"], errors="ignore"
    )
    print(table.to_string(float_format="{:.4f}".format))
    scores, baseline = rows["model"], list(rows.values())[-1]
    if "mae" in scores or "auc" in scores:
        print(_in_words(scores))
    if not math.isnan(scores.get("recall", math.nan)):
        print(
            f"Lists of 10 find {scores['recall']:.1%} of the held-out likes, and the most-liked "
            f"items find {baseline['recall']:.1%}."
        )


def _in_words(scores: dict[str, float]) -> str:
    if "mae" in scores:
        noun = "weights" if "sign_accuracy" in scores else "ratings"
        return f"The model's {noun} are off by {scores['mae']:.3g} on average."
    if not scores["negative_recall"]:
        return "The model caught no negative link."
    return (
        f"The model caught {scores['negative_recall']:.0%} of the negative links; "
        f"{scores['negative_precision']:.0%} of its flags were right."
    )


def print_effect_of_links(scores: dict[str, float], without: dict[str, float]) -> None:
    if "rmse" in scores:
        change = scores["rmse"] / without["rmse"] - 1 if without["rmse"] else 0.0
        verdict = "hurt" if change > 0 else "helped"
        # Smaller changes come and go with the seed.
        verdict = "made no clear difference" if abs(change) < 0.005 else verdict
        print(f"The links {verdict}: they change the RMSE by {change:+.2%}.")
    if without.get("ndcg"):
        print(f"The links change the lists' NDCG by {scores['ndcg'] / without['ndcg'] - 1:+.1%}.")


def print_summary(summary: NetworkSummary) -> None:
    def percent(share: float) -> str:
        return "n/a" if math.isnan(share) else f"{share:.1%}"

    odd, cycles = summary.irregular, f"four-cycles  {summary.four_cycles or 0:,}"
    if summary.four_cycles is None:
        cycles = (
            f"reciprocity  {percent(summary.reciprocity)}, of which "
            f"{percent(summary.reciprocal_agreement)} agree in sign\n"
            f"triangles    {summary.triangles:,}"
        )
    print(
        f"nodes        {summary.nodes:,}\n"
        f"links        {summary.positive:,} positive, {summary.negative:,} negative\n"
        f"irregular    {odd.repeats:,} repeats, {odd.conflicts:,} conflicts, "
        f"{odd.neutral:,} neutral, {odd.self_loops:,} self-loops\n"
        f"{cycles}, {percent(summary.balanced)} balanced "
        f"({percent(summary.balanced_by_chance)} by chance)\n"
        f"most distrusted{': nobody has mostly negative links' * summary.most_distrusted.empty}"
    )
    for node, negative, positive in summary.most_distrusted.itertuples(index=False):
        print(f"  {node!r}: {negative:,} negative, {positive:,} positive")


def check_writable(path: str, *inputs: str | None) -> None:
    """Fail now, and not after training, if a file cannot or should not be written."""
    target = Path(path).resolve()
    if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
        raise ValueError(f"cannot write {path}: it is not a writable file")
    if any(name and Path(name).resolve() == target for name in inputs):
        raise ValueError(f"cannot write {path}: it is also an input")
    try:
        TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise ValueError(f"cannot write {path}: {error.strerror}") from error


def prepare_plots(folder: str | None) -> None:
    if folder is not None:
        require("matplotlib")
        Path(folder).mkdir(parents=True, exist_ok=True)
        check_writable(os.path.join(folder, "picture.png"))


def save_plots(folder: str, **figures: Any) -> None:
    for name, figure in figures.items():
        path = Path(folder, f"{name}.png")
        with atomic_write(path) as file:
            figure.savefig(file, format="png", dpi=150)
        note(f"Wrote {path}.")
