"""Batches of signed graphs and rating graphs, with their targets hidden."""

from torch_geometric_signed.loader.batch_builder import BatchBuilder, PairBatch
from torch_geometric_signed.loader.folds import Episode, Folds
from torch_geometric_signed.loader.link_loader import SignedLinkLoader
from torch_geometric_signed.loader.neighbor_sampler import SignedNeighborSampler
from torch_geometric_signed.loader.whole_graph_features import WholeGraphFeatures

__all__ = [
    "BatchBuilder",
    "Episode",
    "Folds",
    "PairBatch",
    "SignedLinkLoader",
    "SignedNeighborSampler",
    "WholeGraphFeatures",
]
