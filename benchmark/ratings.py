"""Rating prediction: our models beside baselines, on the same 90/10 splits."""

import argparse
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import load, method_among, model_named, print_means, write_json
from scipy.sparse import csr_matrix, hstack, identity
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import normalize
from torch_geometric.data import HeteroData

from torch_geometric_signed import SocialRecommender, datasets
from torch_geometric_signed.estimators.recipes import RATING_MODELS
from torch_geometric_signed.graph import (
    LINKS,
    RATES,
    WRITES,
    keep_edges,
    last_of_repeats,
    signed_adjacency,
)
from torch_geometric_signed.io import read_ratings
from torch_geometric_signed.io.columns import rating_graph
from torch_geometric_signed.train import rating_metrics
from torch_geometric_signed.transforms import RatingSplit

VARIANTS = ("no-links", "shuffled-links", "no-authors", "no-reconstruction")
BASELINES = ("mean", "svd", "svd++", "myfm")


def rating_data(name: str, max_rating: float) -> HeteroData:
    if name == "generated":
        return datasets.generate_social_ratings(2000, 500, 20000, 30000, inconsistent=0.3)
    if name == "wiki-elec":  # Votes in elections before 2007 are links; later ones rate elections.
        votes = load(name)
        is_early = pd.Series(votes.edge_time < pd.Timestamp("2007").timestamp())
        early = torch.tensor(is_early.groupby(votes.edge_election.numpy()).transform("mean") > 0.5)
        links = keep_edges(votes, early & (votes.edge_sign != 0))
        rated = (votes.edge_index[0], votes.edge_election, votes.edge_sign)
        data = rating_graph(*(c[~early] for c in rated), links=[*links.edge_index, links.edge_sign])
    else:
        data = load(name) if name in datasets.BY_NAME else read_ratings(*name.split(","))
    data[RATES].rating.clamp_(max=max_rating)
    for kind in data.node_types:
        data[kind].node_id = None
    return keep_edges(data, last_of_repeats(data[RATES].edge_index))


def surprise_predictions(
    method: str, train: HeteroData, pairs: np.ndarray, seed: int
) -> np.ndarray:
    import surprise

    rating, (user, item) = train[RATES].rating, train[RATES].edge_index
    table = pd.DataFrame({"user": user, "item": item, "rating": rating})
    reader = surprise.Reader(rating_scale=tuple(map(float, rating.aminmax())))
    model = (surprise.SVD if method == "svd" else surprise.SVDpp)(random_state=seed)
    model.fit(surprise.Dataset.load_from_df(table, reader).build_full_trainset())
    return np.array([model.predict(*pair).est for pair in pairs.tolist()])


def myfm_predictions(train: HeteroData, pairs: np.ndarray, seed: int) -> np.ndarray:
    """A Bayesian factorisation machine of rank 8 with each end's ratings, and the user's links."""
    import myfm

    shape, edges = (
        (train["user"].num_nodes, train["item"].num_nodes),
        train[RATES].edge_index.numpy(),
    )
    rated, links = csr_matrix((np.ones(edges.shape[1]), edges), shape), signed_adjacency(train)
    trusted = csr_matrix((links.edge_sign.double(), links.edge_index.numpy()), (shape[0],) * 2)
    of_users = [identity(shape[0]), normalize(rated), normalize(trusted)]
    of_items = [identity(shape[1]), normalize(rated.T)]
    tables = [hstack(parts).tocsr() for parts in (of_users, of_items)]
    model, rating = myfm.MyFMRegressor(8, random_seed=seed), train[RATES].rating.double().numpy()
    known, asked = (list(map(myfm.RelationBlock, ends, tables)) for ends in (edges, pairs.T))
    groups = [part.shape[1] for part in of_users + of_items]
    model.fit(None, rating, known, n_iter=150, n_kept_samples=130, group_shapes=groups)
    return model.predict(None, asked).clip(rating.min(), rating.max())


def fit(method: str, train: HeteroData, seed: int, args: argparse.Namespace) -> SocialRecommender:
    train, options = train.clone(), {"batch_size": args.batch_size, "device": args.device}
    if method == "no-links":
        del train[LINKS]
    elif method == "shuffled-links":  # The same network, among the wrong users.
        order = torch.randperm(
            train["user"].num_nodes, generator=torch.Generator().manual_seed(seed)
        )
        train[LINKS].edge_index = order[train[LINKS].edge_index]
    elif method == "no-authors":
        del train[WRITES]
    elif method == "no-reconstruction":
        options["model_options"] = {"reconstruct": False}
    else:
        options["model"] = model_named(method)
    return SocialRecommender(**options, random_state=seed, verbose=False).fit(train)


def measure(data: HeteroData, method: str, seed: int, args: argparse.Namespace) -> dict[str, float]:
    train, _, test = RatingSplit(0, 0.1, seed=seed)(data)
    pairs, truth = test[RATES].edge_label_index.t().numpy(), test[RATES].edge_label.numpy()
    start, model = time.perf_counter(), None
    if method == "mean":
        predicted = np.full(len(truth), float(train[RATES].rating.mean()))
    elif method == "myfm":
        predicted = myfm_predictions(train, pairs, seed)
    elif method in BASELINES:
        predicted = surprise_predictions(method, train, pairs, seed)
    else:
        model = fit(method, train, seed, args)
        predicted = model.predict(pairs)
    seconds = time.perf_counter() - start

    is_cold = train[RATES].edge_index[0].bincount(minlength=data["user"].num_nodes)[pairs[:, 0]] < 5
    cold = rating_metrics(truth[is_cold], predicted[is_cold])["rmse"] if is_cold.any() else np.nan
    scores = rating_metrics(truth, predicted)
    row = {"rmse": scores["rmse"], "mae": scores["mae"], "cold_rmse": cold, "seconds": seconds}
    if (
        model is not None
        and method in ("residual-gnn", "essrec")
        and "edge_inconsistent" in data[LINKS]
    ):
        is_neutral = model.reconstruction()["relation"] == "neutral"
        row["recovery"] = balanced_accuracy_score(data[LINKS].edge_inconsistent, is_neutral)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add, methods = parser.add_argument, [*RATING_MODELS, *VARIANTS, *BASELINES]
    add("data", nargs="+", help="data sets' names, 'generated', or RATINGS,LINKS[,AUTHORS] paths")
    add("--methods", nargs="+", type=method_among(methods), default=methods)
    add("--max-rating", type=float, default=np.inf, help="5 for Extended Epinions files, with 6s")
    add("--seeds", type=int, default=3)
    add("--batch-size", type=int, help="for our models")
    add("--device", default="cpu", help="for our models")
    add("--json", help="write every run there")
    args = parser.parse_args()

    rows = []
    for name in args.data:
        data, label = rating_data(name, args.max_rating), Path(name).parent.name or name
        for method, seed in product(args.methods, range(args.seeds)):
            if method != "no-authors" or WRITES in data.edge_types:
                rows.append(
                    {"data": label, "method": method, "seed": seed}
                    | measure(data, method, seed, args)
                )
                write_json(args.json, rows, args.device)
    print_means(rows, ["data", "method"], "rmse")


if __name__ == "__main__":
    main()
