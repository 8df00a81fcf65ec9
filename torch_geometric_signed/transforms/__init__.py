"""PyG transforms that respect signs."""

from torch_geometric_signed.transforms.spectral import AddSpectralFeatures
from torch_geometric_signed.transforms.split import (
    PairDisjointSplit,
    RandomSplit,
    RatingSplit,
    Splits,
    TemporalSplit,
)
from torch_geometric_signed.transforms.undirected import CoalesceSigned, ToUndirectedSigned

__all__ = [
    "AddSpectralFeatures",
    "CoalesceSigned",
    "PairDisjointSplit",
    "RandomSplit",
    "RatingSplit",
    "Splits",
    "TemporalSplit",
    "ToUndirectedSigned",
]
