"""The camps that the fewest links break, which is also known as correlation clustering."""

from functools import partial

import torch
from torch import Tensor

from torch_geometric_signed.cluster.links import UndirectedLinks
from torch_geometric_signed.cluster.search import anneal, climb, num_searches

# Camps in one search if their number is free. Splitting and joining them gives any number.
_COLOURS = 6
_STEPS = 30


def frustration(links: UndirectedLinks, labels: Tensor) -> float:
    """Return the weight of the negative links within camps and the positive links between them."""
    is_broken = links.are_within(labels) != (links.value > 0)
    return float(links.value[is_broken].abs().sum(dtype=torch.double))


def least_frustrated(links: UndirectedLinks, num_camps: int | None) -> Tensor:
    """Return each node's camp. If their number is free, positive links connect each camp.

    Nodes that all searches put together become one node of a smaller graph, which is searched in
    turn. That moves whole groups, and joins what each search got right.
    """
    if len(links) == 0:
        alone = torch.arange(links.num_nodes, device=links.ends.device)
        return alone if num_camps is None else alone % num_camps
    searches, worth = _search(links, num_camps or _COLOURS)
    best = searches[:, worth.argmax()]
    best = _connected(links, best.unsqueeze(1)) if num_camps is None else best
    group = _connected(links, searches)
    num_groups = int(group.max()) + 1
    if num_groups > 0.8 * links.num_nodes:
        return best
    smaller = UndirectedLinks.merged(group[links.ends], links.value, num_groups)
    return min(best, least_frustrated(smaller, num_camps)[group], key=partial(frustration, links))


def _search(links: UndirectedLinks, num_camps: int) -> tuple[Tensor, Tensor]:
    def objective(state: Tensor) -> tuple[Tensor, Tensor]:
        reward = links.neighbor_sums(state)
        return reward, (reward * state).sum(dim=0, dtype=torch.double).sum(dim=1)

    shape = links.num_nodes, num_searches(links), num_camps
    state = torch.randn(shape, device=links.value.device).softmax(dim=2)
    state = anneal(links, objective, state, torch.logspace(0, -1, _STEPS))
    return climb(objective, state.argmax(dim=2), num_camps)


def _connected(links: UndirectedLinks, searches: Tensor) -> Tensor:
    """Number the groups that positive links connect within a camp of every search."""
    joins = links.value > 0
    for labels in searches.t():
        joins &= links.are_within(labels)
    return links.subset(joins).components()
