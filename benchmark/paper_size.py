"""Load, train and evaluate on the Extended Epinions, or on generated files like it."""

import argparse
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import torch
from common import isolated, peak_gib, write_json

from torch_geometric_signed import SocialRecommender
from torch_geometric_signed.datasets import ExtendedEpinions, generate_social_ratings
from torch_geometric_signed.graph import LINKS, RATES
from torch_geometric_signed.loader import Folds
from torch_geometric_signed.nn import SignedMessagePassing
from torch_geometric_signed.nn.models import ESSRec
from torch_geometric_signed.ops import use_backend
from torch_geometric_signed.transforms import RatingSplit

USERS, ITEMS, RATINGS, LINK_COUNT, UNRATED_ITEMS = 180_000, 755_760, 13_668_320, 841_372, 800_000
# Gives the top rater about the real one's 162,000 ratings.
TAIL = 0.79


def generate(root: str, scale: float) -> dict[str, float]:
    raw = Path(root, ExtendedEpinions.name, "raw")
    if raw.exists() and any(raw.iterdir()):
        raise SystemExit(f"{raw} already holds files: leave out --generate to use them")
    raw.mkdir(parents=True, exist_ok=True)
    users, items, *counts = (int(scale * n) for n in (USERS, ITEMS, RATINGS, LINK_COUNT))
    data, rng = generate_social_ratings(users, items, *counts, tail=TAIL), np.random.default_rng(0)

    def write(name: str, sep: str, *columns: np.ndarray | str) -> None:
        cells = [pa.repeat(c, len(columns[0])) if isinstance(c, str) else c for c in columns]
        options = pa.csv.WriteOptions(include_header=False, delimiter=sep, quoting_style="none")
        pa.csv.write_csv(
            pa.table(cells, names=list(map(str, range(len(cells))))), raw / name, options
        )

    def raw_id(number: torch.Tensor | np.ndarray) -> np.ndarray:
        return np.asarray(number) * 65_537 + 2**33

    (user, item), rating = data[RATES].edge_index, data[RATES].rating.long().numpy()
    rating[(rating == 5) & (rng.random(len(rating)) < 0.002)] = 6
    write(
        "rating.txt",
        "\t",
        raw_id(item),
        raw_id(user),
        rating,
        "0",
        "2001/01/10",
        "",
        "1",
        "2518365",
    )
    links = data[LINKS]
    write("user_rating.txt", "\t", *raw_id(links.edge_index), links.edge_sign.numpy(), "2001/01/10")
    written = np.arange(items + int(scale * UNRATED_ITEMS))
    write("mc.txt", "|", raw_id(written), raw_id(rng.integers(users, size=len(written))), "1")
    return {"ratings": len(user), "top_rater": int(user.bincount().max())}


def load(root: str) -> dict[str, float]:
    start = time.perf_counter()
    data = ExtendedEpinions(root, force_reload=True)[0]
    counts = {"users": data["user"].num_nodes, "items": data["item"].num_nodes}
    return counts | {"seconds": time.perf_counter() - start, "gib": peak_gib()}


def essrec_step(root: str, fused: bool) -> dict[str, float]:
    """Time forward and backward on a prepared graph, and apart from that its preparation."""
    data = ExtendedEpinions(root)[0]
    model, folds = ESSRec(data["user"].num_nodes, data["item"].num_nodes), Folds(data)
    for layer in model.modules():
        if isinstance(layer, SignedMessagePassing):
            layer.fuse = fused
    start = time.perf_counter()
    graph, pairs, target = folds[0]
    inputs = model.prepare(model.summarise(graph), pairs[:, : 1 << 16])
    preparation, seconds = time.perf_counter() - start, []
    with nullcontext() if fused else use_backend("gather"):
        for _ in range(3 if fused else 2):
            start = time.perf_counter()
            model.loss(inputs, target[: 1 << 16]).backward()
            seconds.append(time.perf_counter() - start)
    return {"seconds": min(seconds), "preparation": preparation, "gib": peak_gib()}


def whole_fit(root: str) -> dict[str, float]:
    train, test = RatingSplit(0, 0.1)(ExtendedEpinions(root)[0])[::2]
    del test[RATES].edge_index, test[RATES].rating, train[RATES].edge_label_index
    start = time.perf_counter()
    model = SocialRecommender(random_state=0).fit(train)
    seconds = time.perf_counter() - start
    scores = model.evaluate(test) | {"rmse_of_mean": model.baseline(test)["rmse"]}
    return scores | {"seconds": seconds, "gib": peak_gib()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", help="the raw files are in ROOT/extended-epinions/raw")
    parser.add_argument("--generate", action="store_true", help="write generated files there first")
    parser.add_argument("--scale", type=float, default=1.0, help="of the generated files")
    parser.add_argument("--json", help="write the figures there")
    args = parser.parse_args()

    stages = {"generate": (generate, args.root, args.scale)} if args.generate else {}
    stages |= {
        "load": (load, args.root),
        "essrec step, fused": (essrec_step, args.root, True),
        "essrec step, plain": (essrec_step, args.root, False),
        "default model, whole fit": (whole_fit, args.root),
    }
    rows = []
    for stage, call in stages.items():
        figures = isolated(*call)
        print(
            f"{stage}: " + ", ".join(f"{k} {round(v, 3):,}" for k, v in figures.items()), flush=True
        )
        rows.append({"stage": stage} | figures)
        write_json(args.json, rows)


if __name__ == "__main__":
    main()
