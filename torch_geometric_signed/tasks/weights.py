import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from torch_geometric_signed.graph import Graph
from torch_geometric_signed.nn.models.objectives import squared_error
from torch_geometric_signed.tasks.base import Task
from torch_geometric_signed.tasks.ratings import rating_metrics


class WeightTask(Task):
    """How strong is a link, and in which direction? A model's output is the signed weight.

    Args:
        unit: The labels are the signed weights over this.
    """

    name = "weights"

    def __init__(self, unit: float = 1.0) -> None:
        self.unit = unit

    def labels(self, data: Graph) -> Tensor:
        return data.edge_sign * data.edge_weight / self.unit

    def loss(self, output: Tensor, label: Tensor) -> Tensor:
        return squared_error(output, label)

    def metrics(self, label: ArrayLike, prediction: ArrayLike) -> dict[str, float]:
        """Return ``mae``, ``rmse``, and the share of right signs among the links that have one."""
        truth = np.sign(np.asarray(label, dtype=float))
        is_right = (np.sign(np.asarray(prediction)) == truth)[truth != 0]
        accuracy = float(is_right.mean()) if len(is_right) else np.nan
        return rating_metrics(label, prediction) | {"sign_accuracy": accuracy}
