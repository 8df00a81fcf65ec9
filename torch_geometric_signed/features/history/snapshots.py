"""Evidence from the whole graph, which is too costly to keep current at every link."""

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data

from torch_geometric_signed.features.base import PairFeature, PairLookup
from torch_geometric_signed.features.history.history import History
from torch_geometric_signed.graph import keep_edges, last_of_repeats

# A snapshot is due whenever the history has grown by a seventh, so that each link pays a constant.
_SIZES = np.array([0, *(256 * (8 / 7) ** np.arange(130))]).astype(np.int64)


class Snapshots:
    """Looks a pair feature up in the latest snapshot of a history that a moment has seen.

    A snapshot depends on the links before it alone, and not on how nodes are numbered.
    """

    def __init__(self, history: History, feature: PairFeature) -> None:
        self.history, self.feature, self.width = history, feature, feature.width
        self._kept: dict[tuple[int, int], tuple[np.ndarray, PairLookup]] = {}

    def __call__(self, pairs: np.ndarray, seen: np.ndarray) -> np.ndarray:
        out = np.zeros((len(seen), self.width), np.float32)
        sizes = _SIZES[_SIZES.searchsorted(seen, side="right") - 1]
        for size in sorted(set(sizes.tolist()) - {0}):
            (numbers, lookup), rows = self._snapshot(size), sizes == size
            local = numbers.take(pairs[:, rows], mode="clip")
            out[rows] = lookup(torch.from_numpy(local)).numpy()
        return out

    def _snapshot(self, size: int) -> tuple[np.ndarray, PairLookup]:
        key = self.history.revision, size
        if key not in self._kept:
            self._kept.clear()
            links = self.history.links.take(slice(size))
            ends, nodes = pd.factorize(np.stack([links.source, links.target], axis=1).ravel())
            # One more node, which has no links, stands for all that come later.
            numbers = np.full(nodes.max() + 2, len(nodes))
            numbers[nodes] = np.arange(len(nodes))
            data = Data(edge_index=torch.tensor(ends).view(-1, 2).t(), num_nodes=len(nodes) + 1)
            data.edge_sign = torch.tensor(links.sign)
            data = keep_edges(data, last_of_repeats(data.edge_index))
            with torch.autocast("cpu", enabled=False):
                self._kept[key] = numbers, self.feature(data)
        return self._kept[key]
