import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import f1_score, log_loss, roc_auc_score
from torch import Tensor

from torch_geometric_signed.graph import EDGE, EdgeType, Graph
from torch_geometric_signed.nn.models.objectives import sign_loss
from torch_geometric_signed.tasks.base import Task
from torch_geometric_signed.tasks.calibration import Calibration, calibrate


class SignTask(Task):
    """Is a link positive or negative? A model's output is the logit of positive."""

    name = "signs"

    def __init__(self, edge_type: EdgeType = EDGE) -> None:
        self.edge_type = edge_type

    def labels(self, data: Graph) -> Tensor:
        return self.edges(data).edge_sign

    def loss(self, output: Tensor, label: Tensor) -> Tensor:
        return sign_loss(output, label)

    def metrics(
        self, label: ArrayLike, prediction: ArrayLike, threshold: float = 0.5
    ) -> dict[str, float]:
        return sign_metrics(label, prediction, threshold)

    def calibrate(self, output: np.ndarray, label: np.ndarray) -> Calibration:
        return calibrate(output, label)


def sign_metrics(
    sign: ArrayLike, p_positive: ArrayLike, threshold: float = 0.5
) -> dict[str, float]:
    """Score probabilities against true signs.

    ``auc``, ``log_loss`` and ``calibration_error`` come from the probabilities. The F1 scores come
    from the signs at ``threshold``, as do ``negative_recall``, the share of negative links that are
    caught, and ``negative_precision``, the share of such flags that are right. The AUC is NaN if
    only one sign occurs.

    Example:
        >>> sign_metrics([1, 1, -1, -1], [0.9, 0.6, 0.7, 0.1])["auc"]
        0.75
    """
    truth, p = np.asarray(sign) > 0, np.asarray(p_positive, dtype=float)
    scores = {"auc": roc_auc_score(truth, p) if 0 < truth.mean() < 1 else np.nan}
    for average in ("micro", "macro", "binary"):
        scores[f"{average}_f1"] = f1_score(truth, p >= threshold, average=average, zero_division=0)
    scores["log_loss"] = log_loss(truth, p, labels=[False, True])
    # The mean gap between probability and frequency, over ten equally wide bins.
    gaps = np.bincount(np.minimum(p * 10, 9).astype(int), weights=p - truth)
    scores["calibration_error"] = np.abs(gaps).sum() / len(p)
    caught = (~truth & (p < threshold)).sum()
    scores["negative_recall"] = caught / max(1, int((~truth).sum()))
    scores["negative_precision"] = caught / max(1, int((p < threshold).sum()))
    return {name: float(score) for name, score in scores.items()}
