"""Pictures of how well a model does."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score, roc_curve

from torch_geometric_signed.estimators.base import GraphEstimator
from torch_geometric_signed.plot.style import DISTRUST, TRUST, new_figure


def training_curves(estimator: GraphEstimator) -> Any:
    """Plot the training and validation losses, and mark the state that was kept."""
    figure, (axes,) = new_figure({"title": "Training", "xlabel": "step", "ylabel": "loss"})
    step, train, validation = np.array(estimator.history_).T
    axes.plot(step, train, ".-", color=TRUST, label="training")
    if np.isfinite(validation).any():
        axes.plot(step, validation, ".-", color=DISTRUST, label="validation")
        axes.axvline(step[np.nanargmin(validation)], color="grey", linestyle=":", label="kept")
    axes.legend()
    return figure


def roc_and_calibration(sign: ArrayLike, p_positive: ArrayLike, threshold: float = 0.5) -> Any:
    """Plot the ROC curve with a threshold's point, and the true share against the probability."""
    truth = np.asarray(sign) > 0
    figure, (roc, calibration) = new_figure(
        {"xlabel": "negative links called positive", "ylabel": "positive links called positive"},
        {"title": "Calibration", "xlabel": "predicted probability", "ylabel": "share positive"},
    )
    roc.plot(*roc_curve(truth, p_positive)[:2], color=TRUST, label="model")
    is_called = np.asarray(p_positive) >= threshold
    point = is_called[~truth].mean(), is_called[truth].mean()
    roc.plot(*point, "o", color=DISTRUST, label=f"threshold {threshold:.2f}")
    roc.set_title(f"ROC, AUC {roc_auc_score(truth, p_positive):.3f}")
    share, probability = calibration_curve(truth, p_positive, n_bins=10, strategy="uniform")
    calibration.plot(probability, share, "o-", color=TRUST, label="model")
    for axes, label in ((roc, "chance"), (calibration, "perfect")):
        axes.plot([0, 1], [0, 1], color="grey", linestyle=":", label=label)
        axes.legend()
    return figure


def backtest_scores(table: pd.DataFrame, max_points: int = 40) -> Any:
    """Plot a backtest over time. Neighbouring periods are joined, so that few points remain."""
    figure, (shares, losses) = new_figure(
        {"title": "Negative links", "ylabel": "share of the links"},
        {"title": "Error of the forecasts", "ylabel": "log loss (lower is better)"},
    )
    point = (table["links"].cumsum() - 1).to_numpy() * max_points // table["links"].sum()
    means = table.mul(table["links"], axis=0).groupby(point).sum()
    means = means.div(table["links"].groupby(point).sum(), axis=0)
    start = table.index.to_series().groupby(point).first()
    for axes, lines in (
        (shares, {"expected": "expected by the model", "negative": "actual"}),
        (losses, {"log_loss": "model", "rule_log_loss": "the target's recent record"}),
    ):
        for (column, label), color in zip(lines.items(), (TRUST, DISTRUST), strict=True):
            axes.plot(start, means[column], ".-", color=color, label=label)
        axes.tick_params(axis="x", labelrotation=30)
        axes.legend()
    return figure
