"""Two-sided signed networks, with the five splits that Huang et al. published (CIKM 2021)."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data

from torch_geometric_signed.datasets.base import SplitDataset
from torch_geometric_signed.datasets.download import RawFile
from torch_geometric_signed.io.ids import IdMap
from torch_geometric_signed.io.two_sided import joined_sides

_URL = "https://raw.githubusercontent.com/huangjunjie-cs/SBGNN/c946af3/experiments-data"
_PARTS = ("training", "validation", "testing")


class TwoSidedDataset(SplitDataset):
    """A two-sided network with one of its published splits.

    Other arguments are as in :class:`SignedDataset`.

    Args:
        split: Which of the published 85/5/10 splits that is, from 1 to 5.
    """

    stem: str

    def __init__(
        self,
        root: str | os.PathLike[str],
        split: int = 1,
        transform: Callable | None = None,
        pre_transform: Callable | None = None,
        force_reload: bool = False,
    ) -> None:
        if split not in range(1, 6):
            raise ValueError(f"'split' must be from 1 to 5, got {split!r}")
        self.name = f"{self.name}-{split}"
        names = [f"{self.stem}-{split}_{part}.txt" for part in _PARTS]
        self.files = tuple(RawFile(name, f"{_URL}/{name}", None) for name in names)
        super().__init__(root, transform, pre_transform, force_reload)

    def read(self, *paths: Path) -> Data:
        tables = [torch.from_numpy(np.loadtxt(path, dtype=np.int64, ndmin=2)) for path in paths]
        # Each file begins with the numbers of sources, of targets, and of links in all three.
        num_sources, num_targets, num_edges = tables[0][0].tolist()
        rows = torch.cat([table[1:] for table in tables])
        if len(rows) != num_edges:
            raise ValueError(f"{self.raw_dir} has {len(rows):,} links, and not {num_edges:,}")
        sides = IdMap(np.arange(num_sources)), IdMap(np.arange(num_targets))
        data = joined_sides(*sides, rows[:, :2].t())
        data.edge_sign = rows[:, 2].contiguous()
        data.edge_part = torch.repeat_interleave(torch.tensor([len(t) - 1 for t in tables]))
        return data


class Bonanza(TwoSidedDataset):
    """How 7,919 buyers rated 1,973 sellers: 36,543 links. From Derr et al., CIKM 2019."""

    name = stem = "bonanza"


class House(TwoSidedDataset):
    """How 515 members of the first ten US Congresses voted on 1,281 bills: 114,378 votes.

    From Derr et al., CIKM 2019.
    """

    name, stem = "house", "house1to10"


class Review(TwoSidedDataset):
    """How 182 reviewers judged 304 papers: 1,170 reviews. From Huang et al., CIKM 2021."""

    name = stem = "review"
