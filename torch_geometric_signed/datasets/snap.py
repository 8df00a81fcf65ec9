"""Signed networks of the Stanford Large Network Dataset Collection."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from torch_geometric.data import Data

from torch_geometric_signed._checks import check_choice
from torch_geometric_signed.datasets.base import SignedDataset
from torch_geometric_signed.datasets.download import RawFile
from torch_geometric_signed.io import read_edges


def snap_file(name: str, sha256: str | None) -> tuple[RawFile, ...]:
    return (RawFile(name, f"https://snap.stanford.edu/data/{name}", sha256),)


class _EdgeList(SignedDataset):
    def read(self, *paths: Path) -> Data:
        return read_edges(paths[0])


class BitcoinAlpha(_EdgeList):
    """Who trusts whom on the Bitcoin Alpha market: 3,783 users and 24,186 ratings with times.

    A rating from -10 to 10 is ``edge_sign * edge_weight``. From Kumar et al., "Edge Weight
    Prediction in Weighted Signed Networks", ICDM 2016. Arguments as in :class:`SignedDataset`.
    """

    name = "bitcoin-alpha"
    files = snap_file(
        "soc-sign-bitcoinalpha.csv.gz",
        "3a178611b9c2f39c9a0dc75936f28557317f1733319b49da4838232b3757cd76",
    )


class BitcoinOTC(_EdgeList):
    """As :class:`BitcoinAlpha`, for the Bitcoin OTC market: 5,881 users and 35,592 ratings."""

    name = "bitcoin-otc"
    files = snap_file(
        "soc-sign-bitcoinotc.csv.gz",
        "6424ac981dad3a019f697fc1b9fcd85c19d8d9f039797758e9ffb6fea100c373",
    )


class Epinions(_EdgeList):
    """Trust and distrust among 131,828 reviewers: 841,372 links, of which 573 are self-loops.

    From Leskovec, Huttenlocher and Kleinberg, "Signed Networks in Social Media", CHI 2010.
    Arguments as in :class:`SignedDataset`.
    """

    name = "epinions"
    files = snap_file(
        "soc-sign-epinions.txt.gz",
        "214513a32f1375695ceab7d7581e463ebe44daa573492de699b0c5d1cf3dde60",
    )


class Slashdot(_EdgeList):
    """Friends and foes on Slashdot: about 82,000 users and 550,000 links.

    From the same paper as :class:`Epinions`. Other arguments as in :class:`SignedDataset`.

    Args:
        snapshot: ``"090221"`` (the SiNP paper's), ``"090216"`` or ``"081106"``.
    """

    name = "slashdot"
    snapshots: ClassVar[dict[str, str]] = {
        "090221": "55e69b402f2d40bc40e36c7c1211557a3d61927d5a45817f8d3db2d367080ca7",
        "090216": "f5a6ca53c6297d3171022b8ca6c6e6ad4f99a7219e6ea1f96f95b919542e8722",
        "081106": "f828bc5120aba9c795a5fe6acf9add4085602e57c94a8ed0aa9495022e626843",
    }

    def __init__(
        self,
        root: str | os.PathLike[str],
        snapshot: str = "090221",
        transform: Callable | None = None,
        pre_transform: Callable | None = None,
        force_reload: bool = False,
    ) -> None:
        check_choice("snapshot", snapshot, self.snapshots)
        self.name = f"slashdot-{snapshot}"
        self.files = snap_file(f"soc-sign-Slashdot{snapshot}.txt.gz", self.snapshots[snapshot])
        super().__init__(root, transform, pre_transform, force_reload)
