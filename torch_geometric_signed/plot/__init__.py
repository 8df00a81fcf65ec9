"""Pictures of networks and fitted models. Each function returns a matplotlib figure."""

from torch_geometric_signed.plot.camps import MAX_DRAWN_NODES, camp_matrix, camp_network
from torch_geometric_signed.plot.nodes import embedding_clusters, link_similarity, polarity_plane
from torch_geometric_signed.plot.scores import backtest_scores, roc_and_calibration, training_curves

__all__ = [
    "MAX_DRAWN_NODES",
    "backtest_scores",
    "camp_matrix",
    "camp_network",
    "embedding_clusters",
    "link_similarity",
    "polarity_plane",
    "roc_and_calibration",
    "training_curves",
]
