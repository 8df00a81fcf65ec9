"""Models that score pairs of nodes, and SSSNET, which clusters them."""

from torch_geometric_signed.nn.models.base import LinkSignModel, PairModel, RatingModel
from torch_geometric_signed.nn.models.essrec import ESSRec
from torch_geometric_signed.nn.models.feature_ensemble import FeatureEnsemble
from torch_geometric_signed.nn.models.list_ranker import ListRanker
from torch_geometric_signed.nn.models.offsets import Offsets
from torch_geometric_signed.nn.models.signed_history import SignedHistory
from torch_geometric_signed.nn.models.signed_pair_gnn import SignedPairGNN
from torch_geometric_signed.nn.models.sinp import SiNP
from torch_geometric_signed.nn.models.social_residual_gnn import SocialResidualGNN
from torch_geometric_signed.nn.models.sssnet import SSSNET

__all__ = [
    "SSSNET",
    "ESSRec",
    "FeatureEnsemble",
    "LinkSignModel",
    "ListRanker",
    "Offsets",
    "PairModel",
    "RatingModel",
    "SiNP",
    "SignedHistory",
    "SignedPairGNN",
    "SocialResidualGNN",
]
