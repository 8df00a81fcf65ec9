import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from torch_geometric_signed.graph import RATES, Graph
from torch_geometric_signed.nn.models.objectives import squared_error
from torch_geometric_signed.tasks.base import Task


class RatingTask(Task):
    """How will a user rate an item? A model's output is the rating."""

    name, edge_type = "ratings", RATES

    def labels(self, data: Graph) -> Tensor:
        return self.edges(data).rating

    def loss(self, output: Tensor, label: Tensor) -> Tensor:
        return squared_error(output, label)

    def metrics(self, label: ArrayLike, prediction: ArrayLike) -> dict[str, float]:
        return rating_metrics(label, prediction)


def rating_metrics(rating: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """Return the ``mae`` and ``rmse`` of predicted ratings."""
    error = np.asarray(predicted, dtype=float) - np.asarray(rating, dtype=float)
    return {"mae": float(np.abs(error).mean()), "rmse": float(np.sqrt(np.square(error).mean()))}
