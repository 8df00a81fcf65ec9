"""Everything that a GPU should be asked, as JSON: the tests, the layers, and whole default fits.

Each part runs in a process of its own and has a share of ten minutes, so that one failure or delay
loses nothing else. All data is generated.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from common import hardware, write_json
from sklearn.metrics import adjusted_rand_score

from torch_geometric_signed import (
    LinkSignClassifier,
    LinkWeightRegressor,
    SignedClustering,
    SocialRecommender,
)
from torch_geometric_signed.datasets import generate_signed_network, generate_social_ratings
from torch_geometric_signed.transforms import RandomSplit, RatingSplit

HERE = Path(__file__).parent


def fits(device: str, num_edges: int) -> Iterator[dict[str, Any]]:
    options = {"device": device, "random_state": 0}
    signed = generate_signed_network(num_edges // 10, num_edges)
    signed.edge_weight = 1.0 + signed.edge_index[1] % 5
    rated = generate_social_ratings(num_edges // 20, num_edges // 20, num_edges, num_edges // 2)
    links, ratings = RandomSplit(0, 0.2)(signed), RatingSplit(0, 0.1)(rated)
    for name, estimator, (train, _, test) in (
        ("signs", LinkSignClassifier(**options), links),
        ("weights", LinkWeightRegressor(**options), links),
        ("ratings", SocialRecommender(**options), ratings),
        ("camps", SignedClustering(**options), (signed, None, None)),
    ):
        start = time.perf_counter()
        estimator.fit(train)
        row = {"estimator": name, "seconds": time.perf_counter() - start}
        if test is None:
            yield row | {"ari": adjusted_rand_score(signed.faction, estimator.labels_)}
        else:
            yield row | estimator.evaluate(test)


def parts(args: argparse.Namespace, result: Path) -> dict[str, tuple[int, list[Any]]]:
    """Return each part's seconds, and its arguments to Python."""
    shared = ["--device", args.device, "--json", result]
    grid = [HERE / "layers.py", "--graphs", "generated", "hub", "--widths", "32", "128"]
    grid += ["--no-every-form", "--seconds", "0.1", *shared]
    tests = ["-m", "pytest", "-q", "-k", "cuda and not compile", "--tb=line"]
    return {
        "fits": (150, [__file__, "--only-fits", "--edges", args.edges, *shared]),
        "layers": (90, [*grid, "--layers", "balanced", "attention", "directed", "neutral"]),
        "attention": (60, [*grid, "--layers", "attention", "--backend", "triton_attention"]),
        "tests": (270, [*tests, HERE.parent / "test"]),
    }


def run(seconds: int, arguments: list[Any], result: Path) -> dict[str, Any]:
    result.unlink(missing_ok=True)
    start, command = time.perf_counter(), [sys.executable, *map(str, arguments)]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    try:
        process = subprocess.run(command, timeout=seconds, **output)
        status, text = process.returncode, process.stdout
    except subprocess.TimeoutExpired as late:
        status, text = "out of time", late.stdout or b""
    rows = json.loads(result.read_text())["rows"] if result.exists() else []
    seconds, text = time.perf_counter() - start, text[-4000:].decode(errors="replace")
    return {"status": status, "seconds": seconds, "rows": rows, "output": text}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add, names = parser.add_argument, ["fits", "layers", "attention", "tests"]
    add("--json", required=True, help="write everything there")
    add("--parts", nargs="+", choices=names, default=names)
    add("--device", default="cuda")
    add("--edges", type=int, default=500_000, help="in the graphs of the fits")
    add("--only-fits", action="store_true", help=argparse.SUPPRESS)
    args, rows = parser.parse_args(), []
    if args.only_fits:
        for row in fits(args.device, args.edges):
            write_json(args.json, rows := [*rows, row], args.device)
        return
    if "cuda" in args.device and not torch.cuda.is_available():
        parser.error("there is no GPU")
    with TemporaryDirectory() as folder:
        result = Path(folder, "part.json")
        for name in args.parts:
            rows.append({"part": name} | run(*parts(args, result)[name], result))
            write_json(args.json, rows, args.device)
            print(f"{hardware(args.device)}, {name}: {rows[-1]['status']}", flush=True)
    sys.exit(any(row["status"] for row in rows))


if __name__ == "__main__":
    main()
