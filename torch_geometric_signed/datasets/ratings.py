"""Ratings by users who also link to each other."""

import csv
from pathlib import Path

import pandas as pd
from torch_geometric.data import HeteroData

from torch_geometric_signed.datasets.base import SignedDataset
from torch_geometric_signed.datasets.download import RawFile
from torch_geometric_signed.graph import RATES
from torch_geometric_signed.io import ReadOptions, read_edges, read_ratings
from torch_geometric_signed.io.parsing import read_columns
from torch_geometric_signed.io.vocabulary import RATINGS

_LIBREC = "https://guoguibing.github.io/librec/datasets"
_KAGGLE = "https://www.kaggle.com/datasets/masoud3/epinions-trust-network"
_CORNAC = "https://static.preferred.ai/cornac/datasets/epinions"


class _RatingsAndLinks(SignedDataset):
    rating_columns: tuple[int, ...] = (0, 1, 2)

    def read(self, *paths: Path) -> HeteroData:
        return read_ratings(*paths, columns=self.rating_columns)


class FilmTrust(_RatingsAndLinks):
    """35,497 film ratings from 0.5 to 4, and 1,853 trust links.

    From Guo, Zhang and Yorke-Smith, "A Novel Bayesian Similarity Measure for Recommender
    Systems", IJCAI 2013. Arguments as in :class:`SignedDataset`.
    """

    name = "filmtrust"
    files = (
        RawFile(
            "ratings.txt",
            f"{_LIBREC}/filmtrust.zip",
            "241167424e24d588e8871d68641e94ead98d5b3a4f0db01ef3181a74ad35e7a1",
        ),
        RawFile(
            "trust.txt",
            f"{_LIBREC}/filmtrust.zip",
            "64573a033add72b988a0fb140fdbc0ad3464cb9821f940007aff6fda44b09603",
        ),
    )


class CiaoDVD(_RatingsAndLinks):
    """72,665 dated film ratings from 1 to 5, and 40,133 trust links.

    From Guo et al., ASONAM 2014. Arguments as in :class:`SignedDataset`.
    """

    name = "ciaodvd"
    rating_columns = (0, 1, 4, 5)
    files = (
        RawFile(
            "movie-ratings.txt",
            f"{_LIBREC}/CiaoDVD.zip",
            "f29bbacaab826da85445757e2b0c45c293864dc9efc9d3cd27e604ba09a7cf6e",
        ),
        RawFile(
            "trusts.txt",
            f"{_LIBREC}/CiaoDVD.zip",
            "ac2fca9a0355eb9c7ca8d922a30363fb02824a116003590e0d893e01714765b7",
        ),
    )


class EpinionsRatings(_RatingsAndLinks):
    """664,824 product ratings from 1 to 5, and 487,183 trust links; there is no distrust.

    From Massa and Avesani, "Trust-aware Recommender Systems", RecSys 2007. Arguments as in
    :class:`SignedDataset`.
    """

    name = "epinions-ratings"
    files = (
        RawFile(
            "ratings_data.txt",
            f"{_CORNAC}/ratings_data.zip",
            "6da14f79369cf882911a271efd5f4575bc4292d0497ccf3190b6421a6d198e42",
        ),
        RawFile(
            "trust_data.txt",
            f"{_CORNAC}/trust_data.zip",
            "7562075fdcc27d04cd1d88d592e04f4fa57e5d7043246187789d0ccc3e1985f0",
        ),
    )


class ExtendedEpinions(SignedDataset):
    """ESSRec's data: 13.7 million ratings of articles, 841,372 signed links, and the authors.

    Its original address is reported dead. Download ``rating.txt``, ``user_rating.txt`` and
    ``mc.txt`` from https://www.kaggle.com/datasets/masoud3/epinions-trust-network and put them,
    plain or gzipped, in ``root/extended-epinions/raw``. Ratings of 6 become 5. Only the authors
    of rated articles are kept. From the same paper as :class:`EpinionsRatings`; arguments as in
    :class:`SignedDataset`.
    """

    name = "extended-epinions"
    files = tuple(
        RawFile(name, _KAGGLE, None, is_manual=True)
        for name in ("rating.txt.gz", "user_rating.txt.gz", "mc.txt.gz")
    )

    @property
    def raw_file_names(self) -> list[str]:
        plain = [file.name.removesuffix(".gz") for file in self.files]
        return [name if Path(self.raw_dir, name).exists() else f"{name}.gz" for name in plain]

    def read(self, *paths: Path) -> HeteroData:
        links = read_edges(paths[1], columns=(0, 1, 2), sep="\t", header=False)
        # Some articles have no author, and some subjects hold the separator or quotes.
        authors = pd.read_csv(
            paths[2], sep="|", header=None, usecols=[0, 1], dtype="Int64", quoting=csv.QUOTE_NONE
        ).dropna()
        # The item comes before the user.
        layout = ReadOptions(columns=(1, 0, 2), sep="\t", header=False)
        ratings = read_columns(paths[0], RATINGS, layout).values
        authors = authors[authors[0].isin(ratings["item"])]
        data = read_ratings(pd.DataFrame(ratings), links, authors if len(authors) else None)
        data[RATES].rating.clamp_(max=5)
        return data
