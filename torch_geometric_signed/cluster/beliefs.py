"""Belief propagation on a block model of the links' values, which learns the model as it goes.

Values fall into a few levels. The model has a size for each camp, and two chances for each level:
among the links within camps, and among those between. It says nothing of who is linked at all, so
a group that is only densely linked is no camp.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from torch_geometric_signed.cluster.links import UndirectedLinks

_LEVELS = 8
# Beliefs that are worked on at one time.
_BLOCK = 1 << 18
_MAX_ROUNDS = 30
# The rounds end once the nodes' beliefs change by less than this on average.
_TOLERANCE = 3e-3
# The share of a message that each round renews; all of it would let short cycles oscillate.
_RENEWED = 0.8
# Imagined members of each camp, which keep the sizes of a small graph's camps from running away.
_PRIOR_SIZE = 10


class Beliefs(NamedTuple):
    """Each node's chance of each camp, and the log-odds of so many camps against just one."""

    probabilities: Tensor
    evidence: float


class BlockModel:
    """The block model of some links, for any number of camps."""

    def __init__(self, links: UndirectedLinks) -> None:
        ordered = links.value[:: 1 + len(links) // 10_000].sort().values
        bounds = ordered.unique_consecutive()
        if len(bounds) > _LEVELS:
            bounds = ordered[torch.arange(1, _LEVELS) * len(ordered) // _LEVELS]
        level = torch.bucketize(links.value, torch.cat([bounds, bounds.new_zeros(1)]).unique())
        level, order = level.to(torch.uint8).sort(stable=True)
        self.level_counts = level.unique_consecutive(return_counts=True)[1]
        self.ends_by_level = links.ends[:, order].split(self.level_counts.tolist(), dim=1)
        self.is_linked = (links.degree > 0).float()

    def fit(self, start: Tensor, allowed: Tensor) -> Beliefs:
        """Propagate from ``[num_nodes, num_camps]`` beliefs, within a mask of the same shape."""
        # Camps come first, as sums and products over a short last axis are slow.
        belief, barred = start.t().contiguous(), allowed.t().float().log()
        blocks = [
            (level, ends.flatten().expand(len(belief), -1))
            for level, run in enumerate(self.ends_by_level)
            for ends in run.split(1 + _BLOCK // len(belief) // 2, dim=1)
        ]
        messages = [belief.new_ones(nodes.shape) for _, nodes in blocks]
        num_within = belief.new_zeros(len(self.level_counts))
        for level, nodes in blocks:
            num_within[level] += torch.mul(*belief.gather(1, nodes).chunk(2, dim=1)).sum()

        has_settled = False
        for round_ in range(_MAX_ROUNDS):
            # The evidence is right only for messages that were renewed in full.
            is_last = has_settled or round_ == _MAX_ROUNDS - 1
            within, between = self._level_odds(num_within)
            sizes = belief @ self.is_linked + _PRIOR_SIZE
            field = (barred + (sizes / sizes.sum()).log().unsqueeze(1)).contiguous()
            num_within, log_links = (
                torch.zeros_like(num_within),
                belief.new_zeros((), dtype=torch.double),
            )
            for (level, nodes), message in zip(blocks, messages, strict=True):
                # What each end of a link would believe without that link.
                cavity = belief.gather(1, nodes).div_(message)
                cavity /= cavity.sum(dim=0)
                same = torch.mul(*cavity.chunk(2, dim=1)).sum(dim=0)
                excess = within[level] - between[level]
                likelihood = same * excess + between[level]
                num_within[level] += within[level] * (same / likelihood).sum()
                log_links += likelihood.log().sum()
                sent = cavity.roll(len(same), dims=1).mul_(excess).add_(between[level])
                message.lerp_(sent, 1 if is_last or round_ == 0 else _RENEWED)
                field.scatter_add_(1, nodes, message.log())
            before, belief = belief, field.softmax(dim=0).clamp_(min=1e-20)
            if is_last:
                break
            has_settled = bool((belief - before).abs().sum(dim=0).mean() < _TOLERANCE)
        log_odds = field.logsumexp(dim=0).sum(dtype=torch.double) - log_links  # Bethe's estimate.
        return Beliefs(field.softmax(dim=0).t(), float(log_odds) - self._penalty(len(belief)))

    def _level_odds(self, num_within: Tensor) -> tuple[Tensor, Tensor]:
        """Return each level's chance within and between camps, over its chance among all links."""
        overall = self.level_counts / self.level_counts.sum()
        within, between = (
            _shares(count.clamp(min=0) + 2 * overall)
            for count in (num_within, self.level_counts - num_within)
        )
        # A higher value never speaks less for one camp, or foes could pass for a camp.
        within = _shares(between * (within / between).cummax(dim=0).values)
        return within / overall, between / overall

    def _penalty(self, num_camps: int) -> float:
        """Return what the sizes and the second set of chances cost, by Schwarz's criterion."""
        sizes = (num_camps - 1) * math.log(self.is_linked.sum())
        return (sizes + (len(self.level_counts) - 1) * math.log(self.level_counts.sum())) / 2


def _shares(counts: Tensor) -> Tensor:
    return counts / counts.sum()
