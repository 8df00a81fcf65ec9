"""Camps: our clustering beside its peers, by the adjusted Rand index or the broken links."""

import argparse
import time
from functools import partial
from importlib import import_module
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import camp_peers
import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from common import isolated, peak_gib, print_means, write_json
from sklearn.metrics import adjusted_rand_score
from torch_geometric.data import Data

from torch_geometric_signed import SignedClustering, datasets
from torch_geometric_signed.datasets import generate_signed_blocks
from torch_geometric_signed.io import read_edges, to_scipy
from torch_geometric_signed.transforms import ToUndirectedSigned

GENERATED = {
    "tiny": partial(generate_signed_blocks, 200, 3, 0.2),
    "sparse": partial(generate_signed_blocks, 5000, 2, 6 / 5000, flip=0.2, size_ratio=2),
    "five": partial(generate_signed_blocks, 5000, 5, 40 / 5000, flip=0.15, size_ratio=2),
    "million": partial(generate_signed_blocks, 100_000, 3, 20 / 100_000, size_ratio=2),
    "ten-million": partial(generate_signed_blocks, 10**6, 3, 20 / 10**6, size_ratio=2),
}
LIBRARIES = {"leiden": "leidenalg", "sssnet": "torch_geometric_signed_directed"}
METHODS = ["ours", "ours-unknown-k", "eigenvectors", "sponge", "leiden", "sssnet"]


def graph(name: str, seed: int) -> Data:
    if name in GENERATED:
        return GENERATED[name](seed=seed)
    if name.startswith("stocks-"):
        return datasets.Stocks(datasets.default_root(), int(name.removeprefix("stocks-")))[0]
    if name in datasets.BY_NAME:
        return ToUndirectedSigned()(datasets.BY_NAME[name](datasets.default_root())[0])
    return ToUndirectedSigned()(read_edges(name))


def write_graph(name: str, seed: int, path: Path) -> None:
    data = graph(name, seed)
    sp.save_npz(path, sp.csr_array(to_scipy(data), dtype=np.float32), compressed=False)
    torch.save(data.y, path.with_suffix(".pt"))


def measure(path: Path, method: str, seed: int, args: argparse.Namespace) -> dict[str, float]:
    matrix, truth = sp.load_npz(path), torch.load(path.with_suffix(".pt"))
    is_scored = truth is not None and args.objective == "blocks"
    count, known = len(truth.unique()) if is_scored else None, np.full(matrix.shape[0], -1)
    if args.seed_share:
        camps = pd.Series(truth.numpy()).sample(frac=1, random_state=seed)
        by_camp = camps.groupby(camps)
        seeds = camps[by_camp.cumcount() < args.seed_share * by_camp.transform("size")]
        known[seeds.index] = seeds
    # Loading the libraries is not timed.
    SignedClustering(2).fit(GENERATED["tiny"]())
    if method in LIBRARIES:
        import_module(LIBRARIES[method])
    start = time.perf_counter()
    if method.startswith("ours"):
        count = count if method == "ours" else None
        ours = SignedClustering(count, objective=args.objective, random_state=seed)
        labels = ours.fit_predict(matrix, seeds=seeds if args.seed_share else None).to_numpy()
    elif method == "leiden":
        labels = camp_peers.leiden(matrix, args.objective, seed)
    elif method == "sssnet":
        labels = camp_peers.sssnet(matrix, count, seed, known)
    else:
        labels = getattr(camp_peers, method)(matrix, count, seed)
    figures = {"seconds": time.perf_counter() - start, "GiB": peak_gib()}
    upper = sp.triu(matrix, 1).tocoo()
    is_broken = (labels[upper.row] == labels[upper.col]) != (upper.data > 0)
    figures |= {"camps": len(set(labels) - {-1}), "broken": int(is_broken.sum())}
    if args.objective == "polarity":
        side = np.select([labels == 0, labels == 1], [1, -1])
        figures["polarity"] = float(side @ matrix @ side / np.abs(side).sum())
    if truth is not None:
        figures["ari"] = adjusted_rand_score(truth[known < 0], labels[known < 0])
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", nargs="+", help=f"data sets, stocks-YEAR, tables' paths, or {', '.join(GENERATED)}")
    add("--methods", nargs="+", choices=METHODS, default=["ours", "leiden"])
    add("--objective", choices=["blocks", "frustration", "polarity"], default="blocks")
    add("--seed-share", type=float, default=0, help="of each camp, which ours and sssnet are told")
    add("--seeds", type=int, default=3)
    add("--json", help="write every run there")
    args = parser.parse_args()
    if "sssnet" in args.methods and not args.seed_share:
        parser.error("sssnet needs --seed-share")
    if args.objective == "polarity" and args.methods != ["ours"]:
        parser.error("no peer has the objective polarity: pass --methods ours")

    rows = []
    with TemporaryDirectory() as folder:
        for name, seed in product(args.data, range(args.seeds)):
            isolated(write_graph, name, seed, path := Path(folder, "graph.npz"))
            for method in args.methods:
                figures = isolated(measure, path, method, seed, args)
                rows.append({"data": Path(name).name, "method": method, "seed": seed} | figures)
                write_json(args.json, rows)
    print_means(rows, ["data", "method"], "seconds")


if __name__ == "__main__":
    main()
