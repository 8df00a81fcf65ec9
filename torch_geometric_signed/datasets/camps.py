"""Undirected networks on which clustering methods are compared."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.sparse
import torch
from torch_geometric.data import Data

from torch_geometric_signed.datasets.base import SignedDataset
from torch_geometric_signed.datasets.download import RawFile
from torch_geometric_signed.io import from_scipy, read_edges
from torch_geometric_signed.transforms import ToUndirectedSigned

_GITHUB = "https://raw.githubusercontent.com"
_LISTS = f"{_GITHUB}/egalimberti/polarized_communities/eacfc6e/datasets"
_MATRICES = f"{_GITHUB}/SherylHYX/pytorch_geometric_signed_directed/ecdf3fc/datasets"


def _file(folder: str, name: str, sha256: str | None) -> RawFile:
    return RawFile(name, f"{folder}/{name}", sha256)


class _LinkList(SignedDataset):
    def read(self, *paths: Path) -> Data:
        return ToUndirectedSigned()(read_edges(paths[0]))


class _LabelledMatrix(SignedDataset):
    def read(self, *paths: Path) -> Data:
        matrix = scipy.sparse.load_npz(paths[0])
        data = from_scipy(scipy.sparse.triu(matrix, 1) + scipy.sparse.tril(matrix, -1))
        data.y = torch.from_numpy(np.load(paths[1])).long()
        return data


class HighlandTribes(_LinkList):
    """58 alliances and enmities among 16 tribes of New Guinea. From Read, 1954."""

    name = "highland-tribes"
    files = (
        _file(
            _LISTS,
            "highlandtribes.txt",
            "f255f4ce51618dffe180324d76346136c690908e4201dca12b3a391090cb87a0",
        ),
    )


class Cloister(_LinkList):
    """125 likes and dislikes among 18 novices of a monastery. From Sampson, 1968."""

    name = "cloister"
    files = (
        _file(
            _LISTS,
            "cloister.txt",
            "898d387c8b0650c31c8f83c1f1b2f7cf122a0d5bb1a99a521baaf5c3b7340512",
        ),
    )


class Sampson(_LabelledMatrix):
    """All 25 novices of that monastery, with 165 weighted links and their five groups in ``y``.

    From Sampson, 1968, as He et al. prepared it (SDM 2022).
    """

    name = "sampson"
    files = (
        _file(
            f"{_MATRICES}/Sampson",
            "sampson_adj.npz",
            "1946e598cf537c2cd8b494fb70a109d0f5dda67d5da42fc1e123feec29d6db2f",
        ),
        _file(
            f"{_MATRICES}/Sampson",
            "sampson_labels.npy",
            "b8c359ab1ae386d2f52e67de57185e242f5d7572439feb00b2f6ec6b5cf3e9ad",
        ),
    )


class Stocks(_LabelledMatrix):
    """One year's correlations of 451 stocks, with their ten sectors in ``y``.

    This is Fin-YNet, from He et al., SDM 2022. Other arguments are as in :class:`SignedDataset`.

    Args:
        year: From 2000 to 2020.
    """

    name = "stocks"
    years = range(2000, 2021)

    def __init__(
        self,
        root: str | os.PathLike[str],
        year: int = 2018,
        transform: Callable | None = None,
        pre_transform: Callable | None = None,
        force_reload: bool = False,
    ) -> None:
        if year not in self.years:
            raise ValueError(f"'year' must be from 2000 to 2020, got {year!r}")
        self.name = f"stocks-{year}"
        names = f"fin_ynet{year}_adj.npz", f"fin_ynet{year}_labels.npy"
        self.files = tuple(_file(f"{_MATRICES}/Fin_YNet", name, None) for name in names)
        super().__init__(root, transform, pre_transform, force_reload)
