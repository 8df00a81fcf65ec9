"""Signed weights: our regressor beside its peers, on the same 90/10 splits."""

import argparse
import time
from itertools import product
from pathlib import Path

import numpy as np
import sign_peers
import torch
from common import isolated, load, print_means, write_json

from torch_geometric_signed import LinkWeightRegressor, datasets
from torch_geometric_signed.estimators.recipes import WEIGHT_MODELS
from torch_geometric_signed.io import read_edges
from torch_geometric_signed.tasks import WeightTask
from torch_geometric_signed.transforms import RandomSplit

PEERS = {"trees": sign_peers.trees, "eigenvectors": sign_peers.eigenvectors}


def measure(name: str, method: str, seed: int) -> dict[str, float]:
    if name == "generated":
        data = datasets.generate_signed_network(200, 2000)
        data.edge_weight = 1 + data.edge_index[1] % 5 + torch.zeros(2000)
    else:
        data = load(name) if name in datasets.BY_NAME else read_edges(name)
    train, _, test = RandomSplit(0, 0.1, seed=seed)(data)
    task, start = WeightTask(), time.perf_counter()
    if method == "mean":
        predicted = np.full(len(test.edge_label), float(task.labels(train).mean()))
    elif method in PEERS:
        predicted = PEERS[method](train, test.edge_label_index, seed, task)
    else:
        predicted = LinkWeightRegressor(method, random_state=seed).fit(train).predict(test)
    seconds = time.perf_counter() - start
    return task.metrics(test.edge_label * test.edge_label_weight, predicted) | {"seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add, methods = parser.add_argument, [*WEIGHT_MODELS, *PEERS, "mean"]
    add("data", nargs="+", help="data sets' names, tables' paths, or 'generated'")
    add("--methods", nargs="+", choices=methods, default=methods)
    add("--seeds", type=int, default=3)
    add("--json", help="write every run there")
    args = parser.parse_args()

    rows = []
    for name, method, seed in product(args.data, args.methods, range(args.seeds)):
        figures = isolated(measure, name, method, seed)
        rows.append({"data": Path(name).name, "method": method, "seed": seed} | figures)
        write_json(args.json, rows)
    print_means(rows, ["data", "method"], "rmse")


if __name__ == "__main__":
    main()
