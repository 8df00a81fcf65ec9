"""Mini-batches of signed graphs and rating graphs."""

from torch_geometric_signed.loader.link_loader import SignedLinkLoader
from torch_geometric_signed.loader.neighbor_sampler import SignedNeighborSampler
from torch_geometric_signed.loader.whole_graph_features import WholeGraphFeatures

__all__ = ["SignedLinkLoader", "SignedNeighborSampler", "WholeGraphFeatures"]
