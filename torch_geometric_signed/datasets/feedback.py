"""Likes and dislikes with the splits of Chen et al. (SIGformer, SIGIR 2024), and Last.fm."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData

from torch_geometric_signed.datasets.base import SignedDataset, SplitDataset
from torch_geometric_signed.datasets.download import RawFile
from torch_geometric_signed.graph import RATES
from torch_geometric_signed.io import read_ratings
from torch_geometric_signed.io.columns import rating_graph

_SIGFORMER = "https://raw.githubusercontent.com/StupidThree/SIGformer/ef1baa9/data"
_SOCIAL = "https://raw.githubusercontent.com/Sherry-XLL/Social-Datasets/5794fe7/lastfm"


def _split_files(folder: str) -> tuple[RawFile, ...]:
    names = ("train.txt", "valid.txt", "test.txt")
    return tuple(RawFile(name, f"{_SIGFORMER}/{folder}/{name}", None) for name in names)


class _Feedback(SplitDataset):
    def read(self, *paths: Path) -> HeteroData:
        tables = [pd.read_csv(path, sep=r"\s+", names=["user", "item", "rating"]) for path in paths]
        rows = pd.concat(tables)
        data = rating_graph(rows["user"], rows["item"], rows["rating"])
        data[RATES].edge_part = torch.tensor(np.repeat([0, 1, 2], [len(t) for t in tables]))
        return data


class AmazonMusic(_Feedback):
    """Amazon's ratings of digital music from 1 to 5, split 70/10/20. A like is 4 or more."""

    name, files = "amazon-music", _split_files("amazon-music")


class EpinionsFeedback(_Feedback):
    """Epinions' ratings of products from 1 to 5, split 70/10/20. A like is 4 or more."""

    name, files = "epinions-feedback", _split_files("epinions")


class KuaiRec(_Feedback):
    """Whether users liked short videos, as 1 or 0, split 70/10/20. From Gao et al., CIKM 2022."""

    name, files = "kuairec", _split_files("KuaiRec")


class LastFM(SignedDataset):
    """Which artists 1,892 listeners played, and who are friends. It has no published split.

    From Cantador, Brusilovsky and Kuflik, HetRec 2011. Arguments as in :class:`SignedDataset`.
    """

    name = "lastfm"
    files = tuple(RawFile(n, f"{_SOCIAL}/{n}", None) for n in ("lastfm.inter", "lastfm.net"))

    def read(self, *paths: Path) -> HeteroData:
        return read_ratings(*paths, columns=[0, 1], links_columns=[0, 1])
