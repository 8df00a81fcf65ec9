from dataclasses import dataclass

import torch
from torch import Tensor

from torch_geometric_signed.features.base import NodeFeature, VisibleGraph, names
from torch_geometric_signed.features.degrees import DIRECTIONS, SIGNS
from torch_geometric_signed.features.low_rank import link_matrix
from torch_geometric_signed.ops.kernels import multiply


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
        # A row for each node and relation, with x in that sign's columns, so one pass sums both.
        sent, means = (torch.eye(3, 2).to(x).unsqueeze(2) * x[:, None, None]).flatten(2), []
        relation = adj.relation()
        for edges, degree in ((links.t(), adj.degree()), (links, adj.flip().degree())):
            ptr, col, order = edges.layout()
            row_of_sent = relation.index_select(0, order).add(col, alpha=3)
            total = multiply(sent.flatten(0, 1), None, ptr, row_of_sent).unflatten(1, (2, -1))
            means.append(total / (degree[:, :2, None] + 0.5))
        return torch.cat(means, dim=1).flatten(1)
