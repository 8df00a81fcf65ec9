"""Setting validation edges aside, and scoring them during training."""

import math
from copy import copy

import torch
from torch import Tensor

from torch_geometric_signed.graph import Graph, edge_groups
from torch_geometric_signed.loader import BatchBuilder, Episode
from torch_geometric_signed.tasks import Task
from torch_geometric_signed.train.distributed import Ranks
from torch_geometric_signed.train.predictor import input_blocks, outputs
from torch_geometric_signed.train.settings import Batching

#: Fewer held-out edges than this would stop training at random.
MIN_PAIRS = 10
# With mini-batches, validation takes no more pairs than this: each keeps its sample in memory.
MAX_SAMPLED_PAIRS = 1 << 14


def hold_out(
    data: Graph, task: Task, share: float, undirected: bool, seed: int, is_sampled: bool
) -> Episode | None:
    """Set a share of the edges aside, unless those are too few. This reorders ``data``'s edges.

    With the held-out edges last, the visible graph is a view that takes no memory.
    """
    num_edges = task.edges(data).num_edges
    limit = MAX_SAMPLED_PAIRS if is_sampled else num_edges
    is_held_out = task.split(data, min(share, limit / num_edges), undirected, seed)
    count = int(is_held_out.count_nonzero())
    if count < MIN_PAIRS or count == num_edges:
        return None
    pairs, label = task.targets(data, is_held_out)
    data.update(task.keep(data, is_held_out.argsort(stable=True)))
    edges = task.edges(visible := copy(data))
    for name in edges.edge_attrs():
        edges[name] = edges[name].narrow(int(name == "edge_index"), 0, num_edges - count)
    # Equal times can bring far more than was asked for. Both orders of a link stay or go together.
    kept = edge_groups(pairs, undirected) % math.ceil(count / limit) == 0
    return Episode(visible, pairs[:, kept], label[kept])


class Validation:
    """Held-out pairs whose inputs are built once. Each rank scores a share, and all see all."""

    def __init__(
        self,
        builder: BatchBuilder,
        pairs: Tensor,
        target: Tensor,
        batching: Batching | None,
        ranks: Ranks,
    ) -> None:
        self.target = target
        self.model, self.ranks, self.count = builder.model, ranks, pairs.size(1)
        self.share = torch.arange(self.count).tensor_split(ranks.size)[ranks.rank]
        own = pairs[:, self.share]
        self.inputs = list(input_blocks(builder, own, batching)) if len(self.share) else []

    def outputs(self) -> Tensor:
        """Return the model's output for each pair."""
        out = next(self.model.parameters()).new_zeros(self.count)
        if self.inputs:
            out[self.share] = outputs(self.model, self.inputs).to(out.dtype)
        return self.ranks.total(out)
