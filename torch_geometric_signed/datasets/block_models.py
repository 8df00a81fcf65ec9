"""Generated undirected networks with planted camps, as the papers on clustering use them."""

from itertools import combinations_with_replacement

import numpy as np
import torch
from torch_geometric.data import Data


def generate_signed_blocks(
    num_nodes: int = 1000,
    num_camps: int = 2,
    p_within: float = 0.02,
    p_between: float | None = None,
    *,
    flip: float = 0.1,
    size_ratio: float = 1.0,
    seed: int = 0,
) -> Data:
    """Generate a signed stochastic block model (Cucuringu et al., AISTATS 2019).

    Args:
        num_nodes: The number of nodes.
        num_camps: The number of camps.
        p_within: The chance that two nodes of one camp have a link, which is positive.
        p_between: The same for a negative link across camps; by default ``p_within``.
        flip: The chance that a link's sign is then flipped.
        size_ratio: The size of the largest camp over that of the smallest.
        seed: Fixes everything.

    Returns:
        A graph with both directions of each link, and each node's camp in ``y``.
    """
    if not 1 <= num_camps <= num_nodes:
        raise ValueError(f"{num_nodes} nodes cannot make {num_camps} camps")
    is_within = np.eye(num_camps, dtype=bool)
    linked = np.where(is_within, p_within, p_within if p_between is None else p_between)
    positive = np.where(is_within, 1 - flip, flip)
    return _block_model(_sizes(num_nodes, num_camps, size_ratio), linked, positive, seed)


def generate_polarized_blocks(
    num_nodes: int = 1000,
    num_communities: int = 2,
    community_size: int = 200,
    p: float = 0.05,
    *,
    flip: float = 0.1,
    size_ratio: float = 1.0,
    seed: int = 0,
) -> Data:
    """Generate communities of two opposed camps each, among random signs (He et al., SDM 2022).

    Any two nodes have a link with the chance ``p``. Within a community its sign is that of
    :func:`generate_signed_blocks`, whose other arguments these are. Elsewhere it is a coin's toss.
    In ``y``, community ``c`` has the camps ``2 * c`` and ``2 * c + 1``, and all other nodes -1.
    """
    num_others = num_nodes - num_communities * community_size
    if num_others < 0 or community_size < 2 or num_communities < 1:
        raise ValueError(f"{num_communities} communities of {community_size} do not fit the nodes")
    sizes = np.append(np.tile(_sizes(community_size, 2, size_ratio), num_communities), num_others)
    positive = np.full((len(sizes), len(sizes)), 0.5)
    for first in range(0, 2 * num_communities, 2):
        positive[first : first + 2, first : first + 2] = [[1 - flip, flip], [flip, 1 - flip]]
    data = _block_model(sizes, np.full_like(positive, p), positive, seed)
    data.y[data.y == 2 * num_communities] = -1
    return data


def _sizes(total: int, count: int, ratio: float) -> np.ndarray:
    shares = np.geomspace(1, ratio, count).cumsum()
    return np.diff(np.round(shares / shares[-1] * total), prepend=0).astype(np.int64)


def _block_model(sizes: np.ndarray, linked: np.ndarray, positive: np.ndarray, seed: int) -> Data:
    """Draw each two blocks' links, in time that grows with their number and not the pairs'."""
    if not all(((chance >= 0) & (chance <= 1)).all() for chance in (linked, positive)):
        raise ValueError("Chances must lie in [0, 1]")
    rng, start, ends = np.random.default_rng(seed), sizes.cumsum() - sizes, []
    for a, b in combinations_with_replacement(np.flatnonzero(sizes), 2):
        num_cells = sizes[a] * sizes[b]
        cells = rng.choice(num_cells, rng.binomial(num_cells, linked[a, b]), replace=False)
        pairs = np.stack([start[a] + cells // sizes[b], start[b] + cells % sizes[b]])
        ends.append(pairs[:, pairs[0] < pairs[1]])
    pairs, camp = np.concatenate(ends, axis=1), np.arange(len(sizes)).repeat(sizes)
    sign = np.where(rng.random(pairs.shape[1]) < positive[camp[pairs[0]], camp[pairs[1]]], 1, -1)
    # Shuffled, so that a node's number tells nothing about its camp.
    number = rng.permutation(len(camp))
    edge_index = torch.from_numpy(number[pairs])
    return Data(
        edge_index=torch.cat([edge_index, edge_index.flip(0)], dim=1),
        edge_sign=torch.from_numpy(sign).repeat(2),
        y=torch.from_numpy(camp[number.argsort()]),
        num_nodes=len(camp),
    )
