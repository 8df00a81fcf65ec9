"""What the links say about a pair, in plain words."""

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_signed.estimators.new_links import links_of
from torch_geometric_signed.features.history import Links
from torch_geometric_signed.graph import signed_adjacency
from torch_geometric_signed.ops.paths import step_kinds

# The facts speak of so many latest links of a node, and of the network.
_LATEST, _LATEST_OF_ALL = 10, 100


def facts(data: Data, pairs: Tensor, agreement: np.ndarray, is_timed: bool) -> list[list[str]]:
    """Return a sentence for each pair and each part of an explanation."""
    links = links_of(data)
    links = links.take(links.time.argsort(kind="stable"))
    given, received = (_LinksByNode(end) for end in (links.source, links.target))
    usual = f"{(links.sign < 0).mean():.0%} of all links are negative."
    latest = links.sign[-_LATEST_OF_ALL:]
    climate = f"Of the network's latest {len(latest)} links, {(latest < 0).sum()} are negative."
    suggestions = _suggestions(data, pairs)
    return [
        [
            usual,
            _record("The target has received", links.sign[received.of(target)], is_timed),
            _record("The source has given", links.sign[given.of(source)], is_timed),
            _own_past(links, given, source, target, "edge_weight" in data),
            _neighbors(*suggestions[k]),
            _camps(agreement[k]),
            climate,
        ]
        for k, (source, target) in enumerate(pairs.t().tolist())
    ]


class _LinksByNode:
    def __init__(self, end: np.ndarray) -> None:
        self.order = end.argsort(kind="stable")
        self.end = end[self.order]

    def of(self, node: int) -> np.ndarray:
        return self.order[slice(*self.end.searchsorted([node, node + 1]))]


def _record(opening: str, signs: np.ndarray, is_timed: bool) -> str:
    if not len(signs):
        return f"{opening} no links."
    text = f"{opening} {(signs > 0).sum():,} positive and {(signs < 0).sum():,} negative links"
    if is_timed and len(signs) > _LATEST:
        text += f", with {(signs[-_LATEST:] < 0).sum()} negative among the latest {_LATEST}"
    return f"{text}."


def _own_past(links: Links, given: _LinksByNode, source: int, target: int, weighted: bool) -> str:
    sentences = []
    for opening, start, end in (
        ("The source has already given the target", source, target),
        ("The target has given the source", target, source),
    ):
        own = given.of(start)
        for link in own[links.target[own] == end]:
            word = "a positive link" if links.sign[link] > 0 else "a negative link"
            value = f"{links.sign[link] * links.weight[link]:+g}" if weighted else word
            sentences.append(f"{opening} {value}.")
    return " ".join(sentences) or "The two have no link in either direction."


def _suggestions(data: Data, pairs: Tensor) -> list[list[int]]:
    """Count the common neighbours from which balance theory draws each sign."""
    graph = signed_adjacency(data).neighborhoods()
    pairs, device = pairs.to(graph.keys.device), graph.keys.device
    sign_of = (step_kinds(1, device) @ torch.tensor([1.0, -1, 1, -1], device=device)).sign()
    counts = torch.zeros(pairs.size(1), 2, dtype=torch.long, device=device)
    for pair, first, second, _ in graph.intersect(pairs[0], graph, pairs[1]):
        suggests = sign_of[graph.state[first].long()] * sign_of[graph.state[second].long()]
        counts.index_add_(0, pair, torch.stack([suggests > 0, suggests < 0], dim=1).long())
    return counts.tolist()


def _neighbors(positive: int, negative: int) -> str:
    if not positive + negative:
        return "No common neighbour suggests a sign."
    return f"Of the common neighbours, {positive:,} suggest positive and {negative:,} negative."


def _camps(agreement: float) -> str:
    if abs(agreement) < 0.2:
        return "The wider network puts the two neither in one camp nor in opposed ones."
    where = "the same camp" if agreement > 0 else "opposed camps"
    return f"The wider network puts the two in {where}, with a cosine of {agreement:+.2f}."
