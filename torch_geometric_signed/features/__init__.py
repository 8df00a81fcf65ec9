"""What a visible graph says about its nodes and pairs before anything is learned."""

from torch_geometric_signed.features.authors import Author
from torch_geometric_signed.features.base import (
    Ends,
    NodeFeature,
    NodeFeatures,
    PairFeature,
    PairFeatures,
    PairLookup,
    VisibleGraph,
)
from torch_geometric_signed.features.camps import Camps
from torch_geometric_signed.features.degrees import (
    Degrees,
    Isolated,
    NodeAttributes,
    Polarities,
    SignedDegrees,
)
from torch_geometric_signed.features.edge_attributes import AttributeSums, ReverseAttributes
from torch_geometric_signed.features.factors import SignFactors
from torch_geometric_signed.features.low_rank import RatingVotes, SignVotes
from torch_geometric_signed.features.nearest import NearestVotes
from torch_geometric_signed.features.neighbor_means import NeighborMeans
from torch_geometric_signed.features.paths import Paths
from torch_geometric_signed.features.ratings import RatingBaseline, RatingStatistics, Unrated
from torch_geometric_signed.features.social import NeighborOffsets, NeighborRatings
from torch_geometric_signed.features.spectral import Spectral
from torch_geometric_signed.features.tendencies import Tendencies, TendencyLogit
from torch_geometric_signed.features.weights import WeightBaseline, WeightPaths, WeightStatistics

__all__ = [
    "AttributeSums",
    "Author",
    "Camps",
    "Degrees",
    "Ends",
    "Isolated",
    "NearestVotes",
    "NeighborMeans",
    "NeighborOffsets",
    "NeighborRatings",
    "NodeAttributes",
    "NodeFeature",
    "NodeFeatures",
    "PairFeature",
    "PairFeatures",
    "PairLookup",
    "Paths",
    "Polarities",
    "RatingBaseline",
    "RatingStatistics",
    "RatingVotes",
    "ReverseAttributes",
    "SignFactors",
    "SignVotes",
    "SignedDegrees",
    "Spectral",
    "Tendencies",
    "TendencyLogit",
    "Unrated",
    "VisibleGraph",
    "WeightBaseline",
    "WeightPaths",
    "WeightStatistics",
]
