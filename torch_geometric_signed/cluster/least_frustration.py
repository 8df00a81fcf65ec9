"""The camps that the fewest links break, which is also known as correlation clustering."""

from functools import partial

import torch
from torch import Tensor

from torch_geometric_signed.cluster.links import UndirectedLinks
from torch_geometric_signed.cluster.search import anneal, climb, num_searches

# Camps in each kind of search if their number is free. Few suit sparse graphs, in which many would
# freeze into patches. Splitting and joining them gives any number.
_SEARCH_SIZES = (4, 8, 16)
_STEPS = 25


def frustration(links: UndirectedLinks, labels: Tensor) -> float:
    """Return the weight of the negative links within camps and the positive links between them."""
    is_broken = links.are_within(labels) != (links.value > 0)
    return float(links.value[is_broken].abs().sum(dtype=torch.double))


def least_frustrated(links: UndirectedLinks, num_camps: int | None) -> Tensor:
    """Return each node's camp. If their number is free, positive links connect each camp.

    Nodes that all searches put together become one node of a smaller graph, which is searched in
    turn. That moves whole groups, and joins what each search got right.
    """
    is_linked = links.degree > 0
    if not is_linked.all():
        alone = (~is_linked).cumsum(dim=0) - 1 + int(is_linked.sum())
        labels = alone if num_camps is None else torch.zeros_like(alone)
        if len(links):
            labels[is_linked] = least_frustrated(links.among_linked(), num_camps)
        return labels
    results = [_search(links, num_camps or size) for size in _SEARCH_SIZES]
    searches, worth = (torch.cat(parts, dim=-1) for parts in zip(*results, strict=True))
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
        return reward, (reward * state).sum(dim=0).sum(dim=1)

    shape = links.num_nodes, num_searches(links) // len(_SEARCH_SIZES), num_camps
    state = torch.rand(shape, device=links.value.device).square_().mul_(3 / num_camps)
    state = anneal(links, objective, state, torch.logspace(0, -1, _STEPS))
    return climb(objective, state.argmax(dim=2), num_camps)


def _connected(links: UndirectedLinks, searches: Tensor) -> Tensor:
    """Number the groups that positive links connect within a camp of every search."""
    joins = links.value > 0
    for labels in searches.t():
        joins &= links.are_within(labels)
    return links.subset(joins).components()
