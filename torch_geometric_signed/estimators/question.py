from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from torch_geometric_signed.estimators.forecaster import Forecaster
from torch_geometric_signed.train import Predictor


class Question(NamedTuple):
    """Pairs at their times, and which of a classifier's two models answers for each."""

    pairs: Tensor
    time: np.ndarray
    seen: np.ndarray  # How many links of the history each pair may see.
    is_forecast: np.ndarray
    predictor: Callable[[], Predictor]  # Called only if needed, as it merges updates.
    forecaster: Forecaster | None

    @classmethod
    def of(
        cls,
        pairs: Tensor,
        time: np.ndarray | None,
        predictor: Callable[[], Predictor],
        forecaster: Forecaster | None,
    ) -> "Question":
        """Without a ``time``, the pairs link just after all links that are known."""
        zeros = np.zeros(pairs.size(1), dtype=np.int64)
        if forecaster is None:
            return cls(pairs, zeros, zeros, zeros > 0, predictor, None)
        history = forecaster.history
        seen = zeros + len(history) if time is None else history.seen_before(time)
        time = zeros + (history.latest_time if len(history) else 0.0) if time is None else time
        return cls(pairs, time, seen, time >= history.latest_time, predictor, forecaster)

    def forecasts(self, rows: Any = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the forecaster's arguments for some rows; by default for all that it answers."""
        rows = self.is_forecast if rows is None else rows
        return self.pairs.numpy()[:, rows], self.time[rows], self.seen[rows]
