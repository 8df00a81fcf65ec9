"""Scores of predicted signs and ratings."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import f1_score, log_loss, roc_auc_score


def sign_metrics(
    sign: ArrayLike, p_positive: ArrayLike, threshold: float = 0.5
) -> dict[str, float]:
    """Score probabilities against true signs.

    ``auc``, ``log_loss`` and ``calibration_error`` come from the probabilities, and the three F1
    scores from the signs at ``threshold``. The AUC is NaN if only one sign occurs.

    Example:
        >>> sign_metrics([1, 1, -1, -1], [0.9, 0.6, 0.7, 0.1])["auc"]
        0.75
    """
    truth, p = np.asarray(sign) > 0, np.asarray(p_positive, dtype=float)
    scores = {"auc": roc_auc_score(truth, p) if 0 < truth.mean() < 1 else np.nan}
    for average in ("micro", "macro", "binary"):
        scores[f"{average}_f1"] = f1_score(truth, p >= threshold, average=average, zero_division=0)
    scores["log_loss"] = log_loss(truth, p, labels=[False, True])
    scores["calibration_error"] = _calibration_error(truth, p)
    return {name: float(score) for name, score in scores.items()}


def _calibration_error(truth: np.ndarray, p: np.ndarray) -> float:
    """The mean gap between probability and frequency, over ten equally wide bins."""
    gaps = np.bincount(np.minimum(p * 10, 9).astype(int), weights=p - truth)
    return np.abs(gaps).sum() / len(p)


def rating_metrics(rating: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """Return the ``mae`` and ``rmse`` of predicted ratings."""
    error = np.asarray(predicted, dtype=float) - np.asarray(rating, dtype=float)
    return {"mae": float(np.abs(error).mean()), "rmse": float(np.sqrt(np.square(error).mean()))}
