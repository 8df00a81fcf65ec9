"""From a graph and some pairs to the arguments of a model's ``forward``."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_signed.graph import LINKS, EdgeType, Graph, edge_stores, uncompacted
from torch_geometric_signed.loader.neighbor_sampler import SignedNeighborSampler
from torch_geometric_signed.nn.models.base import Inputs, PairModel


class PairBatch(Data):
    """A model's inputs for some pairs, each under its own name, and the pairs' ``edge_label``."""

    @classmethod
    def of(cls, inputs: Inputs, edge_label: Tensor | None, of_graph: list[str]) -> "PairBatch":
        batch = cls(edge_label=edge_label, input_names=list(inputs), graph_level_names=of_graph)
        return batch.update(inputs)

    @property
    def inputs(self) -> Inputs:
        """The keyword arguments of the model's ``forward``."""
        return {name: self.get(name) for name in self.input_names}


class BatchBuilder:
    """Summarises a graph once, and builds a model's batches from it: whole or sampled.

    Every batch of :class:`SignedLinkLoader` with a ``model``, and of the estimators, comes from
    here. The graph must not hold the pairs that a model is trained on: see :class:`Folds`.

    Args:
        model: It is asked for its ``summarise``, ``prepare`` and ``num_hops``.
        data: The visible graph.
        edge_type: The type of the pairs.
        num_neighbors: The most edges of each sign and direction that a node draws; -1 for all, or
            ``None`` for the whole graph. A user draws only links that start from them.
        store: Calls a function and keeps its result, as ``train.memory_mapped`` does.
    """

    #: Whether the summary holds the model's embeddings, so that a batch costs what its pairs cost.
    is_frozen = False

    def __init__(
        self,
        model: PairModel,
        data: Graph,
        edge_type: EdgeType,
        num_neighbors: int | None = None,
        store: Callable[[Callable[[], Any]], Any] = lambda build: build(),
    ) -> None:
        self.model, self.edge_type = model, edge_type
        hops = model.num_hops

        def build() -> tuple[Inputs, SignedNeighborSampler | None]:
            if num_neighbors is None or hops is None:
                return model.summarise(uncompacted(data)), None
            by_type = hops if isinstance(hops, dict) else dict.fromkeys(edge_stores(data), hops)
            limits = {t: [num_neighbors] * by_type[t] for t in edge_stores(data) if t in by_type}
            return model.summarise(data), SignedNeighborSampler(
                data, limits, direction={LINKS: "out"}, hide_targets=False
            )

        self.summary, self.sampler = store(build)

    def __call__(self, pairs: Tensor, edge_label: Tensor | None = None, seed: int = 0) -> PairBatch:
        return self.sample(self.prepare(pairs, edge_label), seed)

    def inputs(self, pairs: Tensor) -> Inputs:
        """Return only the model's arguments: a batch takes longer to build than a few pairs do."""
        return self(pairs).inputs if self.sampler else self.model.prepare(self.summary, pairs)

    @torch.no_grad()
    def frozen(self) -> "BatchBuilder":
        """Return a builder on the whole graph that holds until the model's parameters change."""
        out = copy(self)
        out.summary = self.model.eval().freeze(self.summary)
        out.is_frozen = out.summary is not self.summary
        return out

    def prepare(self, pairs: Tensor, edge_label: Tensor | None = None) -> PairBatch:
        """Return the batch of ``[2, P]`` pairs on the whole graph."""
        inputs = self.model.prepare(self.summary, pairs)
        of_graph = [name for name, value in inputs.items() if value is self.summary.get(name)]
        return PairBatch.of(inputs, edge_label, of_graph).update({"edge_label_index": pairs})

    def sample(self, batch: PairBatch, seed: int) -> PairBatch:
        """Cut a prepared batch down to a sample around its pairs, on the model's device."""
        if self.sampler is None:
            return batch
        device = next(self.model.parameters()).device
        sample = self.sampler.sample(batch.edge_label_index, self.edge_type, seed)
        sample, inputs = replace(sample, device=device), batch.inputs
        for name in batch.graph_level_names:
            inputs[name] = sample.cut(name, inputs[name])
        inputs["pairs"] = sample.pairs
        inputs = {k: v.to(device) if isinstance(v, Tensor) else v for k, v in inputs.items()}
        out = PairBatch.of(inputs, batch.get("edge_label"), batch.graph_level_names)
        return out.update({"edge_label_index": inputs["pairs"]})
