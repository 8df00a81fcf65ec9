from typing import Any

import numpy as np
import torch
from torch import Tensor

from torch_geometric_signed.graph import RATES, Graph
from torch_geometric_signed.tasks.base import Task


class ListTask(Task):
    """Which items will a user take up and like? A model's output is a score for each candidate.

    Args:
        scale: The lowest, the mean and the highest rating. A rating is a like from the mean up. If
            the mean is in the upper half, ratings between the middle and it count in part. Without
            a scale, every rating is a like.
    """

    name, edge_type = "lists", RATES

    def __init__(self, scale: tuple[float, float, float] | None = None) -> None:
        self.scale = scale

    def labels(self, data: Graph) -> Tensor:
        return self.liking(self.edges(data).rating)

    def liking(self, rating: Tensor) -> Tensor:
        """Return a number from 0 for a dislike to 1 for a like."""
        if self.scale is None:
            return torch.ones_like(rating)
        low, mean, high = self.scale
        middle = (low + high) / 2
        if mean <= middle:
            return (rating >= mean - 1e-6 * (high - low)).to(rating.dtype)
        return ((rating - middle) / (mean - middle)).clamp(0, 1)

    def loss(self, output: Tensor, label: Tensor) -> Tensor:
        """Return the softmax loss of ``[..., users, candidates]``; a label of -1 pads a list.

        Each user counts alike, as in the metrics.
        """
        gain = label.clamp(min=0)
        gain = gain / gain.sum(dim=1, keepdim=True).clamp(min=1)
        return -(output.masked_fill(label < 0, -1e4).log_softmax(dim=-1) * gain).sum(-1).mean()

    def metrics(self, label: Any, prediction: Any, k: int = 10) -> dict[str, float]:
        """Return ``recall`` and ``ndcg`` at ``k``, from each user's liked items and their list."""
        gain, scores = 1 / np.log2(np.arange(k) + 2), []
        for liked, listed in zip(label, prediction, strict=True):
            hit = np.isin(listed[:k], liked)
            ideal = gain[: len(liked)].sum()
            scores.append([hit.sum() / len(liked), gain[: len(hit)][hit].sum() / ideal])
        recall, ndcg = np.mean(scores, axis=0) if scores else (np.nan, np.nan)
        return {"recall": float(recall), "ndcg": float(ndcg)}
