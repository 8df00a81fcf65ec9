"""The models that the two papers compare with, and SDGNN."""

from torch_geometric_signed.nn.models.baselines.factorisations import (
    RecSSN,
    SocialMF,
    TDRec,
    TrustMF,
)
from torch_geometric_signed.nn.models.baselines.graphrec import GraphRec
from torch_geometric_signed.nn.models.baselines.sdgnn import SDGNN
from torch_geometric_signed.nn.models.baselines.sgcn import SGCN, SNEA
from torch_geometric_signed.nn.models.baselines.sign2vec import Sign2vec
from torch_geometric_signed.nn.models.baselines.sine import SiNE

__all__ = [
    "SDGNN",
    "SGCN",
    "SNEA",
    "GraphRec",
    "RecSSN",
    "SiNE",
    "Sign2vec",
    "SocialMF",
    "TDRec",
    "TrustMF",
]
