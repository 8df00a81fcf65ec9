"""Link sign prediction: our models beside their peers, on the same 80/20 splits of signs only."""

import argparse
import time
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import sign_peers
import torch
from common import isolated, load, method_among, model_named, peak_gib, print_means, write_json
from torch_geometric.data import Data

from torch_geometric_signed import LinkSignClassifier, datasets
from torch_geometric_signed.estimators.recipes import SIGN_MODELS
from torch_geometric_signed.graph import pair_keys
from torch_geometric_signed.io import read_edges
from torch_geometric_signed.train import sign_metrics
from torch_geometric_signed.transforms import PairDisjointSplit, RandomSplit, TemporalSplit

ABLATIONS: dict[str, dict[str, Any]] = {
    "no-conv": {"num_layers": 0},
    "no-paths": {"paths": False},
    "no-three-steps": {"path_budget": 0},
    "no-votes": {"rank": 0},
    "no-camps": {"max_camps": 0},
    "one-member": {"members": 1},
    "polarity-encoding": {"encode_polarity": True},
}
PEER_GNNS = ("pyg-signedgcn", "peer-sgcn", "peer-sdgnn")


def signed_graph(name: str) -> Data:
    if name == "generated":
        return datasets.generate_signed_network(200, 2000)
    data = load(name) if name in datasets.BY_NAME else read_edges(name)
    data.edge_weight = data.node_id = None
    return data.edge_subgraph(data.edge_sign != 0)


def measure(
    name: str, split: str, method: str, seed: int, args: argparse.Namespace
) -> dict[str, float]:
    splitter = {"random": RandomSplit, "pair-disjoint": PairDisjointSplit}.get(split)
    splitter = splitter(0, 0.2, seed=seed) if splitter else TemporalSplit(0, 0.2)
    train, _, test = splitter(signed_graph(name))
    pairs, sign, threshold = test.edge_label_index, test.edge_label.numpy(), 0.5

    start = time.perf_counter()
    if method == "trees":
        p = sign_peers.trees(train, pairs, seed)
    elif method in PEER_GNNS:
        p = sign_peers.gnn(method, train, pairs, seed, args.peer_epochs)
    else:
        name = None if method in ABLATIONS else model_named(method)
        options = {"batch_size": args.batch_size, "device": args.device, "random_state": seed}
        model = LinkSignClassifier(name, model_options=ABLATIONS.get(method), **options).fit(train)
        p, threshold = model.predict_proba(pairs.t())[:, 1], model.calibration_.threshold
    seconds = time.perf_counter() - start

    scores = sign_metrics(sign, p, threshold)
    row = {key: scores[key] for key in ("auc", "macro_f1", "calibration_error")}
    has_reverse = torch.isin(pair_keys(pairs.flip(0)), pair_keys(train.edge_index)).numpy()
    for key, mask in (("auc_reverse", has_reverse), ("auc_no_reverse", ~has_reverse)):
        row[key] = sign_metrics(sign[mask], p[mask])["auc"] if mask.any() else np.nan
    return row | {"seconds": seconds, "gib": peak_gib()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", nargs="+", help="data sets' names, tables' paths, or 'generated'")
    methods = [*SIGN_MODELS, *ABLATIONS, "trees", *PEER_GNNS]
    add(
        "--methods",
        nargs="+",
        type=method_among(methods),
        default=["pair-gnn", "sinp", "trees", *PEER_GNNS],
    )
    add("--splits", nargs="+", choices=["random", "pair-disjoint", "time"], default=["random"])
    add("--seeds", type=int, default=3)
    add("--peer-epochs", type=int, default=500, help="the most that a peer GNN trains")
    add("--batch-size", type=int, help="for our models")
    add("--device", default="cpu", help="for our models")
    add("--json", help="write every run there")
    args = parser.parse_args()

    rows = []
    for name, split, method, seed in product(
        args.data, args.splits, args.methods, range(args.seeds)
    ):
        figures = isolated(measure, name, split, method, seed, args)
        rows.append(
            {"data": Path(name).name, "split": split, "method": method, "seed": seed} | figures
        )
        write_json(args.json, rows, args.device)
    print_means(rows, ["data", "split", "method"], "auc")


if __name__ == "__main__":
    main()
