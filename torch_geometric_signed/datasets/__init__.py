"""Public data sets, and generators of networks with known structure."""

from torch_geometric_signed.datasets.base import SignedDataset
from torch_geometric_signed.datasets.download import DownloadError
from torch_geometric_signed.datasets.generators import (
    generate_signed_network,
    generate_social_ratings,
)
from torch_geometric_signed.datasets.ratings import (
    CiaoDVD,
    EpinionsRatings,
    ExtendedEpinions,
    FilmTrust,
)
from torch_geometric_signed.datasets.snap import BitcoinAlpha, BitcoinOTC, Epinions, Slashdot
from torch_geometric_signed.datasets.wikipedia import WikiElec, WikiRfA

__all__ = [
    "BitcoinAlpha",
    "BitcoinOTC",
    "CiaoDVD",
    "DownloadError",
    "Epinions",
    "EpinionsRatings",
    "ExtendedEpinions",
    "FilmTrust",
    "SignedDataset",
    "Slashdot",
    "WikiElec",
    "WikiRfA",
    "generate_signed_network",
    "generate_social_ratings",
]
