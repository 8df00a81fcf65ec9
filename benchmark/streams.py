"""The next link: train on the first 85% by time, and predict each later link from its past."""

import argparse
import time
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import stream_peers
from common import isolated, load, print_means, write_json
from sklearn.metrics import roc_auc_score

from torch_geometric_signed import LinkSignClassifier, datasets
from torch_geometric_signed.estimators.new_links import links_of
from torch_geometric_signed.features.history import Links
from torch_geometric_signed.io import read_edges

PERIODS = {"stream": None, "daily": 86400}
PEERS = {"trees": stream_peers.history_trees, "tgn": stream_peers.tgn}


def stream(name: str) -> tuple[Links, int]:
    """Return the links in order of time, and how many of them are for training."""
    if name.startswith("generated"):
        count = int(name.partition(":")[2] or 1000)
        links = links_of(datasets.generate_signed_network(count // 10, count))
        links = links._replace(time=1.6e9 + 600 * np.random.default_rng(0).permutation(count))
    else:
        links = links_of(load(name) if name in datasets.BY_NAME else read_edges(name))
    links = links.take(links.sign != 0)
    links = links.take(links.time.argsort(kind="stable"))
    return links, int(links.time.searchsorted(links.time[int(0.85 * len(links.time))]))


def arguments(links: Links) -> dict[str, Any]:
    return {"X": links.pairs.T, "y": links.sign, "weight": links.weight, "time": links.time}


def ours(name: str, args: argparse.Namespace) -> list[dict[str, Any]]:
    (links, cut), start = stream(name), time.perf_counter()
    past, later = links.take(slice(cut)), links.take(slice(cut, None))
    model = LinkSignClassifier(args.model, random_state=0).fit(**arguments(past))
    fit_seconds, rows = time.perf_counter() - start, []
    for period, every in PERIODS.items():
        start = time.perf_counter()
        total = model.backtest(**arguments(later), every=every).attrs["overall"]
        scores = {"auc": total["auc"], "bias": total["expected"] - total["negative"]}
        seconds = {"seconds": time.perf_counter() - start, "fit_seconds": fit_seconds}
        rows.append({"period": period, "method": "ours"} | scores | seconds)
        rows.append({"period": period, "method": "rule", "auc": total["rule_auc"]})
    rows += risks(model, past, later)

    count, start = min(2000, len(later.time)), time.perf_counter()
    for k in range(count):
        link = arguments(later.take(slice(k, k + 1)))
        model.predict_proba(link["X"], time=link["time"])
        model.update(**link)
    rows[0]["ms_per_link"] = 1000 * (time.perf_counter() - start) / count
    return rows


def risks(model: LinkSignClassifier, past: Links, later: Links) -> list[dict[str, Any]]:
    """Score rankings of the known accounts by the sign of the next link that each receives."""
    is_negative = pd.Series(later.sign < 0).groupby(later.target).first()
    is_negative = is_negative[is_negative.index.isin(past.target)]
    rankings = {"ours": model.node_scores()["risk"]}
    rankings["negatives"] = pd.Series(past.sign < 0).groupby(past.target).sum()
    for days in (30, 180):
        weight = pd.Series(0.5 ** ((past.time[-1] - past.time) / (days * 86400)))
        negative, total = ((weight * k).groupby(past.target).sum() for k in (past.sign < 0, 1))
        rankings[f"share-{days}-days"] = negative / total
    return [
        {"period": "risk", "method": name, "auc": roc_auc_score(is_negative, r[is_negative.index])}
        for name, r in rankings.items()
    ]


def peer(name: str, method: str, period: str) -> dict[str, Any]:
    (links, cut), every = stream(name), PERIODS[period]
    seen = links.time.searchsorted(links.time // every * every if every else links.time)
    seen[cut:] = seen[cut:].clip(min=cut)
    start = time.perf_counter()
    p, truth = PEERS[method](links, cut, seen), links.sign[cut:] > 0
    scores = {"auc": roc_auc_score(truth, p), "bias": truth.mean() - p.mean()}
    return {"period": period, "method": method, "seconds": time.perf_counter() - start} | scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", nargs="+", help="data sets' names, tables' paths, or 'generated:LINKS'")
    add("--peers", nargs="*", choices=list(PEERS), default=list(PEERS))
    add("--model", help="ours; by default pair-gnn")
    add("--json", help="write every run there")
    args = parser.parse_args()

    rows = []
    for name in args.data:
        own = isolated(ours, name, args)
        own += [isolated(peer, name, *case) for case in product(args.peers, PERIODS)]
        rows += [{"data": Path(name).name, "seed": 0} | row for row in own]
        write_json(args.json, rows)
    print_means(rows, ["data", "period", "method"], "auc")


if __name__ == "__main__":
    main()
