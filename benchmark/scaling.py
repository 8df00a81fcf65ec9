"""The sampler beside PyG's, two ranks beside one, and fits on large generated graphs."""

import argparse
import os
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import torch
from common import isolated, load, peak_gib, write_json
from torch_geometric.data import Data
from torch_geometric.loader import LinkLoader, LinkNeighborLoader

from torch_geometric_signed import LinkSignClassifier
from torch_geometric_signed.datasets import generate_signed_network
from torch_geometric_signed.graph import compacted
from torch_geometric_signed.loader import SignedLinkLoader, SignedNeighborSampler
from torch_geometric_signed.train import Trainer

Rows = list[dict[str, Any]]
TEST_EDGES = 20_000


def generated(millions: float, edges_per_node: int, spare: int = 0) -> Data:
    edges = int(millions * 1e6)
    data = generate_signed_network(edges // edges_per_node, edges + spare)
    return Data(edge_index=data.edge_index, edge_sign=data.edge_sign, num_nodes=data.num_nodes)


def sampler(args: argparse.Namespace) -> Rows:
    """Edges a second through whole loaders. PyG's draws incoming edges, whatever their sign."""
    rows = []
    graphs = {f"{m:g} M generated": generated(m, args.edges_per_node) for m in args.millions}
    for name, data in (graphs | {name: load(name) for name in args.data}).items():
        data = Data(edge_index=data.edge_index, edge_sign=data.edge_sign, num_nodes=data.num_nodes)
        options = {"edge_label": data.edge_sign, "batch_size": args.batch_size, "shuffle": True}
        for hops in ([10], [10, 10]):
            halves = [k // 2 for k in hops]
            loaders = {
                "LinkNeighborLoader": LinkNeighborLoader(data, hops, **options),
                "ours, same limit per sign": LinkLoader(
                    data, SignedNeighborSampler(data, hops, direction="in"), **options
                ),
                "ours, half per sign": LinkLoader(
                    data, SignedNeighborSampler(data, halves, direction="in"), **options
                ),
                "SignedLinkLoader, half": SignedLinkLoader(data, halves, **options),
            }
            for label, loader in loaders.items():
                batches = iter(loader)
                next(batches)  # Shuffles.
                start = time.perf_counter()
                sizes = [batch.num_edges for batch in islice(batches, 40)]
                speed = sum(sizes) / (time.perf_counter() - start) / 1e6
                case = {"graph": name, "fan-out": str(hops), "loader": label}
                rows.append(case | {"edges a batch": sum(sizes) // len(sizes), "M/s": speed})
    return rows


def timed_fit(path: Path, model: str, args: argparse.Namespace) -> dict[str, float]:
    """Fit through the estimator, and time the steps apart from what comes before them."""
    data, (pairs, sign) = torch.load(path, weights_only=False)
    steps, step = [], Trainer.step

    def timed_step(trainer: Trainer, number: int) -> torch.Tensor:
        start = time.perf_counter()
        loss = step(trainer, number)
        loss.item()  # Waits for a GPU.
        steps.append(time.perf_counter() - start)
        return loss

    Trainer.step = timed_step
    options = {"batch_size": args.batch_size, "device": args.device, "random_state": 0}
    estimator = LinkSignClassifier(model, train_options=args.steps and {"steps": args.steps})
    start = time.perf_counter()
    estimator.set_params(**options).fit(data, map_folder=args.map_folder)
    seconds = time.perf_counter() - start
    del data
    targets = len(steps) * args.batch_size * int(os.environ.get("WORLD_SIZE", 1))
    row = {"steps": len(steps), "targets/s": targets / sum(steps), "fit s": seconds}
    row["auc"] = estimator.evaluate(pairs.t(), sign)["auc"]
    return row | {"predict s": time.perf_counter() - start - seconds, "gib": peak_gib()}


def write_graph(path: Path, millions: float, edges_per_node: int) -> None:
    data = compacted(generated(millions, edges_per_node, TEST_EDGES))
    test = data.edge_index[:, -TEST_EDGES:].clone(), data.edge_sign[-TEST_EDGES:].clone()
    torch.save((data.edge_subgraph(torch.arange(data.num_edges - TEST_EDGES)), test), path)


def sizes(args: argparse.Namespace) -> Rows:
    rows = []
    for millions in args.millions:
        with TemporaryDirectory() as folder:
            isolated(write_graph, path := Path(folder, "graph.pt"), millions, args.edges_per_node)
            for model in args.models:
                rows.append({"M edges": millions, "model": model})
                rows[-1] |= isolated(timed_fit, path, model, args)
                print(rows[-1], file=sys.stderr)
    return rows


def ranks(args: argparse.Namespace) -> Rows:
    """One thread for each rank. Two ranks take half the steps of one, and so as many targets."""
    rows, most = [], torch.cuda.device_count() if "cuda" in args.device else 2
    with TemporaryDirectory() as folder:
        write_graph(path := Path(folder, "graph.pt"), args.millions[0], args.edges_per_node)
        for count in (1, 2)[:most]:  # Each rank needs a GPU of its own.
            share = argparse.Namespace(**vars(args) | {"steps": (args.steps or 320) // count})
            torch.save(share, Path(folder, "args.pt"))
            launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
            command = [*launcher, "--local-addr=127.0.0.1", f"--nproc-per-node={count}", __file__]
            env = os.environ | {"OMP_NUM_THREADS": "1", "SCALING_GRAPH": str(path)}
            subprocess.run(command, env=env, check=True)
            rows.append({"ranks": count} | torch.load(Path(folder, "row.pt")))
    return rows


def one_rank(path: Path) -> None:
    args = torch.load(path.with_name("args.pt"), weights_only=False)
    row = timed_fit(path, args.models[0], args)
    if os.environ["RANK"] == "0":
        torch.save(row, path.with_name("row.pt"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add, parts = parser.add_argument, {"sampler": sampler, "ranks": ranks, "sizes": sizes}
    add("part", choices=parts)
    add("--millions", nargs="+", type=float, default=[1], help="of edges in the generated graphs")
    add("--edges-per-node", type=int, default=100)
    add("--data", nargs="*", default=[], help="data sets for the sampler")
    add("--models", nargs="+", default=["pair-gnn"])
    add("--batch-size", type=int, default=2048)
    add("--steps", type=int)
    add("--device", default="cpu")
    add("--map-folder")
    add("--json", help="write the figures there")
    args = parser.parse_args()
    rows = parts[args.part](args)
    write_json(args.json, rows, args.device)
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.3f}".format))


if __name__ == "__main__":
    if "SCALING_GRAPH" in os.environ:
        one_rank(Path(os.environ["SCALING_GRAPH"]))
    else:
        main()
