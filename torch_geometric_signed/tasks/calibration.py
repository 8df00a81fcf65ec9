"""From a model's logits to probabilities and signs, fitted on validation data."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_expit

# Pulls the fit towards "no change" as firmly as a few hundred examples would.
_PRIOR = 10.0
_REPEAT_PRIOR = 3.0


class Calibration(NamedTuple):
    """Platt scaling, and the probability from which a link counts as positive."""

    slope: float = 1.0
    intercept: float = 0.0
    threshold: float = 0.5

    def logit(self, output: np.ndarray) -> np.ndarray:
        return self.slope * output.astype(float) + self.intercept

    def probability(self, logit: np.ndarray) -> np.ndarray:
        return expit(self.logit(logit))


def calibrate(logit: np.ndarray, sign: np.ndarray) -> Calibration:
    """Fit the scaling by likelihood, and the threshold for the best macro-F1."""
    logit, side = logit.astype(float), np.where(sign > 0, 1.0, -1.0)

    def objective(line: np.ndarray) -> float:
        likelihood = log_expit(side * (line[0] * logit + line[1])).sum()
        return (_PRIOR * np.square(line - [1, 0]).sum() - likelihood) / len(logit)

    slope, intercept = minimize(objective, [1.0, 0.0], bounds=[(0.01, None), (None, None)]).x
    scaling = Calibration(float(slope), float(intercept))
    return scaling._replace(threshold=best_threshold(scaling.probability(logit)))


def best_threshold(p: np.ndarray) -> float:
    """Return the threshold with the best macro-F1 that these probabilities lead one to expect.

    Counting expected errors is far steadier than counting the few actual ones near the threshold.
    """
    p = np.sort(p)
    if p[0] == p[-1]:
        return 0.5
    below = np.arange(1, len(p))
    true_negative, true_positive = np.cumsum(1 - p)[:-1], p.sum() - np.cumsum(p)[:-1]
    f1 = true_negative / (below + (1 - p).sum()) + true_positive / (len(p) - below + p.sum())
    best = np.where(p[:-1] < p[1:], f1, -1).argmax()
    return float(p[best : best + 2].mean())


def repeat_bonus(logit: np.ndarray, previous: np.ndarray, sign: np.ndarray) -> float:
    """Fit what the sign of a pair's ``previous`` link, or 0, should add to a forecast's logit.

    Where pairs repeat, a model has learned that by itself, and this is near 0. Where they never do,
    it is the prior: people seldom change their minds.
    """

    def objective(bonus: float) -> float:
        return (bonus - _REPEAT_PRIOR) ** 2 / 2 - log_expit(sign * (logit + bonus * previous)).sum()

    return float(minimize_scalar(objective).x)
