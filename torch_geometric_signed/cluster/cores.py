"""Opposed cores: the few nodes that are friends within their camps and foes across."""

from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from torch_geometric_signed.cluster.links import UndirectedLinks
from torch_geometric_signed.cluster.search import anneal, climb, num_searches

_POWERS, _STEPS = 20, 15


def polarity(links: UndirectedLinks, labels: Tensor, num_camps: int) -> float:
    """Return twice the value within camps less that between, for each node that is in a camp.

    Links between camps are divided by ``num_camps - 1`` (Tzeng et al., NeurIPS 2020). For two camps
    this is ``x'Ax / x'x``, where ``x`` is 1, -1, or 0 for the label -1.
    """
    state = one_hot(labels % (num_camps + 1), num_camps + 1).unsqueeze(1).float()
    return float(_evaluate(links, state)[1])


def most_polarised(links: UndirectedLinks, num_camps: int) -> Tensor:
    """Return each node's camp, or -1 if it is in none."""
    objective = partial(_evaluate, links)
    state = one_hot(_starts(links, num_camps), num_camps + 1).float()
    # The starts stay in the race, as annealing may melt a small core away.
    annealed = anneal(links, objective, state, torch.logspace(0, -1, _STEPS))
    labels = torch.cat([state, annealed], dim=1).argmax(dim=2)
    labels, worth = climb(objective, labels, num_camps + 1)
    best = labels[:, worth.argmax()]
    return best.masked_fill(best == num_camps, -1)


def _evaluate(links: UndirectedLinks, state: Tensor) -> tuple[Tensor, Tensor]:
    """The objective of the search, in whose state the last camp stands for none."""
    member, num_camps = state[:, :, :-1], state.size(2) - 1
    sums = links.neighbor_sums(member)
    reward = (num_camps * sums - sums.sum(dim=2, keepdim=True)) / (num_camps - 1)
    size = member.sum(dim=0).sum(dim=1).clamp(min=1e-9)
    worth = (reward * member).sum(dim=0, dtype=torch.double).sum(dim=1) / size
    # A node raises the ratio if twice its reward exceeds that.
    of_none = (worth.float() / 2).expand(len(state), -1).unsqueeze(2)
    return torch.cat([reward, of_none], dim=2), worth


def _starts(links: UndirectedLinks, num_camps: int) -> Tensor:
    """Return cores of several sizes, from the nodes that weigh most in leading eigenvectors."""
    count, device = num_searches(links), links.value.device
    x = torch.randn(links.num_nodes, count, num_camps, device=device)
    x -= x.mean(dim=2, keepdim=True)
    for _ in range(_POWERS):
        image = links.neighbor_sums(x)
        # Adding x keeps the most negative eigenvalue from winning.
        x = image / image.square().sum(dim=(0, 2), keepdim=True).sqrt().clamp(min=1e-30) + x / 3
    strength, labels = x.max(dim=2)
    floor = strength.amax(dim=0) * torch.logspace(-0.4, -1.5, count, device=device)
    return labels.masked_fill(strength < floor, num_camps)
