"""A sample of the graph around some pairs, in the forms that the models compute with.

Every node draws from its incoming and from its outgoing edges, and then hears only what it drew
itself. Its output is so the same in whichever batch it finds itself.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torch_geometric_signed.ops.adjacency import SignedAdjacency
from torch_geometric_signed.ops.matrix import SparseMatrix
from torch_geometric_signed.ops.ratings import RatingMatrix

EdgeType = tuple[str, str, str]
#: The node type and the edge type that stand for those of a graph that has only one of each.
NODE = "node"
EDGE: EdgeType = (NODE, "to", NODE)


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
        pairs: ``[2, P]``.
        incoming: By edge type, what the edges' targets drew.
        outgoing: What their sources drew.
        device: Where the methods put their results.
    """

    nodes: dict[str, Tensor]
    reached: dict[str, list[int]]
    pairs: Tensor
    incoming: dict[EdgeType, Draw]
    outgoing: dict[EdgeType, Draw]
    device: torch.device

    def rows(self, x: Tensor, node_type: str = NODE) -> Tensor:
        """Return the sampled nodes' rows of a tensor that has one for each node."""
        return x.index_select(0, self.nodes[node_type].to(x.device)).to(self.device)

    def adjacency(self, whole: SignedAdjacency) -> SignedAdjacency:
        """Return the drawn edges, with the signs and the degrees that they have in ``whole``."""
        incoming, outgoing = (
            _Edges(
                torch.stack([draw.other, draw.owner]).to(self.device),
                whole.edge_sign.index_select(0, draw.edge).to(self.device),
                self.rows(side.degree()).int(),
            )
            for draw, side in ((self.incoming[EDGE], whole), (self.outgoing[EDGE], whole.flip()))
        )
        return _SampledAdjacency(incoming, outgoing, self.reached[NODE])

    def outgoing_edges(self, whole: SignedAdjacency, edge_type: EdgeType) -> SignedAdjacency:
        """Return the edges that their sources drew, for layers whose flow is target to source."""
        nothing = self.pairs.new_empty(0)
        owner, other, edge = self.outgoing.get(edge_type, (nothing, nothing, nothing))
        edges = (torch.stack([owner, other]), whole.edge_sign.index_select(0, edge))
        return SignedAdjacency(*edges, len(self.nodes[edge_type[0]])).to(self.device)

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

    def ratings(self, whole: RatingMatrix, edge_type: EdgeType) -> RatingMatrix:
        """Return ratings whose means are over the drawn ones, and whose offsets are exact."""
        return _SampledRatings(whole, self, edge_type)


class _Edges(NamedTuple):
    ends: Tensor
    sign: Tensor
    whole_degree: Tensor

    def into(self, num_receivers: int) -> "_Edges":
        """Cut off the edges of later hops."""
        end = int((self.ends[1] < num_receivers).count_nonzero())
        return _Edges(self.ends[:, :end], self.sign[:end], self.whole_degree[:num_receivers])


class _SampledAdjacency(SignedAdjacency):
    """Edges into the nodes that drew them. Flipped, it has the outgoing edges that they drew."""

    is_sample = True

    def __init__(self, own: _Edges, flipped: _Edges, reached: list[int]) -> None:
        # The tensors are ours and in range, so they are neither checked nor copied.
        self.size, (self.source, self.target) = (reached[-1], len(own.whole_degree)), own.ends
        self._set_sign(own.sign)
        self._sides, self._reached = (own, flipped), reached

    def whole_degree(self) -> Tensor:
        return self._sides[0].whole_degree

    def flip(self) -> SignedAdjacency:
        return _SampledAdjacency(*self._sides[::-1], self._reached)

    def layers(self, count: int) -> list[SignedAdjacency]:
        """Each layer leaves out the nodes that are too far away for the rest to reach."""
        hops = [self._reached[: hop + 1] for hop in range(count, 0, -1)]
        for first in hops[:1]:
            first[-1] = self.size[0]
        return [_SampledAdjacency(*self._into(reached[-2]), reached) for reached in hops]

    def _into(self, num_receivers: int) -> tuple[_Edges, _Edges]:
        return self._sides[0].into(num_receivers), self._sides[1].into(num_receivers)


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
    def __init__(self, whole: RatingMatrix, sample: Sample, edge_type: EdgeType) -> None:
        rated: Any = sample.matrix(whole.rated, edge_type)
        self._whole, self._sample, self._kinds = whole, sample, edge_type[::2]
        self.rated, self.mean = rated, whole.mean.to(sample.device)
        self.user_count, self.item_count = rated.row_counts(), rated.t().row_counts()

    def rows(self, user: Tensor, item: Tensor) -> tuple[Tensor, Tensor]:
        return self._sample.rows(user, self._kinds[0]), self._sample.rows(item, self._kinds[1])

    def offsets(self, *shrinkages: Any, **options: Any) -> tuple[Tensor, Tensor]:
        moved: Any = [torch.as_tensor(s, device=self._whole.mean.device) for s in shrinkages]
        return self.rows(*self._whole.offsets(*moved, **options))
