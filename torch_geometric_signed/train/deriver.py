import os
from collections.abc import Iterator
from dataclasses import dataclass, replace

from torch import Tensor
from torch_geometric.data import HeteroData

from torch_geometric_signed.graph import RATES, Graph, widened
from torch_geometric_signed.loader import SignedNeighborSampler
from torch_geometric_signed.nn.models.base import Inputs, PairModel
from torch_geometric_signed.ops.sample import EDGE
from torch_geometric_signed.train.distributed import ALONE, Ranks
from torch_geometric_signed.train.mapping import memory_mapped
from torch_geometric_signed.train.settings import Batching

# Pairs scored at one time on the whole graph.
_BLOCK = 1 << 17

Derived = tuple[Inputs, SignedNeighborSampler | None]


@dataclass(frozen=True)
class Deriver:
    """How a model's inputs are derived from graphs: whole or sampled, private or shared."""

    model: PairModel
    batching: Batching | None = None
    map_folder: str | os.PathLike[str] | None = None
    ranks: Ranks = ALONE

    def __call__(self, data: Graph) -> Derived:
        """Return the graph's summary, and its sampler if the model runs on samples."""
        if self.map_folder is None:
            return self._derive(data)
        return memory_mapped(lambda: self._derive(data), self.map_folder, self.ranks)

    def _derive(self, data: Graph) -> Derived:
        reach = self.model.reach()
        if self.batching is None or reach is None:
            return self.model.summarise(widened(data)), None
        summary = self.model.summarise(data)
        present = data.edge_types if isinstance(data, HeteroData) else [EDGE]
        hops = {t: [self.batching.num_neighbors] * reach[t].hops for t in present if t in reach}
        direction = {edge_type: reach[edge_type].direction for edge_type in hops}
        return summary, SignedNeighborSampler(data, hops, direction=direction, hide_targets=False)

    def blocks(self, derived: Derived, pairs: Tensor) -> Iterator[Inputs]:
        """Yield the inputs with which to predict ``[2, P]`` pairs, a block at a time."""
        summary, sampler = derived
        for block in pairs.split(_BLOCK if self.batching is None else self.batching.size, dim=1):
            yield self.restrict(self.model.prepare(summary, block), block, sampler)

    def restrict(
        self, inputs: Inputs, pairs: Tensor, sampler: SignedNeighborSampler | None, seed: int = 0
    ) -> Inputs:
        """Cut prepared inputs down to a sample around the pairs, on the model's device."""
        if sampler is None:
            return inputs
        device = next(self.model.parameters()).device
        sample = sampler.sample(pairs, RATES if sampler.is_hetero else EDGE, seed)
        inputs = self.model.restrict(inputs, replace(sample, device=device))
        return {k: v.to(device) if isinstance(v, Tensor) else v for k, v in inputs.items()}
