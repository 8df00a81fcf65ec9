"""A sample of the graph around some pairs, in the forms that the models compute with.

Every node draws from its incoming and from its outgoing edges, and receives messages only along
the edges that it drew itself. That makes its output the same in every batch.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torch_geometric_signed.graph import EDGE, LINKS, NODE, RATES, EdgeType
from torch_geometric_signed.ops import RatingMatrix, SignedAdjacency, SparseMatrix


class Draw(NamedTuple):
    """Edges that nodes drew: the drawing node, the other end, and the edge's own number."""

    owner: Tensor
    other: Tensor
    edge: Tensor


@dataclass(frozen=True)
class Sample:
    """Nodes and edges near some pairs. Its methods cut whole-graph inputs down to them.

    Args:
        nodes: By type, the whole graph's number of each node. All else counts within these.
        reached: By type, how many nodes lie within 0, 1, ... hops; the nearer come first.
        sizes: By type, the number of nodes in the whole graph.
        pairs: ``[2, P]``.
        incoming: By edge type, what the edges' targets drew.
        outgoing: What their sources drew.
        device: Where the methods put their results.
    """

    nodes: dict[str, Tensor]
    reached: dict[str, list[int]]
    sizes: dict[str, int]
    pairs: Tensor
    incoming: dict[EdgeType, Draw]
    outgoing: dict[EdgeType, Draw]
    device: torch.device

    def cut(self, name: str, value: Any) -> Any:
        """Return the sample's part of one of a model's inputs, according to its type."""
        if isinstance(value, SignedAdjacency):
            return self.adjacency(value) if NODE in self.nodes else self.links(value)
        if isinstance(value, list) and value and isinstance(value[0], SignedAdjacency):
            return [self.adjacency(adj, k, len(value)) for k, adj in enumerate(value)]
        if isinstance(value, RatingMatrix):
            return _SampledRatings(value, self)
        if isinstance(value, SparseMatrix):
            return self.matrix(value, EDGE if NODE in self.nodes else RATES)
        if not isinstance(value, Tensor) or value.dim() == 0:
            return value
        kinds = [kind for kind, size in self.sizes.items() if size == len(value)]
        kinds = [kind for kind in kinds if name.startswith(kind)] or kinds
        if len(kinds) != 1:
            raise ValueError(
                f"For mini-batches, the input {name!r} must have a row for each node of one type, "
                "and begin with that type's name if the numbers of nodes do not tell which"
            )
        return self.rows(value, kinds[0])

    def rows(self, x: Tensor, node_type: str = NODE) -> Tensor:
        """Return the sampled nodes' rows of a tensor that has one for each node."""
        return x.index_select(0, self.nodes[node_type].to(x.device)).to(self.device)

    def adjacency(self, whole: SignedAdjacency, layer: int = 0, layers: int = 0) -> SignedAdjacency:
        """Return the drawn edges; for one of several layers, only those that the pairs need."""
        reached = self.reached[NODE]
        size = reached[layers - layer if layer else -1], reached[layers - layer - 1]
        sides = []
        for draw, graph in ((self.incoming[EDGE], whole), (self.outgoing[EDGE], whole.flip())):
            end = int((draw.owner < size[1]).count_nonzero())  # The draws come hop by hop.
            sign = whole.edge_sign.index_select(0, draw.edge[:end])
            edges = SignedAdjacency(torch.stack([draw.other[:end], draw.owner[:end]]), sign, size)
            sides.append((edges, graph.degree().index_select(0, self.nodes[NODE][: size[1]])))
        return SampledAdjacency(*sides).to(self.device)

    def links(self, whole: SignedAdjacency) -> SignedAdjacency:
        """Return the links that their sources drew, for layers whose flow is target to source."""
        nothing = self.pairs.new_empty(0)
        owner, other, edge = self.outgoing.get(LINKS, (nothing, nothing, nothing))
        edges = (torch.stack([owner, other]), whole.edge_sign.index_select(0, edge))
        return SignedAdjacency(*edges, len(self.nodes["user"])).to(self.device)

    def matrix(self, whole: SparseMatrix, edge_type: EdgeType) -> "SampledMatrix":
        """Return the drawn entries of a matrix that has one for each edge, sources by targets."""
        kinds = (edge_type[0], edge_type[2])
        shape = (len(self.nodes[kinds[0]]), len(self.nodes[kinds[1]]))

        def side(draw: Draw, of: SparseMatrix, kind: str, shape: tuple[int, int]) -> _Side:
            owner, count = draw.owner.to(self.device), self.rows(of.row_counts(), kind)
            stands_for = (count / owner.bincount(minlength=shape[0])).index_select(0, owner)
            plain = SparseMatrix(owner, draw.other.to(self.device), shape, stands_for)
            value = None if of.value is None else of.value[draw.edge].to(self.device)
            return _Side(plain.scaled(value), plain, count)

        return SampledMatrix(
            side(self.outgoing[edge_type], whole, kinds[0], shape),
            side(self.incoming[edge_type], whole.t(), kinds[1], shape[::-1]),
        )


class SampledAdjacency(SignedAdjacency):
    """Sampled edges whose :meth:`degree` is that of the whole graph.

    Args:
        own: The edges, and the degrees of their targets.
        flipped: The same for :meth:`flip`, whose edges may have been drawn by their other ends.
    """

    def __init__(
        self, own: tuple[SignedAdjacency, Tensor], flipped: tuple[SignedAdjacency, Tensor]
    ) -> None:
        super().__init__(own[0])
        self._sides = own, flipped

    def degree(self) -> Tensor:
        return self._sides[0][1]

    def flip(self) -> SignedAdjacency:
        return SampledAdjacency(*self._sides[::-1])

    def both_ways(self) -> SignedAdjacency:
        both = super().both_ways(), self.degree() + self.flip().degree()
        return SampledAdjacency(both, both)

    def to(self, device: torch.device | str, non_blocking: bool = False) -> SignedAdjacency:
        moved = ((e.to(device, non_blocking), degree.to(device)) for e, degree in self._sides)
        return SampledAdjacency(*moved)


class _Side(NamedTuple):
    weighted: SparseMatrix
    plain: SparseMatrix
    whole_count: Tensor


class SampledMatrix:
    """Stands in for a :class:`SparseMatrix`: its products estimate those of the whole matrix."""

    def __init__(self, rows: _Side, cols: _Side) -> None:
        self._rows, self._cols = rows, cols

    def t(self) -> "SampledMatrix":
        return SampledMatrix(self._cols, self._rows)

    def with_value(self, value: None) -> "SampledMatrix":
        return SampledMatrix(*(s._replace(weighted=s.plain) for s in (self._rows, self._cols)))

    def row_counts(self) -> Tensor:
        return self._rows.whole_count

    def matmul(self, x: Tensor) -> Tensor:
        return self._rows.weighted.matmul(x)


class _SampledRatings(RatingMatrix):
    """Ratings whose means are over the drawn ones, and whose offsets are exact."""

    def __init__(self, whole: RatingMatrix, sample: Sample) -> None:
        rated: Any = sample.matrix(whole.rated, RATES)
        self._whole, self._sample = whole, sample
        self.rated, self.mean = rated, whole.mean.to(sample.device)
        self.user_count, self.item_count = rated.row_counts(), rated.t().row_counts()

    def rows(self, user: Tensor, item: Tensor) -> tuple[Tensor, Tensor]:
        return self._sample.rows(user, "user"), self._sample.rows(item, "item")

    def offsets(self, *shrinkages: Any, **options: Any) -> tuple[Tensor, Tensor]:
        moved: Any = [torch.as_tensor(s, device=self._whole.mean.device) for s in shrinkages]
        return self.rows(*self._whole.offsets(*moved, **options))
