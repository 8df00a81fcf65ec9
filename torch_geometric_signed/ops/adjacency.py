from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor

from torch_geometric_signed._optional import SparseTensor
from torch_geometric_signed.ops.cache import cached
from torch_geometric_signed.ops.edges import (
    NumNodes,
    Shape,
    as_shape,
    check_edge_index,
    check_per_edge,
    check_values_are_signs,
    checked_edges,
    checked_signs,
    unpack,
)
from torch_geometric_signed.ops.matrix import SparseMatrix
from torch_geometric_signed.ops.paths import Neighborhoods

_NEUTRAL = 2


def relation_of(edge_sign: Tensor, num_relations: int = 3) -> Tensor:
    """Number each edge's relation: 0 for positive, 1 for negative and 2 for neutral.

    With two relations neutral edges get 0, and a matrix gives them no weight.
    """
    relation = (edge_sign < 0).to(torch.int8)
    if num_relations > _NEUTRAL:
        relation = relation + (edge_sign == 0).to(torch.int8) * _NEUTRAL
    return relation


class SignedAdjacency:
    """A signed graph that is checked and sorted once, for every layer that it is passed to.

    It copies its input, so later edits to those tensors do not reach it. Edges keep their order:
    an ``edge_weight`` for the tensors also fits the adjacency.

    Args:
        edge_index: Edges as a ``[2, num_edges]`` tensor or ``EdgeIndex``, or the transposed
            adjacency matrix as a ``torch.sparse`` COO or CSR tensor or a ``SparseTensor``; or
            another adjacency, whose tensors are then shared.
        edge_sign: One number per edge, of which only the sign counts; 0 is neutral. A sparse
            matrix's values are the default, unless they are floats and none is negative.
        num_nodes: The number of nodes, or the numbers of source and target nodes of a bipartite
            graph. By default, the size of a sparse matrix or the largest index plus one.

    Example:
        >>> adj = SignedAdjacency(torch.tensor([[0, 1, 2], [2, 2, 0]]), torch.tensor([1, -1, 1]))
        >>> adj.degree()  # Incoming positive, negative and neutral edges.
        tensor([[1, 0, 0],
                [0, 0, 0],
                [1, 1, 0]])
    """

    source: Tensor
    target: Tensor
    edge_sign: Tensor
    _cache: dict[Any, Any]
    _flipped_cache: dict[Any, Any]

    def __init__(
        self,
        edge_index: "Edges",
        edge_sign: Tensor | None = None,
        num_nodes: NumNodes = None,
    ) -> None:
        if isinstance(edge_index, SignedAdjacency):
            merge_shapes(edge_index.size, as_shape(num_nodes))
            self._share(edge_index)
            if edge_sign is not None:
                self.edge_sign = checked_signs(_given_signs(edge_sign, self.num_edges))
                self._cache, self._flipped_cache = {}, {}
            return
        edge_index, values, own_shape = unpack(edge_index)
        check_edge_index(edge_index)
        num_sources, num_targets = merge_shapes(own_shape, as_shape(num_nodes))
        if num_sources is None or num_targets is None:
            seen = int(edge_index.max()) + 1 if edge_index.numel() > 0 else 0
            num_sources = seen if num_sources is None else num_sources
            num_targets = seen if num_targets is None else num_targets
        self.size: tuple[int, int] = (num_sources, num_targets)
        if edge_sign is None and values is not None:
            check_values_are_signs(values)
        edge_sign = _given_signs(values if edge_sign is None else edge_sign, edge_index.size(1))
        edges = checked_edges(edge_index, edge_sign, num_sources, num_targets)
        self.source, self.target, self.edge_sign = edges
        self._cache, self._flipped_cache = {}, {}

    def _share(self, other: "SignedAdjacency") -> None:
        """Stand in for ``copy.copy``, which ``torch.compile`` cannot trace in every release."""
        self.size, self.source, self.target = other.size, other.source, other.target
        self.edge_sign = other.edge_sign
        self._cache, self._flipped_cache = other._cache, other._flipped_cache

    @property
    def num_edges(self) -> int:
        return self.source.size(0)

    @property
    def edge_index(self) -> Tensor:
        return torch.stack([self.source, self.target])

    def with_sign(self, edge_sign: Tensor) -> "SignedAdjacency":
        """Return the same edges with other signs."""
        return SignedAdjacency(self, edge_sign)

    def flip(self) -> "SignedAdjacency":
        """Return the graph with every edge reversed, which shares all sorting with this one."""
        out = SignedAdjacency(self)
        out.source, out.target, out.size = self.target, self.source, (self.size[1], self.size[0])
        out._cache, out._flipped_cache = self._flipped_cache, self._cache
        return out

    def both_ways(self) -> "SignedAdjacency":
        """Return the graph that has every edge, followed by every edge reversed."""

        def build() -> "SignedAdjacency":
            flipped = self.flip()
            edge_index = torch.cat([self.edge_index, flipped.edge_index], dim=1)
            edge_sign = torch.cat([self.edge_sign, flipped.edge_sign])
            return SignedAdjacency(edge_index, edge_sign, self.size)

        return cached(self._cache, "both ways", build)

    def to(self, device: torch.device | str, non_blocking: bool = False) -> "SignedAdjacency":
        """Return the graph on another device."""
        out = SignedAdjacency(self)
        out.source, out.target, out.edge_sign = (
            tensor.to(device, non_blocking=non_blocking)
            for tensor in (self.source, self.target, self.edge_sign)
        )
        out._cache, out._flipped_cache = {}, {}
        return self if out.source is self.source else out

    def relation(self, num_relations: int = 3) -> Tensor:
        """Return each edge's relation: 0 for positive, 1 for negative and 2 for neutral."""
        return relation_of(self.edge_sign, num_relations)

    def degree(self) -> Tensor:
        """Return each node's number of incoming edges by relation, as ``[num_nodes, 3]``."""
        return self.edge_counts()

    def edge_counts(self) -> Tensor:
        """Count the edges that a mean divides by; a subclass's :meth:`degree` may know of more."""

        def count() -> Tensor:
            slot = (self.target * 3).add_(self.relation())
            total = slot.new_zeros(self.size[1] * 3)
            return total.scatter_add_(0, slot, slot.new_ones(1).expand_as(slot)).view(-1, 3)

        return cached(self._cache, "degree", count)

    def derived[T](self, key: Hashable, build: Callable[[], T]) -> T:
        """Return something that depends on this graph and ``key`` alone, building it once."""
        return cached(self._cache, key, build)

    def neighborhoods(self) -> Neighborhoods:
        """Return each node's distinct neighbours in either direction, ready to be intersected."""
        edges = (self.source, self.target, self.edge_sign, self.size[0])
        return cached(self._cache, "neighborhoods", lambda: Neighborhoods(*edges))

    def pattern(self) -> SparseMatrix:
        """Return the ``[num_targets, num_sources]`` matrix with a one for each edge."""
        return self.matrix(3, split_source=False, split_target=False)

    def matrix(
        self,
        num_relations: int,
        *,
        split_source: bool,
        split_target: bool,
        mean_dtype: torch.dtype | None = None,
    ) -> SparseMatrix:
        """Return the matrix that sums over incoming edges, with one entry for each edge.

        Args:
            num_relations: 2 for positive and negative edges, or 3 to add the neutral ones.
            split_source: Whether each node has one column per relation, and not just one.
            split_target: The same for rows.
            mean_dtype: If given, entries of this type average each relation's edges.
        """

        def pattern() -> SparseMatrix:
            transposed = self._flipped_cache.get((num_relations, split_target, split_source))
            if transposed is not None:
                return transposed.t()
            relation, (num_cols, num_rows) = self.relation(num_relations), self.size
            row, col = self.target, self.source
            if split_target:
                row, num_rows = relation.add(row, alpha=num_relations), num_rows * num_relations
            if split_source:
                col, num_cols = relation.add(col, alpha=num_relations), num_cols * num_relations
            counted = self.edge_sign.abs().float() if num_relations == 2 else None
            return SparseMatrix(row, col, (num_rows, num_cols), counted)

        def share() -> Tensor:
            inverse = self.edge_counts().flatten().to(mean_dtype).reciprocal()
            return inverse.index_select(0, self.relation().add(self.target, alpha=3))

        key = (num_relations, split_source, split_target)
        total = cached(self._cache, key, pattern)
        if mean_dtype is None:
            return total
        return cached(self._cache, (*key, mean_dtype), lambda: total.scaled(share()))

    def adjoint(self, num_relations: int, mean_dtype: torch.dtype | None) -> SparseMatrix:
        """Return the entries of :meth:`matrix` on the flipped graph, with rows per relation."""

        def build() -> SparseMatrix:
            split = {"split_source": False, "split_target": True}
            value = self.matrix(num_relations, **split, mean_dtype=mean_dtype).value
            flipped = SignedAdjacency.flip(self).matrix(num_relations, **split, mean_dtype=None)
            return flipped.with_value(value)

        return cached(self._cache, ("adjoint", num_relations, mean_dtype), build)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(size={self.size}, num_edges={self.num_edges})"


def _given_signs(edge_sign: Tensor | None, num_edges: int) -> Tensor:
    if edge_sign is None:
        raise ValueError("'edge_sign' is missing: give one of +1, -1 or 0 for each edge")
    check_per_edge("edge_sign", edge_sign, num_edges)
    return edge_sign.detach()


type Edges = Tensor | SparseTensor | SignedAdjacency


def as_adjacency(edges: Edges, edge_sign: Tensor | None, size: NumNodes) -> SignedAdjacency:
    """Return any graph form as a :class:`SignedAdjacency`; ``edge_sign`` replaces its own signs."""
    if isinstance(edges, SignedAdjacency) and edge_sign is None:
        merge_shapes(edges.size, as_shape(size))
        return edges
    return SignedAdjacency(edges, edge_sign, size)


def merge_shapes(first: Shape, second: Shape) -> Shape:
    """Combine two partly known node counts, which must agree."""
    for a, b in zip(first, second, strict=True):
        if a is not None and b is not None and a != b:
            raise ValueError(f"The graph has {first} nodes, but the other inputs have {second}")
    return (
        second[0] if first[0] is None else first[0],
        second[1] if first[1] is None else first[1],
    )
