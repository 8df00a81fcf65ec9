"""Replay new links period by period, and score the forecasts beside a simple rule."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from torch_geometric_signed.estimators.forecaster import Forecaster
from torch_geometric_signed.estimators.new_links import UNIX_TIMES
from torch_geometric_signed.features.history import History, Links
from torch_geometric_signed.features.history.history import NETWORK, RECEIVED

# The rule reads the counts that fade in about a month of five years.
_HALF_LIFE = 3


def backtest(forecaster: Forecaster, new: Links, every: Any) -> pd.DataFrame:
    """Return :meth:`LinkSignClassifier.backtest` for numbered links.

    A copy of the history takes in all of them at once, and each is asked about as of its period.
    """
    old, new = forecaster.history, new.take(new.sign != 0)
    held = old.padded.take(old.last_link(new.source, new.target, np.full(len(new.time), len(old))))
    is_later = (new.time >= old.latest_time) & ((held.sign == 0) | (held.time < new.time))
    if not is_later.any():
        raise ValueError("There is no link to score: the model has seen the period of all of them")
    if not is_later.all():
        count = f"{(~is_later).sum() // (1 + forecaster.undirected):,} links"
        warnings.warn(f"Left out {count} from a period that the model has seen", stacklevel=3)
    forecaster = forecaster.with_links(old.links.join(new.take(is_later)), forecaster.x)
    history = forecaster.history
    links = history.links.take(slice(len(old), None))
    links = links.take(links.source <= links.target) if forecaster.undirected else links
    start = _period_starts(links.time, every)
    # The first period may have begun within the model's own history.
    seen = np.maximum(history.seen_before(start), old.seen_before(links.time))
    model = expit(forecaster(links.pairs, links.time, seen))
    return _scores_by_period(start, links.sign, model, _simple_rule(history, links.target, seen))


def _period_starts(time: np.ndarray, every: Any) -> np.ndarray:
    """Return when each time's period begins. With ``None``, each moment is a period."""
    if every is None:
        return time
    length = every
    if not isinstance(every, Real):
        if not _are_dates(time):
            raise ValueError(f"The times are not dates: give 'every' in their unit, not {every!r}")
        length = pd.Timedelta(every).total_seconds()
    if not 0 < length < np.inf:
        raise ValueError(f"'every' must be a positive length of time, got {every!r}")
    return time // length * length


def _simple_rule(history: History, target: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Return each target's recent share of positive links, with one link of the network's added."""
    positive, negative = history.counts(0 * target, NETWORK, seen, _HALF_LIFE)
    usual = (positive + 0.5) / (positive + negative + 1)
    positive, negative = history.counts(target, RECEIVED, seen, _HALF_LIFE)
    return (positive + usual) / (positive + negative + 1)


def _scores_by_period(
    start: np.ndarray, sign: np.ndarray, model: np.ndarray, rule: np.ndarray
) -> pd.DataFrame:
    """Return a row for each period. ``attrs["overall"]`` has the scores of all links together."""
    rows = pd.DataFrame({"is_positive": sign > 0, "": model, "rule_": rule})
    table = _scores(rows, start).rename_axis("period")
    if _are_dates(start):
        table.index = pd.to_datetime(table.index, unit="s")
    table.attrs["overall"] = _scores(rows, np.zeros(len(rows))).to_dict("records")[0]
    return table


def _scores(rows: pd.DataFrame, period: np.ndarray) -> pd.DataFrame:
    truth, groups = rows["is_positive"], rows.groupby(period)
    count, positives = groups.size(), groups["is_positive"].sum()
    table = {"links": count, "negative": 1 - positives / count, "expected": 1 - groups[""].mean()}
    for prefix in ("", "rule_"):
        # The AUC from ranks, which is NaN for a period with one sign.
        ranks = (groups[prefix].rank() * truth).groupby(period).sum()
        wins = ranks - positives * (positives + 1) / 2
        table[f"{prefix}auc"] = wins / (positives * (count - positives))
        likelihood = rows[prefix].where(truth, 1 - rows[prefix]).clip(lower=1e-15)
        table[f"{prefix}log_loss"] = -np.log(likelihood).groupby(period).mean()
    return pd.DataFrame(table)


def _are_dates(time: np.ndarray) -> bool:
    return bool(UNIX_TIMES < time.max() < 1000 * UNIX_TIMES)
