"""Public data sets, and generators of networks with known structure."""

from collections.abc import Callable
from functools import partial

from torch_geometric_signed.datasets.base import SignedDataset, SplitDataset, default_root
from torch_geometric_signed.datasets.block_models import (
    generate_polarized_blocks,
    generate_signed_blocks,
)
from torch_geometric_signed.datasets.camps import Cloister, HighlandTribes, Sampson, Stocks
from torch_geometric_signed.datasets.download import DownloadError
from torch_geometric_signed.datasets.feedback import AmazonMusic, EpinionsFeedback, KuaiRec, LastFM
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
from torch_geometric_signed.datasets.two_sided import Bonanza, House, Review, TwoSidedDataset
from torch_geometric_signed.datasets.wikipedia import WikiElec, WikiRfA

_CLASSES = (BitcoinAlpha, BitcoinOTC, Epinions, Slashdot, WikiElec, WikiRfA, Bonanza, House, Review)
_RATING_CLASSES = (FilmTrust, CiaoDVD, EpinionsRatings, ExtendedEpinions)
_LIST_CLASSES = (AmazonMusic, EpinionsFeedback, KuaiRec, LastFM)
_CAMP_CLASSES = (HighlandTribes, Cloister, Sampson, Stocks)

#: Each data set under the name that the command knows it by.
BY_NAME: dict[str, Callable[..., SignedDataset]] = {
    **{cls.name: cls for cls in _CLASSES + _RATING_CLASSES + _LIST_CLASSES + _CAMP_CLASSES},
    **{f"slashdot-{day}": partial(Slashdot, snapshot=day) for day in Slashdot.snapshots},
}

__all__ = [
    "BY_NAME",
    "AmazonMusic",
    "BitcoinAlpha",
    "BitcoinOTC",
    "Bonanza",
    "CiaoDVD",
    "Cloister",
    "DownloadError",
    "Epinions",
    "EpinionsFeedback",
    "EpinionsRatings",
    "ExtendedEpinions",
    "FilmTrust",
    "HighlandTribes",
    "House",
    "KuaiRec",
    "LastFM",
    "Review",
    "Sampson",
    "SignedDataset",
    "Slashdot",
    "SplitDataset",
    "Stocks",
    "TwoSidedDataset",
    "WikiElec",
    "WikiRfA",
    "default_root",
    "generate_polarized_blocks",
    "generate_signed_blocks",
    "generate_signed_network",
    "generate_social_ratings",
]
