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
from sklearn.metrics import balanced_accuracy_score
from torch_geometric.data import Data

from torch_geometric_signed import LinkSignClassifier, datasets
from torch_geometric_signed.estimators.recipes import SIGN_MODELS
from torch_geometric_signed.graph import keep_edges, pair_keys
from torch_geometric_signed.io import read_edges
from torch_geometric_signed.io.columns import pair_ids
from torch_geometric_signed.train import sign_metrics
from torch_geometric_signed.transforms import PairDisjointSplit, RandomSplit, TemporalSplit

ABLATIONS: dict[str, dict[str, Any]] = {
    "no-propagation": {"propagate": False},
    "no-factors": {"factors": 0},
    "no-trees": {"num_trees": 0},
    "no-paths": {"paths": False},
    "no-votes": {"rank": 0},
    "no-camps": {"max_camps": 0},
    "one-member": {"members": 1},
    "three-steps": {"path_budget": 256},
    "two-layers": {"num_layers": 2},
    "polarity-encoding": {"encode_polarity": True},
}
SIMPLE = {"trees": sign_peers.trees, "eigenvectors": sign_peers.eigenvectors}
PEER_GNNS = ("pyg-signedgcn", "peer-sgcn", "peer-sdgnn")


def planted_camps(num_nodes: int, degree: int, camps: int) -> Data:
    """Generate random links that are positive within a camp, with a tenth of the signs flipped."""
    rng = np.random.default_rng(0)
    camp, ends = (
        rng.integers(camps, size=num_nodes),
        rng.integers(num_nodes, size=(2, num_nodes * degree // 2)),
    )
    agree = (camp[ends[0]] == camp[ends[1]]) ^ (rng.random(ends.shape[1]) < 0.1)
    return Data(
        edge_index=torch.tensor(ends), edge_sign=torch.tensor(2 * agree - 1), num_nodes=num_nodes
    )


def signed_graph(name: str) -> Data:
    if name == "generated":
        return datasets.generate_signed_network(200, 2000)
    if name.startswith("camps:"):
        return planted_camps(*map(int, name.split(":")[1:]))
    data = load(name) if name in datasets.BY_NAME else read_edges(name)
    data.edge_weight = None
    return keep_edges(data, data.edge_sign != 0)


def measure(
    name: str, split: str, method: str, seed: int, args: argparse.Namespace
) -> dict[str, float]:
    splitter = {"random": RandomSplit, "pair-disjoint": PairDisjointSplit}.get(split)
    splitter = splitter(0, 0.2, seed=seed) if splitter else TemporalSplit(0, 0.2)
    if split == "published":
        test = datasets.BY_NAME[name](datasets.default_root(), split=seed + 1).splits().test
        train = test
    else:
        train, _, test = splitter(signed_graph(name))
    pairs, sign, threshold = test.edge_label_index, test.edge_label.numpy(), 0.5

    start = time.perf_counter()
    if method in SIMPLE:
        p = SIMPLE[method](train, pairs, seed)
    elif method in PEER_GNNS:
        p = sign_peers.gnn(method, train, pairs, seed, args.peer_epochs)
    else:
        name = None if method in ABLATIONS else model_named(method)
        options = {"batch_size": args.batch_size, "device": args.device, "random_state": seed}
        model = LinkSignClassifier(name, model_options=ABLATIONS.get(method), **options).fit(train)
        asked = np.column_stack(pair_ids(train, pairs))
        when = {"time": test.edge_label_time} if model.forecaster_ else {}
        p, threshold = model.predict_proba(asked, **when)[:, 1], model.calibration_.threshold
    seconds = time.perf_counter() - start

    scores = sign_metrics(sign, p, threshold)
    row = {key: scores[key] for key in ("auc", "macro_f1", "calibration_error")}
    row["balanced_accuracy"] = balanced_accuracy_score(sign > 0, p >= threshold)
    has_reverse = torch.isin(pair_keys(pairs.flip(0)), pair_keys(train.edge_index)).numpy()
    for key, mask in (("auc_reverse", has_reverse), ("auc_no_reverse", ~has_reverse)):
        row[key] = sign_metrics(sign[mask], p[mask])["auc"] if mask.any() else np.nan
    return row | {"seconds": seconds, "gib": peak_gib()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "data",
        nargs="+",
        help="data sets' names, tables' paths, 'generated', or 'camps:NODES:DEGREE:CAMPS'",
    )
    methods = [*SIGN_MODELS, *ABLATIONS, *SIMPLE, *PEER_GNNS]
    add(
        "--methods",
        nargs="+",
        type=method_among(methods),
        default=["pair-gnn", "sinp", "trees", *PEER_GNNS],
    )
    add(
        "--splits",
        nargs="+",
        choices=["random", "pair-disjoint", "time", "published"],
        default=["random"],
    )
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
