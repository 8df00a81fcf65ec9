from collections.abc import Iterable, Iterator
from functools import cached_property

import torch
from torch import Tensor

from torch_geometric_signed.graph import Graph
from torch_geometric_signed.nn.models.base import Inputs, PairModel

# Pairs scored at one time.
_BLOCK = 1 << 17


class Predictor:
    """A model together with a graph, which is summarised once and must not change afterwards."""

    def __init__(self, model: PairModel, data: Graph) -> None:
        self.model, self.data = model, data

    @cached_property
    def summary(self) -> Inputs:
        return self.model.summarise(self.data)

    def inputs(self, pairs: Tensor) -> Iterator[Inputs]:
        return (self.model.prepare(self.summary, block) for block in pairs.split(_BLOCK, dim=1))

    def __call__(self, pairs: Tensor) -> Tensor:
        """Return the model's output for ``[2, P]`` pairs, in bounded memory."""
        return outputs(self.model, self.inputs(pairs))


@torch.no_grad()
def outputs(model: PairModel, blocks: Iterable[Inputs]) -> Tensor:
    model.eval()
    return torch.cat([model(**inputs) for inputs in blocks])
