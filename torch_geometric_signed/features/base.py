"""The two kinds of feature, and how several are joined."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import torch
from torch import Tensor

from torch_geometric_signed.graph import Graph, rating_matrix, signed_adjacency
from torch_geometric_signed.ops import RatingMatrix, SignedAdjacency
from torch_geometric_signed.ops.cache import cached


class VisibleGraph:
    """A graph without a step's targets, and the results that its features share."""

    def __init__(self, data: Graph) -> None:
        self.data = data
        self._results: dict[Any, Any] = {}

    def shared[T](self, function: Callable[..., T], *options: Any) -> T:
        """Return ``function(self, *options)``, which is computed once."""
        return cached(self._results, (function, *options), lambda: function(self, *options))

    def forget(self, function: Callable[..., Any]) -> None:
        """Free the result of :meth:`shared`, if there is one."""
        self._results.pop((function,), None)

    def adjacency(self) -> SignedAdjacency:
        """Return the signed edges; in a rating graph, the users' links."""
        return cached(self._results, "adjacency", lambda: signed_adjacency(self.data))

    def ratings(self) -> RatingMatrix:
        return cached(self._results, "ratings", lambda: rating_matrix(self.data))


class PairLookup(partial[Tensor]):
    """A function of ``[2, P]`` pairs, with the tables that it reads from."""


@dataclass(frozen=True)
class Feature:
    """Named columns that are computed from a graph. Subclasses hold options, and no state."""

    @property
    def columns(self) -> list[str]:
        raise NotImplementedError

    @property
    def width(self) -> int:
        return len(self.columns)

    def __call__(self, graph: Graph | VisibleGraph) -> Any:
        graph = graph if isinstance(graph, VisibleGraph) else VisibleGraph(graph)
        return graph.shared(self.compute)

    def compute(self, graph: VisibleGraph) -> Any:
        raise NotImplementedError


class NodeFeature(Feature):
    """A feature whose ``compute`` returns ``[num_nodes, width]``; call it with a graph."""


class PairFeature(Feature):
    """A feature whose ``compute`` returns a :class:`PairLookup`, which gives ``[P, width]``."""


@dataclass(frozen=True, init=False)
class _Joined(Feature):
    parts: tuple[Feature, ...]

    def __init__(self, *parts: Feature) -> None:
        object.__setattr__(self, "parts", tuple(part for part in parts if part.width))

    @property
    def columns(self) -> list[str]:
        return [column for part in self.parts for column in part.columns]


class NodeFeatures(_Joined, NodeFeature):
    """Node features side by side.

    Example:
        >>> from torch_geometric_signed.datasets import generate_signed_network
        >>> from torch_geometric_signed.features import Degrees, Tendencies
        >>> features = NodeFeatures(Degrees(), Tendencies())
        >>> features(generate_signed_network(50, 300)).shape, features.columns[12:14]
        (torch.Size([50, 16]), ['kindness', 'standing'])
    """

    def compute(self, graph: VisibleGraph) -> Tensor:
        return torch.cat([part(graph) for part in self.parts], dim=1)


class PairFeatures(_Joined, PairFeature):
    """Pair features side by side.

    Example:
        >>> from torch_geometric_signed.datasets import generate_signed_network
        >>> from torch_geometric_signed.features import SignVotes, TendencyLogit
        >>> lookup = PairFeatures(TendencyLogit(), SignVotes(8))(generate_signed_network(50, 300))
        >>> lookup(torch.tensor([[0, 1], [2, 3]])).shape
        torch.Size([2, 13])
    """

    def compute(self, graph: VisibleGraph) -> PairLookup:
        return PairLookup(_side_by_side, [part(graph) for part in self.parts])


@dataclass(frozen=True)
class Ends(PairFeature):
    """The node features of a pair's first end, and those of its second."""

    first: NodeFeature
    second: NodeFeature

    @property
    def columns(self) -> list[str]:
        return names(["first"], self.first.columns) + names(["second"], self.second.columns)

    def compute(self, graph: VisibleGraph) -> PairLookup:
        return PairLookup(_both_ends, self.first(graph), self.second(graph))


def names(*words: Any) -> list[str]:
    """Return every combination of the words: ``names(["in", "out"], ["degree"])`` has two."""
    return ["_".join(map(str, combination)) for combination in product(*words)]


def pair_rows(first: Tensor, second: Tensor, pairs: Tensor) -> tuple[Tensor, Tensor]:
    """Return the rows of each pair's two nodes; unlike indexing, with repeatable gradients."""
    return first.index_select(0, pairs[0]), second.index_select(0, pairs[1])


def _both_ends(first: Tensor, second: Tensor, pairs: Tensor) -> Tensor:
    return torch.cat(pair_rows(first, second, pairs), dim=1)


def _side_by_side(lookups: list[PairLookup], pairs: Tensor) -> Tensor:
    return torch.cat([lookup(pairs) for lookup in lookups], dim=1)
