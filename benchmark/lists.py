"""Top-k lists among all items: ours beside peers that are tuned on validation data."""

import argparse
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path

import list_peers
import numpy as np
import pandas as pd
import torch
from common import print_means, write_json
from ratings import rating_data
from scipy.sparse import csr_array
from torch_geometric.data import HeteroData

from torch_geometric_signed import SocialRecommender, datasets
from torch_geometric_signed.graph import LINKS, RATES
from torch_geometric_signed.tasks import ListTask
from torch_geometric_signed.transforms import RatingSplit

PEERS = ("most_liked", "ease", "rp3beta", "als", "lightgcn")
MAX_USERS, FEW = 5000, 5


def splits(name: str, seed: int) -> tuple[HeteroData, HeteroData]:
    """Return the training graph twice: with the validation pairs, and with the test pairs."""
    kind = datasets.BY_NAME.get(name)
    if isinstance(kind, type) and issubclass(kind, datasets.SplitDataset):
        _, validation, test = kind(datasets.default_root()).splits()
    else:
        _, validation, test = RatingSplit(0.1, 0.1, seed=seed)(rating_data(name, np.inf))
    validation["user"].node_id = validation["item"].node_id = None
    asked = validation.clone()
    asked[RATES].update({name: test[RATES][name] for name in ("edge_label_index", "edge_label")})
    return validation, asked


def measure(name: str, method: str, seed: int, k: int) -> dict[str, float]:
    validation, test = splits(name, seed)
    rating, pairs = test[RATES].rating, tuple(test[RATES].edge_index.numpy())
    task = ListTask((float(rating.min()), float(rating.mean()), float(rating.max())))
    shape, is_like = (test["user"].num_nodes, test["item"].num_nodes), task.liking(rating) > 0.5
    likes, dislikes = (csr_array((m.float().numpy(), pairs), shape) for m in (is_like, ~is_like))
    likes.eliminate_zeros(), dislikes.eliminate_zeros()

    def wanted(data: HeteroData) -> pd.Series:
        user, item = data[RATES].edge_label_index[:, task.liking(data[RATES].edge_label) > 0.5]
        liked = pd.Series(item).groupby(user.numpy()).agg(list)
        return liked.sample(min(MAX_USERS, len(liked)), random_state=0)

    def top(scorer: Callable[[np.ndarray], np.ndarray], users: np.ndarray) -> list[np.ndarray]:
        lists = []
        for block in np.array_split(users, 1 + len(users) // 500):
            scores = np.where((likes + dislikes)[block].toarray() > 0, -np.inf, scorer(block))
            lists += list(torch.tensor(scores).topk(k).indices.numpy())
        return lists

    liked, start = wanted(test), time.perf_counter()
    if method in PEERS:
        check, best = wanted(validation), (-1.0, None)
        for scorer in getattr(list_peers, method)(likes, dislikes):
            ndcg = task.metrics(check, top(scorer, check.index.to_numpy()), k)["ndcg"]
            best = max(best, (ndcg, scorer), key=lambda tried: tried[0])
        lists = pd.Series(top(best[1], liked.index.to_numpy()), liked.index)
    else:
        if method == "no-links" and LINKS in test.edge_types:
            del test[LINKS]
        table = SocialRecommender(random_state=seed).fit(test).recommend(liked.index, k)
        lists = table.groupby("user")["item"].agg(list)[liked.index]
    seconds, is_new = time.perf_counter() - start, np.bincount(pairs[0], minlength=shape[0]) < FEW
    cold = task.metrics(liked[is_new[liked.index]], lists[is_new[liked.index]], k)["ndcg"]
    return task.metrics(liked, lists, k) | {"cold_ndcg": cold, "seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add, methods = parser.add_argument, ["ours", "no-links", *PEERS]
    add("data", nargs="+", help="data sets' names, 'generated', or RATINGS,LINKS paths")
    add("--methods", nargs="+", choices=methods, default=methods)
    add("-k", type=int, default=10, help="the length of a list")
    add("--seeds", type=int, default=1)
    add("--json", help="write every run there")
    args = parser.parse_args()

    rows = []
    for name, method, seed in product(args.data, args.methods, range(args.seeds)):
        label = {"data": Path(name).parent.name or name, "method": method, "seed": seed}
        rows.append(label | measure(name, method, seed, args.k))
        write_json(args.json, rows)
    print_means(rows, ["data", "method"], "ndcg")


if __name__ == "__main__":
    main()
