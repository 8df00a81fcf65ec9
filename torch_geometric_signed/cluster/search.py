"""Search for the camps that are worth the most: annealing, and then a climb to the nearest peak.

Several searches run side by side, so a state is ``[num_nodes, num_searches, num_camps]``.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from torch_geometric_signed.cluster.links import UndirectedLinks

#: Maps a state to each node's reward for being in each camp, and to each search's worth.
type Objective = Callable[[Tensor], tuple[Tensor, Tensor]]

# Small graphs get more searches, until the links and nodes of all add up to this much work.
_WORK = 300_000
_MIN_SEARCHES, _MAX_SEARCHES = 3, 32
_TIED_MOVES, _MAX_MOVES = 10, 100


def num_searches(links: UndirectedLinks) -> int:
    return max(_MIN_SEARCHES, min(_MAX_SEARCHES, _WORK // (len(links) + 10 * links.num_nodes)))


def anneal(
    links: UndirectedLinks, objective: Objective, state: Tensor, temperatures: Tensor
) -> Tensor:
    """Let each node lean to the camps that reward it, ever more firmly (mean-field annealing).

    A temperature of 1 is the size that a node's reward has by chance.
    """
    squares = links.with_value(links.value.square())
    chance = squares.neighbor_sums(torch.ones_like(state[:, :1, :1])).sqrt().clamp(min=1e-12)
    # Sums over a short last axis, and a softmax above all, are far slower than this product.
    total = state.new_ones(state.size(2), state.size(2))
    for temperature in temperatures.tolist():
        logit = objective(state)[0].div_(chance * temperature)
        odds = logit.sub_((logit * state) @ total).clamp_(-30, 30).exp_()
        # Neighbours that all moved at once would chase each other for ever.
        step = torch.rand_like(state[:, :, :1]).expand_as(state).contiguous()
        state = state.lerp(odds.div_(odds @ total), step)
    return state


def climb(objective: Objective, labels: Tensor, num_camps: int) -> tuple[Tensor, Tensor]:
    """Move nodes while that gains anything; return each search's labels and worth.

    A share of the nodes move together. If they lose by it, the move is taken back and the share
    shrinks. At first they also move between camps that tie, which may open a way up.
    """

    def evaluate(labels: Tensor) -> tuple[Tensor, Tensor]:
        state = torch.zeros(*labels.shape, num_camps, device=labels.device)
        return objective(state.scatter_(2, labels.unsqueeze(2), 1))

    reward, worth = evaluate(labels)
    share = torch.full_like(worth, 0.5)
    for move in range(_MAX_MOVES):
        own = labels.unsqueeze(2)
        best, wanted = reward.scatter(2, own, -torch.inf).max(dim=2)
        gain = best - reward.gather(2, own).squeeze(2)
        is_willing = gain >= 0 if move < _TIED_MOVES else gain > 1e-5 * best.abs()
        if not is_willing.any():
            break
        moved = torch.where(is_willing & (torch.rand_like(best) < share), wanted, labels)
        new_reward, new_worth = evaluate(moved)
        is_kept = new_worth >= worth
        moved[:, ~is_kept], new_reward[:, ~is_kept] = labels[:, ~is_kept], reward[:, ~is_kept]
        labels, reward = moved, new_reward
        worth = torch.maximum(worth, new_worth)
        share = torch.where(is_kept, share * 1.3, share / 2).clamp(max=0.8)
    return labels, worth
