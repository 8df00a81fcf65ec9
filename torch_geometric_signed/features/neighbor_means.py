from dataclasses import dataclass

import torch
from torch import Tensor

from torch_geometric_signed.features.base import NodeFeature, VisibleGraph, names
from torch_geometric_signed.features.degrees import DIRECTIONS, SIGNS
from torch_geometric_signed.features.low_rank import link_matrix


@dataclass(frozen=True)
class NeighborMeans(NodeFeature):
    """A feature's means over a node's neighbours of each direction and sign.

    That is message passing without parameters, so it runs once for a graph and not in each training
    step. Half a neighbour whose features are 0 is added to every mean.

    Args:
        of: The feature; for two hops, another ``NeighborMeans``.
        only: The columns of it to take; by default all.

    Example:
        >>> from torch_geometric_signed.features import Tendencies
        >>> NeighborMeans(Tendencies(), only=("kindness",)).columns[:2]
        ['in_positive_mean_kindness', 'in_negative_mean_kindness']
    """

    of: NodeFeature
    only: tuple[str, ...] | None = None

    @property
    def columns(self) -> list[str]:
        return names(DIRECTIONS, SIGNS, ["mean"], self.only or self.of.columns)

    def compute(self, graph: VisibleGraph) -> Tensor:
        x, adj, links = self.of.compute(graph), graph.adjacency(), graph.shared(link_matrix)
        if self.only is not None:
            x = x[:, [self.of.columns.index(name) for name in self.only]]
        means = []
        for edges, degree in ((links.t(), adj.degree()), (links, adj.flip().degree())):
            for k, has_sign in enumerate((adj.edge_sign > 0, adj.edge_sign < 0)):
                total = edges.with_value(has_sign.float()).matmul(x)
                means.append(total / (degree[:, k : k + 1] + 0.5))
        return torch.cat(means, dim=1)
