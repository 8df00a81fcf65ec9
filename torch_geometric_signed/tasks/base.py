from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from torch_geometric_signed.graph import EDGE, EdgeType, Graph, edge_stores, keep_edges, uncompacted
from torch_geometric_signed.transforms import RandomSplit, TemporalSplit


class Task:
    """Says which edges carry labels, what the label is, and its split, loss, metrics and scaling.

    The loader and the trainer know a graph's labels through this object alone.
    """

    name: str
    #: The edges that carry the labels.
    edge_type: EdgeType = EDGE

    def labels(self, data: Graph) -> Tensor:
        """Return the label of each of those edges."""
        raise NotImplementedError

    def loss(self, output: Tensor, label: Tensor) -> Tensor:
        """Return the mean loss of a model's output, which may have a leading axis of members."""
        raise NotImplementedError

    def metrics(self, label: ArrayLike, prediction: ArrayLike) -> dict[str, float]:
        raise NotImplementedError

    def calibrate(self, output: np.ndarray, label: np.ndarray) -> Any:
        """Fit to validation data whatever turns a model's output into predictions."""
        return None

    def split(self, data: Graph, share: float, undirected: bool, seed: int) -> Tensor:
        """Mark a share of the labelled edges to validate on: the latest, or else at random."""
        edges = self.edges(data)
        split = RandomSplit(share, 0, is_undirected=undirected, seed=seed)
        if "edge_time" in edges:
            split = TemporalSplit(share, 0, is_undirected=undirected)
        return split.assign(edges) > 0

    def edges(self, data: Graph) -> Any:
        """Return the storage of the labelled edges."""
        return edge_stores(data)[self.edge_type]

    def keep(self, data: Graph, edges: Tensor) -> Graph:
        """Return the graph with some of its labelled edges, given as a mask or as indices."""
        return keep_edges(data, edges, self.edge_type)

    def targets(self, data: Graph, edges: Tensor) -> tuple[Tensor, Tensor]:
        """Return the ``[2, P]`` pairs and the labels of some of the labelled edges."""
        kept = uncompacted(self.keep(data, edges))
        return self.edges(kept).edge_index, self.labels(kept)
