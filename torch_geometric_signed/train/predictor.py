from collections.abc import Iterable, Iterator
from copy import deepcopy
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from torch_geometric_signed.graph import Graph, labelled_store
from torch_geometric_signed.nn.models.base import Inputs, PairModel
from torch_geometric_signed.train.deriver import Derived, Deriver
from torch_geometric_signed.train.settings import Batching


class Predictor:
    """A model together with a graph, which is summarised once and must not change afterwards.

    Args:
        model: The model.
        data: The graph, on the model's device; with ``batching`` it may stay on the CPU.
        batching: Score mini-batches on samples of the graph. A pair's output does not depend on
            the other pairs, as each node always draws the same edges.
    """

    def __init__(self, model: PairModel, data: Graph, batching: Batching | None = None) -> None:
        self.model, self.data, self.batching = model, data, batching
        self.deriver = Deriver(model, batching)

    @cached_property
    def _derived(self) -> Derived:
        return self.deriver(self.data)

    @property
    def summary(self) -> Inputs:
        return self._derived[0]

    def inputs(self, pairs: Tensor) -> Iterator[Inputs]:
        return self.deriver.blocks(self._derived, pairs)

    def beside_the_graph(self) -> Any:
        """Return the model, or a copy on the graph's device, for work on the whole graph."""
        device = labelled_store(self.data).edge_index.device
        is_there = next(self.model.parameters()).device == device
        return self.model if is_there else deepcopy(self.model).to(device)

    def __call__(self, pairs: Tensor) -> Tensor:
        """Return the model's output for ``[2, P]`` pairs, in bounded memory."""
        return outputs(self.model, self.inputs(pairs)).to(pairs.device)


@torch.no_grad()
def outputs(model: PairModel, blocks: Iterable[Inputs]) -> Tensor:
    model.eval()
    return torch.cat([model(**inputs) for inputs in blocks])
