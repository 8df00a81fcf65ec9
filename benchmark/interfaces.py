"""Time every interface beside its fastest rival on three sizes of input, and list the worst first.

A layer's rivals are PyG's layers, or else its own scatter path. The rival of an estimator or of the
command is another checkout of this package, such as the last release.
"""

import argparse
import json
import os
import subprocess
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import calls
import layers
import pandas as pd
from common import load, write_json

from torch_geometric_signed.datasets import generate_social_ratings
from torch_geometric_signed.graph import LINKS, RATES

Rows = Iterator[dict[str, Any]]
# For each size, a signed graph and a set of ratings. The tiny ones are generated.
SIZES = {
    "tiny": ("tiny-graphs", None),
    "middling": ("bitcoin-otc", "filmtrust"),
    "large": ("slashdot-090216", "epinions-ratings"),
}


def layer_rows(size: str, name: str, args: argparse.Namespace) -> Rows:
    data = layers.graph(SIZES[size][0])
    variants = layers.model_variants(name, data)
    if name in layers.LAYERS:
        variants = layers.layer_variants(name, 32, data, False, args.compile)
    times = {k: layers.measure(f, "cpu", args.seconds)["step_ms"] / 1000 for k, f in variants}
    others = {k: t for k, t in times.items() if not k.startswith(("ours", "floor"))}
    others = {k: t for k, t in others.items() if k != "plain scatter"} or others
    # Whoever passes edge tensors compares with layers that take them too.
    on_edges = {k: t for k, t in others.items() if not k.endswith(("csr", "EdgeIndex", "Tensor"))}
    for form, rivals in (("SignedAdjacency", others), ("edges", on_edges)):
        if (seconds := times.get(f"ours: {form}")) is not None:
            rival = min(rivals, key=rivals.get, default=None)
            row = {"interface": f"{name}, {form}", "seconds": seconds}
            yield row | {"rival": rival, "rival's": rivals.get(rival)}


def write_tables(size: str, folder: Path) -> None:
    rated = load(SIZES[size][1]) if SIZES[size][1] else generate_social_ratings(100, 80, 1500, 800)
    signed = load(SIZES[size][0]) if SIZES[size][1] else rated[LINKS]
    for name, store, columns in (
        ("edges", signed, ("source", "target", "sign")),
        ("links", rated[LINKS], ("source", "target", "sign")),
        ("ratings", rated[RATES], ("user", "item", "rating")),
    ):
        values = *store.edge_index, store.rating if name == "ratings" else store.edge_sign
        table = pd.DataFrame({k: v.numpy() for k, v in zip(columns, values, strict=True)})
        table.to_csv(folder / f"{name}.csv", index=False)


def call_rows(folder: Path, part: str, against: Path | None) -> Rows:
    def run(checkout: Path) -> dict[str, float]:
        env = os.environ | {"PYTHONPATH": str(checkout.resolve())}
        command = [sys.executable, calls.__file__, folder, part]
        return json.loads(
            subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE).stdout
        )

    ours, theirs = run(Path(__file__).parents[1]), run(against) if against else {}
    for name, seconds in ours.items():
        rival = against.name if name in theirs else None
        yield {"interface": name, "seconds": seconds, "rival": rival, "rival's": theirs.get(name)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add, modules = parser.add_argument, [*layers.LAYERS, *layers.MODELS]
    add("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    add("--layers", nargs="*", choices=modules, default=modules, help="and models' single steps")
    add("--calls", nargs="*", choices=calls.PARTS, default=list(calls.PARTS))
    add("--against", type=Path, help="another checkout, for the estimators and the command")
    add("--compile", action=argparse.BooleanOptionalAction, default=True, help="PyG's layers too")
    add("--seconds", type=float, default=0.5, help="the least time that a layer's figure is from")
    add("--json", help="write every figure there")
    args = parser.parse_args()
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")
    warnings.filterwarnings("ignore", "Sparse")

    rows: list[dict[str, Any]] = []
    for size in args.sizes:
        with TemporaryDirectory() as folder:
            write_tables(size, Path(folder))
            parts = [layer_rows(size, name, args) for name in args.layers]
            for part in [*parts, *(call_rows(Path(folder), p, args.against) for p in args.calls)]:
                rows += [{"size": size} | row for row in part]
                write_json(args.json, rows)
    table = pd.DataFrame(rows)
    table["times as fast"] = table["rival's"].astype(float) / table["seconds"]
    print(table.sort_values("times as fast").to_string(index=False, float_format="{:.4g}".format))


if __name__ == "__main__":
    main()
