from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch_geometric.sampler import (
    BaseSampler,
    EdgeSamplerInput,
    HeteroSamplerOutput,
    NodeSamplerInput,
    SamplerOutput,
)

from torch_geometric_signed._checks import check_choice
from torch_geometric_signed.graph import (
    EDGE,
    NODE,
    EdgeType,
    Graph,
    edge_stores,
    labelled_type,
    node_stores,
    reverse_types,
    seems_undirected,
)
from torch_geometric_signed.loader.edge_finder import EdgeFinder
from torch_geometric_signed.loader.edge_lists import EdgeLists
from torch_geometric_signed.loader.sample import Draw, Sample
from torch_geometric_signed.loader.walk import Walk
from torch_geometric_signed.ops.adjacency import relation_of
from torch_geometric_signed.ops.edges import (
    check_edge_index,
    check_per_edge,
    check_range,
    checked_signs,
)
from torch_geometric_signed.ops.sorting import sort_with_order

NumNeighbors = Sequence[int] | Mapping[EdgeType, Sequence[int]]
_IN, _OUT = "in", "out"
_DIRECTIONS = {"both": (_IN, _OUT), _IN: (_IN,), _OUT: (_OUT,)}


class SignedNeighborSampler(BaseSampler):
    """A neighbour sampler for PyG's ``LinkLoader`` and ``NodeLoader`` that knows about signs.

    A node draws up to ``num_neighbors[hop]`` edges of *each* sign and direction, so that rare
    negative edges survive. The edges between a batch's target pairs are never drawn, and do not
    count as having been drawn either. It needs no compiled extension, and runs on the graph's
    device. Edges keep their direction.

    Args:
        data: A signed graph or a rating graph. Edge types without an ``edge_sign`` have one
            kind of edge.
        num_neighbors: One limit for each hop, or -1 for none. For a ``HeteroData`` it may be a
            dictionary by edge type; types that it leaves out are not sampled.
        direction: Whether a node draws its ``"in"`` edges, its ``"out"`` edges, or ``"both"``;
            or such a dictionary.
        undirected: Whether a target's mirror is hidden with it. By default, whether nearly every
            edge has a mirror of its sign. Targets are always hidden in a reverse relation.
        hide_targets: ``False`` saves time and memory if no target is an edge of ``data``.

    Example:
        >>> from torch_geometric.loader import NodeLoader
        >>> from torch_geometric_signed.datasets import generate_signed_network
        >>> data = generate_signed_network(100, 1000)
        >>> sampler = SignedNeighborSampler(data, [5, 5])
        >>> next(iter(NodeLoader(data, sampler, batch_size=8))).n_id[:8]
        tensor([0, 1, 2, 3, 4, 5, 6, 7])
    """

    def __init__(
        self,
        data: Graph,
        num_neighbors: NumNeighbors,
        *,
        direction: str | Mapping[EdgeType, str] = "both",
        undirected: bool | None = None,
        hide_targets: bool = True,
    ) -> None:
        stores = edge_stores(data)
        self.is_hetero = EDGE not in stores
        self.sizes = {kind: store.num_nodes for kind, store in node_stores(data).items()}
        self.limits = _checked_limits(num_neighbors, list(stores))
        self.labelled_types = [labelled_type(data), *reverse_types(data)]
        self.directions = {}
        for edge_type in self.limits:
            name = direction.get(edge_type, "both") if isinstance(direction, Mapping) else direction
            check_choice("direction", name, _DIRECTIONS)
            self.directions[edge_type] = _DIRECTIONS[name]
        self.lists: dict[tuple[EdgeType, str], EdgeLists] = {}
        self.finders: dict[EdgeType, EdgeFinder] = {}
        for edge_type in self.limits:
            store, size = stores[edge_type], (self.sizes[edge_type[0]], self.sizes[edge_type[2]])
            edge_index, relation = _checked_edges(store, size, needs_signs=not self.is_hetero)
            source, target = edge_index
            for side, ends, shape in (
                (_IN, (target, source), size[::-1]),
                (_OUT, (source, target), size),
            ):
                if self.limits[edge_type] or hide_targets:
                    self.lists[edge_type, side] = EdgeLists(*ends, relation, shape, hide_targets)
            if hide_targets:
                mirrors = edge_type[0] == edge_type[2] and undirected
                if mirrors is None:
                    mirrors = relation is not None and seems_undirected(store)
                self.finders[edge_type] = EdgeFinder(edge_index, size, mirrors)

    def sample(self, pairs: Tensor, edge_type: EdgeType, seed: int) -> Sample:
        """Return the surroundings of ``[2, P]`` pairs. The seed fixes what each node draws."""
        kinds = (edge_type[0], edge_type[2])
        for end, kind in zip(pairs, kinds, strict=True):
            check_range(end, self.sizes[kind], "edge_label_index")
        walk = Walk(self.sizes, pairs.device)
        local = [walk.number(kind, end) for kind, end in zip(kinds, pairs, strict=True)]
        return self._spread(walk, torch.stack(local), self.hidden_edges(pairs, edge_type), seed)

    def hidden_edges(self, pairs: Tensor, edge_type: EdgeType) -> dict[EdgeType, Tensor]:
        """Return, by type, the numbers of the edges that a batch with these targets cannot see."""
        targets = {edge_type: pairs}
        if edge_type in (labelled := self.labelled_types):
            targets = {t: pairs if t[0] == edge_type[0] else pairs.flip(0) for t in labelled}
        return {t: self.finders[t](own) for t, own in targets.items() if t in self.finders}

    def _spread(
        self, walk: Walk, pairs: Tensor, hidden: dict[EdgeType, Tensor], seed: int
    ) -> Sample:
        nothing = Draw(*[pairs.new_empty(0)] * 3)
        draws = {(t, side): [nothing] for t in self.limits for side in (_IN, _OUT)}
        for hop in range(max(map(len, self.limits.values()), default=0)):
            frontier = walk.advance()
            for (edge_type, side), lists in self.lists.items():
                limit = [*self.limits[edge_type][hop:], 0][0]
                own, other = edge_type[::-2] if side == _IN else edge_type[::2]
                first, nodes = frontier[own]
                if limit and side in self.directions[edge_type] and len(nodes):
                    # Both ends of a hidden edge are in the first frontier.
                    draw = lists.draw(nodes, limit, seed, None if hop else hidden.get(edge_type))
                    ends = (draw.owner.add_(first), walk.number(other, draw.other))
                    draws[edge_type, side].append(Draw(*ends, draw.edge))
        incoming, outgoing = (
            {t: Draw(*map(torch.cat, zip(*draws[t, side], strict=True))) for t in self.limits}
            for side in (_IN, _OUT)
        )
        walk.advance()
        return Sample(
            walk.nodes(), walk.counts, self.sizes, pairs, incoming, outgoing, pairs.device
        )

    def sample_from_edges(self, index: EdgeSamplerInput, neg_sampling: Any = None) -> Any:
        if neg_sampling is not None or index.time is not None:
            raise ValueError("Signed sampling takes neither 'neg_sampling' nor 'edge_label_time'")
        pairs = torch.stack([index.row, index.col]).to(self._device(), torch.long)
        sample = self.sample(pairs, index.input_type or EDGE, _random_seed())
        return self._output(sample, (index.input_id, sample.pairs, index.label, None))

    def sample_from_nodes(self, index: NodeSamplerInput, **kwargs: Any) -> Any:
        if index.time is not None:
            raise ValueError("Signed sampling takes no 'input_time'")
        kind, nodes = index.input_type or NODE, index.node.to(self._device(), torch.long)
        check_range(nodes, self.sizes[kind], "input_nodes")
        walk = Walk(self.sizes, nodes.device)
        walk.add(kind, nodes)
        sample = self._spread(walk, nodes.new_empty(2, 0), {}, _random_seed())
        return self._output(sample, (index.input_id, None))

    def _device(self) -> torch.device:
        return next(iter(self.lists.values())).ptr.device

    def _output(self, sample: Sample, metadata: tuple[Any, ...]) -> Any:
        row, col, edge = {}, {}, {}
        for key in self.limits:
            row[key], col[key], edge[key] = _union(sample.incoming[key], sample.outgoing[key])
        if self.is_hetero:
            return HeteroSamplerOutput(sample.nodes, row, col, edge, metadata=metadata)
        return SamplerOutput(
            sample.nodes[NODE], row[EDGE], col[EDGE], edge[EDGE], metadata=metadata
        )


def _union(incoming: Draw, outgoing: Draw) -> tuple[Tensor, Tensor, Tensor]:
    """Return the sources, targets and numbers of the edges that either end drew."""
    sides = zip((incoming.other, incoming.owner, incoming.edge), outgoing, strict=True)
    source, target, edge = (torch.cat(parts) for parts in sides)
    if not (len(incoming.edge) and len(outgoing.edge)):
        return source, target, edge
    ordered, order = sort_with_order(edge.int() if int(edge.max()) < 2**31 else edge)
    order = order[ordered.diff(prepend=ordered[:1] - 1) != 0]
    return source.index_select(0, order), target.index_select(0, order), edge.index_select(0, order)


def _random_seed() -> int:
    """Draw from torch's global generator, which a data loader seeds anew in each worker."""
    return int(torch.randint(2**62, (), device="cpu"))


def _checked_limits(limits: NumNeighbors, types: list[EdgeType]) -> dict[EdgeType, list[int]]:
    by_type = limits if isinstance(limits, Mapping) else dict.fromkeys(types, limits)
    for edge_type, hops in by_type.items():
        if edge_type not in types:
            raise ValueError(f"Unknown edge type {edge_type!r}; the graph has {types}")
        if not isinstance(hops, Sequence) or any(k != int(k) or k < -1 for k in hops):
            raise ValueError(f"'num_neighbors' must list whole numbers from -1 up, got {hops!r}")
    if not by_type:
        raise ValueError("'num_neighbors' names no edge type")
    return {edge_type: [int(k) for k in hops] for edge_type, hops in by_type.items()}


def _checked_edges(
    store: Any, size: tuple[int, int], needs_signs: bool
) -> tuple[Tensor, Tensor | None]:
    edge_index = store.edge_index
    check_edge_index(edge_index)
    for end, count in zip(edge_index, size, strict=True):
        check_range(end, count, "edge_index")
    if "edge_sign" not in store:
        if needs_signs:
            raise ValueError("'edge_sign' is missing: give one of +1, -1 or 0 for each edge")
        return edge_index, None
    check_per_edge("edge_sign", store.edge_sign, edge_index.size(1))
    return edge_index, relation_of(checked_signs(store.edge_sign))
