"""Pictures of a network's nodes, and of what a model has learned about them."""

import warnings
from typing import Any

import numpy as np
from sklearn.manifold import TSNE
from torch_geometric.data import Data

from torch_geometric_signed.estimators import SignedClustering, SocialRecommender
from torch_geometric_signed.estimators.link_estimator import LinkEstimator
from torch_geometric_signed.graph import signed_adjacency
from torch_geometric_signed.io import IdMap
from torch_geometric_signed.plot.style import (
    DISTRUST,
    TRUST,
    name_points,
    new_figure,
    scatter_by_camp,
)
from torch_geometric_signed.transforms import CoalesceSigned

_NAMED = 3


def polarity_plane(data: Data, smoothing: float = 1.0) -> Any:
    """Plot the positive against the negative links that each node receives, and name the extremes.

    The axes are logarithmic from ``smoothing`` links up.
    """
    received = signed_adjacency(CoalesceSigned()(data)).degree()[:, :2].cpu().numpy()
    labels = {"xlabel": "positive links received", "ylabel": "negative links received"}
    figure, (axes,) = new_figure({"title": "How the nodes are judged", **labels}, size=(6, 5))
    points, count = np.unique(received, axis=0, return_counts=True)
    is_distrusted = points[:, 1] > points[:, 0]
    for rows, label, color in (
        (~is_distrusted, "others", TRUST),
        (is_distrusted, "mostly negative", DISTRUST),
    ):
        style = {"s": 10 * count[rows] ** (1 / 3), "color": color, "alpha": 0.5, "linewidths": 0}
        axes.scatter(*points[rows].T, label=f"{label} ({count[rows].sum():,} nodes)", **style)
    share = received[:, 1].sum() / max(1, received.sum())
    total = np.append(0, np.geomspace(0.1, max(1, received.sum(axis=1).max())))
    label = f"the whole network, {share:.0%} negative"
    axes.plot(total * (1 - share), total * share, color="grey", linestyle=":", label=label)
    balance = received[:, 0] - received[:, 1]
    named = np.union1d(balance.argsort()[:_NAMED], balance.argsort()[-_NAMED:])
    name_points(axes, IdMap.of_nodes(data).ids[named], received[named])
    for scale in (axes.set_xscale, axes.set_yscale):
        scale("symlog", linthresh=smoothing)
    axes.set(xlim=(-0.5, 3 * received[:, 0].max() + 1), ylim=(-0.5, 2 * received[:, 1].max() + 1))
    figure.legend(loc="outside lower center")
    return figure


def embedding_clusters(
    classifier: LinkEstimator, clusters: int | None = None, max_nodes: int = 1500, seed: int = 0
) -> Any:
    """Plot a t-SNE map of the embeddings of the most linked nodes, coloured by any camps.

    The camps are those that :class:`SignedClustering` finds in the links, and not in the map.
    """
    table, graph = classifier.embeddings(), classifier.graph_
    is_uniform = len(graph.edge_sign.unique()) == 1
    camps = SignedClustering(1 if is_uniform else clusters, device="cpu", random_state=seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # On its own options.
        camps.fit(
            Data(edge_index=graph.edge_index, edge_sign=graph.edge_sign, num_nodes=len(table))
        )
    nodes = np.argsort(-camps.links_.degree.numpy(), kind="stable")[:max_nodes]
    z, camp = table.to_numpy()[nodes], camps.camp_numbers_.numpy()[nodes]
    if len(np.unique(z, axis=0)) > 2:
        z = TSNE(perplexity=min(30, len(z) / 3), random_state=seed).fit_transform(z)
    found = "no camps" if camps.n_clusters_ == 1 else f"{camps.n_clusters_} camps"
    title = f"Embeddings (t-SNE); the links show {found}"
    figure, (axes,) = new_figure({"title": title}, size=(6.4, 4.8))
    scatter_by_camp(
        axes, z[:, :2], camp if camps.n_clusters_ > 1 else camp * 0 - 1, camps.camps_, 8
    )
    named = np.union1d(np.unique(camp, return_index=True)[1], np.arange(len(z))[:_NAMED])
    name_points(axes, table.index[nodes[named]], z[named, :2])
    axes.set(xticks=[], yticks=[], xlabel="the most linked nodes are named")
    figure.legend(loc="outside right upper", markerscale=2)
    return figure


def link_similarity(recommender: SocialRecommender) -> Any:
    """Plot how alike the tastes of trusted, distrusted and random pairs are, and mark ``beta``."""
    links, bins = recommender.reconstruction(), np.linspace(-1, 1, 41)
    labels = {"xlabel": "cosine similarity of tastes", "ylabel": "density"}
    figure, (axes,) = new_figure({"title": "Links between users with ratings", **labels})
    for sign, name, color in ((1, "trust", TRUST), (-1, "distrust", DISTRUST)):
        values = links["similarity"][(links["sign"] == sign) & (links["similarity"] != 0)]
        if len(values):
            style = {"density": True, "alpha": 0.55, "color": color}
            axes.hist(values, bins, label=f"{name} ({len(values):,})", **style)
    chance = recommender.reconstruction(shuffle=True)["similarity"]
    if chance.any():
        style = {"density": True, "histtype": "step", "color": "grey", "linewidth": 1.5}
        axes.hist(chance[chance != 0], bins, label="random pairs of these users", **style)
    axes.axvline(links.attrs["beta"], color="black", linestyle="--", label=r"threshold $\beta$")
    axes.legend()
    return figure
