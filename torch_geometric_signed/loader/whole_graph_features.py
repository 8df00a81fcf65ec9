from typing import Any

import torch
from torch import Tensor
from torch_geometric.transforms import BaseTransform

from torch_geometric_signed.graph import (
    EDGE,
    EdgeType,
    Graph,
    edge_stores,
    node_stores,
    signed_adjacency,
)
from torch_geometric_signed.loader.neighbor_sampler import SignedNeighborSampler
from torch_geometric_signed.loader.sample import SampledAdjacency
from torch_geometric_signed.nn import PairEncoding
from torch_geometric_signed.ops import SignedAdjacency


class WholeGraphFeatures(BaseTransform):
    """A loader's ``transform`` that adds what a sample would get wrong.

    All of it is counted in the whole graph, less the edges that the batch hides. Each sampled
    edge type of a batch gets:

    - ``in_degree`` and ``out_degree``: for each target and each source node, its positive,
      negative and neutral edges, or for a type without signs one count.
    - ``adj``, if it has signs: its edges as a :class:`~torch_geometric_signed.SignedAdjacency`
      that carries those degrees, so that layers compute polarities from them.
    - ``pair_features``, given a ``pair_encoding``: its output for the batch's target pairs.

    Args:
        data: The graph.
        sampler: The loader's sampler.
        pair_encoding: For a signed graph.
    """

    def __init__(
        self,
        data: Graph,
        sampler: SignedNeighborSampler,
        pair_encoding: PairEncoding | None = None,
    ) -> None:
        self.sampler, self.pair_encoding = sampler, pair_encoding
        if pair_encoding is not None:
            if sampler.is_hetero:
                raise ValueError("'pair_encoding' needs a signed graph, not a rating graph")
            self.adj = signed_adjacency(data)
            if pair_encoding.flow != "source_to_target":
                self.adj = self.adj.flip()
            self.adj.neighborhoods()  # Before workers start, so that they share it.

    def forward(self, batch: Graph) -> Graph:
        stores, nodes = edge_stores(batch), {k: s.n_id for k, s in node_stores(batch).items()}
        hidden = {}
        for edge_type, store in stores.items():
            if "input_id" in store and "batch_size" not in store:  # From a loader of links.
                ends = zip(edge_type[::2], store.edge_label_index, strict=True)
                pairs = torch.stack([nodes[kind][local] for kind, local in ends])
                hidden = self.sampler.hidden_edges(pairs, edge_type)
                if self.pair_encoding is not None:
                    store.pair_features = self._encode(self.pair_encoding, pairs, hidden.get(EDGE))
        for edge_type in self.sampler.limits:
            sources, targets = (nodes[kind] for kind in edge_type[::2])
            self._add(stores[edge_type], edge_type, sources, targets, hidden.get(edge_type))
        return batch

    def _add(
        self,
        store: Any,
        edge_type: EdgeType,
        sources: Tensor,
        targets: Tensor,
        hidden: Tensor | None,
    ) -> None:
        store.in_degree = self.sampler.lists[edge_type, "in"].degree(targets, hidden)
        store.out_degree = self.sampler.lists[edge_type, "out"].degree(sources, hidden)
        if "edge_sign" in store:
            adj = SignedAdjacency(store.edge_index, store.edge_sign, (len(sources), len(targets)))
            store.adj = SampledAdjacency((adj, store.in_degree), (adj.flip(), store.out_degree))

    def _encode(self, layer: PairEncoding, pairs: Tensor, hidden: Tensor | None) -> Tensor:
        adj, graph = self.adj, self.adj.neighborhoods()
        if hidden is not None:
            graph = graph.without(adj.source[hidden], adj.target[hidden])
        return graph.pair_counts(pairs, layer.budget).to(layer.like.dtype)
