"""Time the estimators and the command of whichever release is importable, and print JSON.

interfaces.py runs this once for each checkout. A call that a release lacks is left out.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import torch_geometric_signed as package
from torch_geometric_signed import LinkSignClassifier, SocialRecommender

Times = Iterator[tuple[str, float]]


def once(function: Callable[[], Any]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def median(function: Callable[[], Any], seconds: float = 0.5) -> float:
    """Return the seconds of a call, after one that may fill caches."""
    function()
    times: list[float] = []
    while sum(times) < seconds:
        times.append(once(function))
    return statistics.median(times)


def _serving(name: str, predict: Callable[[Any], Any], pairs: np.ndarray) -> Times:
    rng = np.random.default_rng(0)
    many = np.column_stack([rng.choice(ids, 100_000) for ids in pairs.T])
    rows = iter(np.resize(many, (10**6, 1, 2)))
    yield f"{name}: one pair", median(lambda: predict(next(rows)))
    text = many[:1].astype(str)
    yield f"{name}: one pair of text ids", median(lambda: predict(text))
    yield f"{name}: 100,000 pairs", median(lambda: predict(many))


def signs(folder: Path, model: str) -> Times:
    table = pd.read_csv(folder / "edges.csv").to_numpy()
    estimator = LinkSignClassifier(model, random_state=0)
    yield f"{model}: fit", once(lambda: estimator.fit(table[:, :2], table[:, 2]))
    yield from _serving(model, estimator.predict_proba, table[:, :2])


def ratings(folder: Path, model: str, **options: Any) -> Times:
    table, links = pd.read_csv(folder / "ratings.csv"), pd.read_csv(folder / "links.csv")
    pairs, name = table.iloc[:, :2].to_numpy(), model + ", mini-batches" * bool(options)
    estimator = SocialRecommender(model, random_state=0, **options)
    yield f"{name}: fit", once(lambda: estimator.fit(pairs, table["rating"], links=links))
    if options:
        return
    yield from _serving(name, estimator.predict, pairs)
    users = np.random.default_rng(0).choice(np.unique(pairs[:, 0]), 1000)
    each = iter(np.resize(users, 10**6).tolist())
    yield f"{name}: one list", median(lambda: estimator.recommend(next(each)))
    yield f"{name}: 1,000 lists", median(lambda: estimator.recommend(users))


def newer_estimators(folder: Path) -> Times:
    table = pd.read_csv(folder / "edges.csv").to_numpy()
    if hasattr(package, "SignedClustering"):
        for name, estimator in (
            ("weights", package.LinkWeightRegressor(random_state=0)),
            ("camps", package.SignedClustering(random_state=0)),
        ):
            yield f"{name}: fit", once(lambda fit=estimator.fit: fit(table[:, :2], table[:, 2]))


def commands(folder: Path) -> Times:
    lines = [
        "--help",
        "inspect edges.csv",
        "fit signs edges.csv --out signs.model",
        "predict signs.model edges.csv",
        *["cluster edges.csv"] * hasattr(package, "SignedClustering"),
    ]
    options = {"cwd": folder, "check": True, "capture_output": True}
    for line in lines:
        command = [sys.executable, "-m", "torch_geometric_signed", *line.split()]
        yield f"pyg-signed {line.split()[0]}", once(lambda c=command: subprocess.run(c, **options))


PARTS: dict[str, Callable[[Path], Times]] = {
    "pair-gnn": lambda folder: signs(folder, "pair-gnn"),
    "sinp": lambda folder: signs(folder, "sinp"),
    "residual-gnn": lambda folder: ratings(folder, "residual-gnn"),
    "essrec": lambda folder: ratings(folder, "essrec"),
    "essrec-batches": lambda folder: ratings(folder, "essrec", batch_size=2048),
    "newer": newer_estimators,
    "commands": commands,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with edges.csv, ratings.csv and links.csv")
    parser.add_argument("part", choices=PARTS)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    LinkSignClassifier(train_options={"steps": 1}).fit(
        [[0, 1], [1, 2]], [1, -1]
    )  # Loads libraries.
    print(json.dumps(dict(PARTS[args.part](args.folder))))


if __name__ == "__main__":
    main()
