from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from torch_geometric_signed.features.history import History

# Links are forecast in whole blocks, so that the result does not depend on how they arrived.
_BLOCK, _BLOCKS, _HALF_LIFE = 64, 48, 16
# The shift is held back as if by this much curvature, which is that of about a hundred links.
_PRIOR = 10.0


class Drift:
    """A shift of all logits that makes up for the errors of the latest few thousand forecasts.

    It is the intercept that would have suited them best, with older links counting less.

    Args:
        history: The links.
        forecast: Maps pairs, times and the numbers of links seen to logits.
        trained_until: Links up to this time were trained on, so their errors say nothing.
    """

    def __init__(
        self, history: History, forecast: Callable[..., np.ndarray], trained_until: float
    ) -> None:
        self.history, self.forecast, self.trained_until = history, forecast, trained_until
        self._forecasts: dict[tuple[int, int], np.ndarray] = {}
        self._shifts: dict[tuple[int, int], float] = {}

    def __call__(self, seen: np.ndarray) -> np.ndarray:
        """Return the shift for forecasts that have seen so many links."""
        blocks, inverse = np.unique(seen // _BLOCK, return_inverse=True)
        return np.array([self._shift(int(block)) for block in blocks])[inverse]

    def _shift(self, end: int) -> float:
        key = self.history.revision, end
        if key not in self._shifts:
            kept, self._forecasts = self._forecasts, {}
            for block in ((key[0], k) for k in range(max(0, end - _BLOCKS), end)):
                self._forecasts[block] = kept[block] if block in kept else self._of(block[1])
            rows = np.concatenate([np.empty((3, 0)), *self._forecasts.values()], axis=1)
            self._shifts = {
                key: _intercept(rows[0], rows[1], 0.5 ** ((end - rows[2]) / _HALF_LIFE))
            }
        return self._shifts[key]

    def _of(self, block: int) -> np.ndarray:
        """Return three rows: a block's logits, whether its links are positive, and its number."""
        links = self.history.links.take(slice(block * _BLOCK, (block + 1) * _BLOCK))
        links = links.take(links.time > self.trained_until)
        logit = self.forecast(links.pairs, links.time, self.history.seen_before(links.time))
        return np.array([logit, links.sign > 0, np.full(len(logit), block)])


def _intercept(logit: np.ndarray, is_positive: np.ndarray, weight: np.ndarray) -> float:
    def slope(shift: float) -> float:
        return weight @ (is_positive - expit(logit + shift)) - _PRIOR * shift

    bound = 1 + weight.sum() / _PRIOR
    return brentq(slope, -bound, bound, xtol=1e-6)
