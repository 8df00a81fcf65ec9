"""Generated networks whose structure is known, for demos, tests and benchmarks."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data, HeteroData

from torch_geometric_signed.graph import LINKS, RATES


def generate_signed_network(
    num_nodes: int = 1000,
    num_edges: int = 15000,
    *,
    num_factions: int = 2,
    within: float = 0.8,
    inconsistent: float = 0.1,
    tail: float = 0.5,
    seed: int = 0,
) -> Data:
    """Generate a directed network whose links are positive within factions and negative between.

    Args:
        num_nodes: The number of nodes.
        num_edges: The exact number of edges; there are no repeats and no self-loops.
        num_factions: The number of factions, of equal size.
        within: The chance that a drawn link stays within its faction.
        inconsistent: The exact share of links whose sign is then flipped.
        tail: The k-th most active node has a degree proportional to ``k ** -tail``.
        seed: Fixes everything.

    Returns:
        A signed graph. ``faction`` and ``edge_inconsistent`` hold what was planted.
    """
    if not (0 <= inconsistent <= 1 and 0 <= within <= 1 and 1 < num_factions <= num_nodes // 2):
        raise ValueError("Shares must lie in [0, 1], with 2 or more factions of 2 or more nodes")
    rng = np.random.default_rng(seed)

    def draw(count: int) -> np.ndarray:
        source, target = (_heavy_tailed(rng, num_nodes, count, tail) for _ in range(2))
        shift = rng.integers(1, num_factions, count) * (rng.random(count) >= within)
        target += (source + shift) % num_factions - target % num_factions
        return (source << 32 | target)[(source != target) & (target < num_nodes)]

    edges = _distinct_pairs(draw, num_edges)
    flipped = np.zeros(num_edges, dtype=bool)
    flipped[rng.choice(num_edges, round(inconsistent * num_edges), replace=False)] = True
    is_positive = ((edges[0] - edges[1]) % num_factions == 0) ^ flipped
    # Shuffled, so that a node's number tells nothing about its faction or its degree.
    number = rng.permutation(num_nodes)
    return Data(
        edge_index=torch.from_numpy(number[edges]),
        edge_sign=torch.from_numpy(np.where(is_positive, 1, -1)),
        edge_inconsistent=torch.from_numpy(flipped),
        faction=torch.from_numpy(number.argsort() % num_factions),
        num_nodes=num_nodes,
    )


def generate_social_ratings(
    num_users: int = 1000,
    num_items: int = 500,
    num_ratings: int = 20000,
    num_links: int = 15000,
    *,
    num_factions: int = 2,
    inconsistent: float = 0.1,
    noise: float = 0.5,
    tail: float = 0.5,
    item_tail: float = 0.5,
    seed: int = 0,
) -> HeteroData:
    """Generate ratings from 1 to 5 by users whose tastes follow their factions, and their links.

    A rating is the rounded sum of a user's offset, an item's offset, the match of taste and item,
    and normal ``noise``. ``item_tail`` is ``tail`` for the items. The links, and the other
    arguments, are those of :func:`generate_signed_network`.
    The users keep their ``faction``, and the links their ``edge_inconsistent``.
    """
    options = {"inconsistent": inconsistent, "tail": tail}
    links = generate_signed_network(
        num_users, num_links, num_factions=num_factions, seed=seed, **options
    )
    rng = np.random.default_rng([seed, 1])
    users, items = rng.permutation(num_users), rng.permutation(num_items)

    def draw(count: int) -> np.ndarray:
        user = users[_heavy_tailed(rng, num_users, count, tail)]
        return user << 32 | items[_heavy_tailed(rng, num_items, count, item_tail)]

    user, item = pairs = _distinct_pairs(draw, num_ratings)
    taste = np.eye(num_factions)[links.faction.numpy()] - 1 / num_factions
    taste += rng.normal(0, 0.15, taste.shape)
    appeal = rng.normal(0, 1, (num_items, num_factions))
    rating = 3.3 + rng.normal(0, 0.3, num_users)[user] + rng.normal(0, 0.3, num_items)[item]
    rating += np.einsum("ij,ij->i", taste[user], appeal[item]) + rng.normal(0, noise, num_ratings)

    data = HeteroData()
    data["user"].num_nodes, data["user"].faction = num_users, links.faction
    data["item"].num_nodes = num_items
    data[RATES].edge_index = torch.from_numpy(pairs)
    data[RATES].rating = torch.from_numpy(rating.round().clip(1, 5)).float()
    for name in ("edge_index", "edge_sign", "edge_inconsistent"):
        data[LINKS][name] = links[name]
    return data


def _heavy_tailed(rng: np.random.Generator, size: int, count: int, tail: float) -> np.ndarray:
    if not 0 <= tail < 1:
        raise ValueError(f"'tail' must lie in [0, 1), got {tail}")
    power = 1 - tail
    rank = (1 + rng.random(count) * ((size + 1) ** power - 1)) ** (1 / power)
    return np.minimum(rank.astype(np.int64), size) - 1


def _distinct_pairs(draw: Callable[[int], np.ndarray], count: int) -> np.ndarray:
    keys = np.empty(0, dtype=np.int64)
    for _ in range(100):
        if len(keys) >= count:
            return np.stack([keys[:count] >> 32, keys[:count] & 0xFFFFFFFF])
        more = draw(max(2 * (count - len(keys)), 1000) if len(keys) else count + count // 10)
        keys = pd.unique(np.concatenate([keys, more]))
    raise ValueError(f"{count} distinct pairs are too many for so few nodes")
