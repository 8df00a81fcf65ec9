"""Runs a paper's experiments so that they can be resumed, and turns the runs into tables."""

import argparse
import json
import multiprocessing
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import torch
from common import hardware, load, method_among, model_named

from torch_geometric_signed.datasets import BY_NAME
from torch_geometric_signed.io.atomic import atomic_write

Scores = dict[str, float]


class Run(NamedTuple):
    """One fit. ``option`` is the argument of the model that a sweep sets to ``value``."""

    data: str
    method: str
    seed: int
    steps: int | None
    option: str = ""
    value: float = 0

    def estimator_arguments(self, device: str) -> dict[str, Any]:
        return {
            "model": model_named(self.method),
            "model_options": {self.option: self.value} if self.option else None,
            "train_options": {"steps": self.steps} if self.steps else None,
            "device": device,
            "random_state": self.seed,
            "verbose": False,
        }


def parser(description: str, methods: list[str], known: Iterable[str]) -> argparse.ArgumentParser:
    out = argparse.ArgumentParser(description=description)
    add, method = out.add_argument, method_among(list(known))
    add("folder", type=Path, help="gets runs.json, tables.md and sweeps.png; rerun to resume")
    add("--methods", nargs="+", type=method, default=methods)
    add("--add", nargs="+", type=method, default=[], metavar="MODULE:RECIPE", help="more methods")
    add("--seeds", type=int, default=3)
    add("--quick", action="store_true", help="a few steps on generated data, to see that it runs")
    add("--report-only", action="store_true", help="redo the tables and the plot from runs.json")
    add("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    add("--jobs", type=int, default=1, help="fits at a time")
    return out


def planned(
    args: argparse.Namespace, swept: str, sweeps: dict[str, list[float]], sweep_data: list[str]
) -> list[Run]:
    """List every method on every data set, and then the sweeps of one method."""
    data, seeds, steps = args.data, range(args.seeds), None
    if args.quick:
        data, sweep_data, seeds, steps = ["generated"], ["generated"], range(1), 3
    runs = [Run(d, m, s, steps) for s in seeds for d in data for m in args.methods + args.add]
    points = [(option, value) for option, values in sweeps.items() for value in values]
    return runs + [Run(d, swept, s, steps, *p) for s in seeds for d in sweep_data for p in points]


def completed(
    runs: list[Run], measure: Callable[[Run, str], Scores], args: argparse.Namespace
) -> pd.DataFrame:
    """Do the runs that ``runs.json`` lacks, adding each as it ends, and return all that it has."""
    path = args.folder / "runs.json"
    args.folder.mkdir(parents=True, exist_ok=True)
    rows = json.loads(path.read_text()) if path.exists() or args.report_only else []
    done = {Run(*(row[name] for name in Run._fields)) for row in rows}
    missing = [] if args.report_only else [run for run in dict.fromkeys(runs) if run not in done]
    for count, (run, scores) in enumerate(_measured(missing, measure, args), 1):
        setup = {"hardware": hardware(args.device), "torch": str(torch.__version__)}
        rows.append(run._asdict() | {k: round(v, 5) for k, v in scores.items()} | setup)
        with atomic_write(path) as file:
            file.write(("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n").encode())
        print(f"{count} of {len(missing)}: {rows[-1]}", file=sys.stderr)
    return pd.DataFrame(rows)


def _measured(
    runs: list[Run], measure: Callable[[Run, str], Scores], args: argparse.Namespace
) -> Iterator[tuple[Run, Scores]]:
    if args.jobs == 1:
        yield from ((run, measure(run, args.device)) for run in runs)
        return
    for name in {run.data for run in runs} & BY_NAME.keys():
        load(name)  # Downloaded and processed once, before the jobs race to do it.
    threads = max(1, torch.get_num_threads() // args.jobs)
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(args.jobs, context, torch.set_num_threads, (threads,))
    try:
        futures = {pool.submit(measure, run, args.device): run for run in runs}
        yield from ((futures[future], future.result()) for future in as_completed(futures))
    finally:
        pool.shutdown(cancel_futures=True)


def summarised(runs: pd.DataFrame, by: list[str], metrics: list[str]) -> pd.DataFrame:
    """Return "mean ± standard deviation" over the seeds."""

    def spread(values: pd.Series) -> str:
        return f"{values.mean():.3f}" + (f" ± {values.std():.3f}" if len(values) > 1 else "")

    return runs.groupby(by)[metrics].agg(spread)


def in_order(table: pd.DataFrame, methods: list[str]) -> pd.DataFrame:
    """Sort a table that is indexed by data and method; users' methods come last."""
    place = {method: k for k, method in enumerate(methods)}
    return table.loc[sorted(table.index, key=lambda key: (key[0], place.get(key[1], len(place))))]


def markdown(table: pd.DataFrame) -> str:
    cells = table.reset_index().fillna("").astype(str)
    cells.iloc[cells.iloc[:, 0].duplicated(), 0] = ""
    lines = [list(cells.columns), ["---"] * cells.shape[1], *cells.to_numpy().tolist()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def write_report(folder: Path, table: pd.DataFrame, runs: pd.DataFrame, metric: str) -> None:
    """Write the comparison, and the sweeps of one metric as a picture."""
    from matplotlib.figure import Figure

    setups = runs[["hardware", "torch"]].drop_duplicates().itertuples(index=False)
    origin = "; ".join(sorted(f"{machine} with torch {version}" for machine, version in setups))
    text = f"{markdown(table)}\nUp to {runs['seed'].nunique()} seeds, on: {origin}.\n"
    (folder / "tables.md").write_text(text, encoding="utf-8")
    print(text)

    swept = runs[runs["option"] != ""]
    names, options = sorted(swept["data"].unique()), sorted(swept["option"].unique())
    if not names:
        return
    figure = Figure(figsize=(8, 2.3 * len(names)), layout="constrained")
    grid = figure.subplots(len(names), len(options), sharey="row", squeeze=False)
    for (name, option), group in swept.groupby(["data", "option"]):
        axes, scores = (
            grid[names.index(name), options.index(option)],
            group.groupby("value")[metric],
        )
        labels = [f"{value:g}" for value in scores.groups]
        axes.errorbar(labels, scores.mean(), scores.std(), marker="o", capsize=3)
        axes.set(title=name, xlabel=option, ylabel=metric.upper())
    figure.savefig(folder / "sweeps.png", dpi=90)
