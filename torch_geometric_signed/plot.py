"""Pictures of networks and fitted models. Each function returns a matplotlib figure."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.calibration import calibration_curve
from sklearn.cluster import KMeans
from sklearn.manifold import TSNE
from sklearn.metrics import roc_auc_score, roc_curve
from torch_geometric.data import Data

from torch_geometric_signed._optional import require
from torch_geometric_signed.estimators import SocialRecommender
from torch_geometric_signed.estimators.base import GraphEstimator
from torch_geometric_signed.estimators.link_estimator import LinkEstimator
from torch_geometric_signed.graph import signed_adjacency
from torch_geometric_signed.nn.conv.polarity_encoding import polarity

_TRUST, _DISTRUST = "#0072b2", "#d55e00"


def _figure(*panels: dict[str, str]) -> tuple[Any, Any]:
    size = (5.2 * len(panels), 4.2)
    figure = require("matplotlib.figure").Figure(figsize=size, layout="constrained")
    return figure, [figure.add_subplot(1, len(panels), k + 1, **p) for k, p in enumerate(panels)]


def training_curves(estimator: GraphEstimator) -> Any:
    """Plot the training and validation losses, and mark the state that was kept."""
    figure, (axes,) = _figure({"title": "Training", "xlabel": "step", "ylabel": "loss"})
    step, train, validation = np.array(estimator.history_).T
    axes.plot(step, train, ".-", color=_TRUST, label="training")
    if np.isfinite(validation).any():
        axes.plot(step, validation, ".-", color=_DISTRUST, label="validation")
        axes.axvline(step[np.nanargmin(validation)], color="grey", linestyle=":", label="kept")
    axes.legend()
    return figure


def roc_and_calibration(sign: ArrayLike, p_positive: ArrayLike) -> Any:
    """Plot the ROC curve, and how often links are positive against their probability."""
    truth = np.asarray(sign) > 0
    figure, (roc, calibration) = _figure(
        {"xlabel": "negative links called positive", "ylabel": "positive links called positive"},
        {"title": "Calibration", "xlabel": "predicted probability", "ylabel": "share positive"},
    )
    roc.plot(*roc_curve(truth, p_positive)[:2], color=_TRUST)
    roc.set_title(f"ROC, AUC {roc_auc_score(truth, p_positive):.3f}")
    calibration.plot(*calibration_curve(truth, p_positive, n_bins=10)[::-1], "o-", color=_TRUST)
    for axes in (roc, calibration):
        axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
    return figure


def backtest_scores(table: pd.DataFrame, max_points: int = 40) -> Any:
    """Plot a backtest over time. Neighbouring periods are joined, so that few points remain."""
    figure, (shares, losses) = _figure(
        {"title": "Negative links", "ylabel": "share of the links"},
        {"title": "Error of the forecasts", "ylabel": "log loss (lower is better)"},
    )
    point = (table["links"].cumsum() - 1).to_numpy() * max_points // table["links"].sum()
    means = table.mul(table["links"], axis=0).groupby(point).sum()
    means = means.div(table["links"].groupby(point).sum(), axis=0)
    start = table.index.to_series().groupby(point).first()
    for axes, lines in (
        (shares, {"expected": "expected by the model", "negative": "actual"}),
        (losses, {"log_loss": "model", "rule_log_loss": "the target's recent record"}),
    ):
        for (column, label), color in zip(lines.items(), (_TRUST, _DISTRUST), strict=True):
            axes.plot(start, means[column], ".-", color=color, label=label)
        axes.tick_params(axis="x", labelrotation=30)
        axes.legend()
    return figure


def polarity_plane(data: Data, smoothing: float = 1.0) -> Any:
    """Plot the nodes' polarities (SiNP eq. 1). They lie on one curve; area shows how many."""
    adj = signed_adjacency(data)
    points, count = np.unique(polarity(adj, smoothing).cpu().numpy(), axis=0, return_counts=True)
    labels = {
        "xlabel": "$p^+$ (large: rarely trusted)",
        "ylabel": "$p^-$ (large: rarely distrusted)",
    }
    figure, (axes,) = _figure({"title": "Polarity of incoming links", **labels})
    colors = np.where(points[:, 0] <= points[:, 1], _TRUST, _DISTRUST)
    axes.scatter(*points.T, s=6 + 600 * count / count.max(), c=colors, alpha=0.5, linewidths=0)
    axes.margins(0.08)
    return figure


def embedding_clusters(
    classifier: LinkEstimator, clusters: int = 5, max_nodes: int = 1500, seed: int = 0
) -> Any:
    """Plot a t-SNE map of a sample of the node embeddings, coloured by k-means cluster."""
    table = classifier.embeddings().drop_duplicates()
    z = table.sample(min(max_nodes, len(table)), random_state=seed).to_numpy()
    label = KMeans(min(clusters, len(z)), random_state=seed).fit_predict(z)
    if len(z) > 2:
        z = TSNE(perplexity=min(30, len(z) / 3), random_state=seed).fit_transform(z)
    figure, (axes,) = _figure({"title": "Node embeddings (t-SNE) with k-means clusters"})
    axes.scatter(z[:, 0], z[:, 1], c=label, cmap="tab10", vmin=0, vmax=9, s=8, linewidths=0)
    axes.set(xticks=[], yticks=[])
    return figure


def link_similarity(recommender: SocialRecommender) -> Any:
    """Plot how alike the tastes of trusted and of distrusted pairs are, with ``beta`` marked."""
    links = recommender.reconstruction()
    labels = {"xlabel": "cosine similarity of tastes", "ylabel": "density"}
    figure, (axes,) = _figure({"title": "Links between users with ratings", **labels})
    for sign, name, color in ((1, "trust", _TRUST), (-1, "distrust", _DISTRUST)):
        values = links["similarity"][(links["sign"] == sign) & (links["similarity"] != 0)]
        if len(values):
            style = {"density": True, "alpha": 0.55, "color": color}
            axes.hist(values, np.linspace(-1, 1, 41), label=f"{name} ({len(values):,})", **style)
    axes.axvline(links.attrs["beta"], color="black", linestyle="--", label=r"$\beta$")
    axes.legend()
    return figure
