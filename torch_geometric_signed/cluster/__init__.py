"""Find the camps of a signed graph, without labels. ``SignedClustering`` is the way in."""

from torch_geometric_signed.cluster.blocks import explained_variance, most_likely_camps
from torch_geometric_signed.cluster.cores import most_polarised, polarity
from torch_geometric_signed.cluster.least_frustration import frustration, least_frustrated
from torch_geometric_signed.cluster.links import UndirectedLinks

__all__ = [
    "UndirectedLinks",
    "explained_variance",
    "frustration",
    "least_frustrated",
    "most_likely_camps",
    "most_polarised",
    "polarity",
]
