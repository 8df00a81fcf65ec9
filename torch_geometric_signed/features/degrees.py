"""What a node's own edges and attributes say. The halving gives each column a spread near 1."""

from dataclasses import dataclass

import torch
from torch import Tensor

from torch_geometric_signed.features.base import NodeFeature, VisibleGraph, names
from torch_geometric_signed.nn.conv.polarity_encoding import polarity

DIRECTIONS, SIGNS = ("in", "out"), ("positive", "negative")
# The states of a link that are no contradiction: one-way or mutual, by the sign of each direction.
_STATES = {
    "only_out_positive": 1,
    "only_out_negative": 2,
    "only_in_positive": 4,
    "only_in_negative": 8,
    "mutual_positive": 5,
    "out_negative_in_positive": 6,
    "out_positive_in_negative": 9,
    "mutual_negative": 10,
}


@dataclass(frozen=True)
class SignedDegrees(NodeFeature):
    """``log(1 + n) / 2`` of a node's edges by direction and sign."""

    @property
    def columns(self) -> list[str]:
        return names(DIRECTIONS, SIGNS)

    def compute(self, graph: VisibleGraph) -> Tensor:
        adj = graph.adjacency()
        return torch.cat([adj.degree()[:, :2], adj.flip().degree()[:, :2]], dim=1).log1p() / 2


@dataclass(frozen=True)
class Degrees(NodeFeature):
    """``log(1 + n) / 2`` of a node's one-way and mutual links, and :class:`SignedDegrees`."""

    @property
    def columns(self) -> list[str]:
        return [*_STATES, *SignedDegrees().columns]

    def compute(self, graph: VisibleGraph) -> Tensor:
        by_state = graph.adjacency().neighborhoods().state_counts()[:, list(_STATES.values())]
        return torch.cat([by_state.log1p() / 2, SignedDegrees().compute(graph)], dim=1)


@dataclass(frozen=True)
class Polarities(NodeFeature):
    """Half of SiNP's eq. 1, from a node's incoming and from its outgoing edges."""

    smoothing: float = 0.5

    @property
    def columns(self) -> list[str]:
        return names(DIRECTIONS, SIGNS, ["polarity"])

    def compute(self, graph: VisibleGraph) -> Tensor:
        adj = graph.adjacency()
        return torch.cat([polarity(side, self.smoothing) for side in (adj, adj.flip())], dim=1) / 2


@dataclass(frozen=True)
class NodeAttributes(NodeFeature):
    """The graph's own ``x``, which has this many channels."""

    channels: int

    @property
    def columns(self) -> list[str]:
        return names(["x"], range(self.channels))

    def compute(self, graph: VisibleGraph) -> Tensor:
        return graph.data.x


@dataclass(frozen=True)
class Isolated(NodeFeature):
    """Whether nothing is known of a node, neither a link nor attributes."""

    @property
    def columns(self) -> list[str]:
        return ["isolated"]

    def compute(self, graph: VisibleGraph) -> Tensor:
        has_no_link = graph.adjacency().neighborhoods().degree == 0
        return (has_no_link & (graph.data.x is None)).unsqueeze(1)
