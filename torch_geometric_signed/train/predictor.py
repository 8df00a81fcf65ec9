from collections.abc import Iterable, Iterator
from copy import deepcopy
from functools import cached_property
from itertools import chain
from typing import Any

import torch
from torch import Tensor

from torch_geometric_signed.graph import Graph, pair_keys
from torch_geometric_signed.loader import BatchBuilder
from torch_geometric_signed.nn.models.base import Inputs, PairModel
from torch_geometric_signed.tasks import Task, default_task
from torch_geometric_signed.train.settings import Batching

# Pairs scored at one time on the whole graph, and once its embeddings are kept.
_BLOCK, _FROZEN_BLOCK = 1 << 17, 1 << 15


class Predictor:
    """A model together with a graph, which is summarised once and must not change afterwards.

    Args:
        model: The model.
        data: The graph, on the model's device; with ``batching`` it may stay on the CPU.
        batching: Score mini-batches on samples of the graph. A pair's output does not depend on
            the other pairs, as each node always draws the same edges.
        task: Says what type the pairs are of; by default signed edges, or ratings.
        frozen: Keep the embeddings between calls, for as long as no parameter changes.
    """

    def __init__(
        self,
        model: PairModel,
        data: Graph,
        batching: Batching | None = None,
        task: Task | None = None,
        frozen: bool = False,
    ) -> None:
        self.model, self.data, self.batching = model, data, batching
        self.task, self.frozen = task or default_task(data), frozen
        self._kept: tuple[list[tuple[int, int]], BatchBuilder] | None = None

    @cached_property
    def _plain_builder(self) -> BatchBuilder:
        num_neighbors = None if self.batching is None else self.batching.num_neighbors
        return BatchBuilder(self.model, self.data, self.task.edge_type, num_neighbors)

    @property
    def _builder(self) -> BatchBuilder:
        if not self.frozen or self.batching is not None:
            return self._plain_builder
        # Each edit in place raises a tensor's version.
        state = [(id(p), 0 if p.is_inference() else p._version) for p in self.model.parameters()]
        if self._kept is None or self._kept[0] != state:
            self._kept = state, self._plain_builder.frozen()
        return self._kept[1]

    @property
    def summary(self) -> Inputs:
        return self._builder.summary

    @property
    def graph_device(self) -> torch.device:
        return self.task.edges(self.data).edge_index.device

    def inputs(self, pairs: Tensor) -> Iterator[Inputs]:
        return input_blocks(self._builder, pairs, self.batching)

    def model_on_graph_device(self) -> Any:
        """Return the model, or a copy on the graph's device, for work on the whole graph."""
        is_there = next(self.model.parameters()).device == self.graph_device
        return self.model if is_there else deepcopy(self.model).to(self.graph_device)

    def __call__(self, pairs: Tensor) -> Tensor:
        """Return the model's output for ``[2, P]`` pairs, in bounded memory."""
        if pairs.size(1) <= _FROZEN_BLOCK or not (pairs.is_cpu and self._builder.is_frozen):
            return outputs(self.model, self.inputs(pairs)).to(pairs.device)
        # In order and in small blocks, the rows that they read stay in the cache.
        order = pair_keys(pairs).argsort()
        blocks = map(self.inputs, pairs[:, order].split(_FROZEN_BLOCK, dim=1))
        out = outputs(self.model, chain.from_iterable(blocks)).to(pairs.device)
        return torch.empty_like(out).index_copy_(0, order, out)


def input_blocks(
    builder: BatchBuilder, pairs: Tensor, batching: Batching | None
) -> Iterator[Inputs]:
    return map(builder.inputs, pairs.split(_BLOCK if batching is None else batching.size, dim=1))


@torch.no_grad()
def outputs(model: PairModel, blocks: Iterable[Inputs]) -> Tensor:
    if any(module.training for module in model.modules()):  # Asking is quicker than setting.
        model.eval()
    return torch.cat([model(**inputs) for inputs in blocks])
