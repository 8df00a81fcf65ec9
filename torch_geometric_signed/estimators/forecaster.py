"""The part of a timed classifier that predicts the next link from the history."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from scipy.special import expit
from scipy.stats import loguniform
from torch import Tensor

from torch_geometric_signed import train
from torch_geometric_signed.estimators.drift import Drift
from torch_geometric_signed.features.history import History, HistoryFeatures, Links
from torch_geometric_signed.features.history.features import LONGEST_WAIT
from torch_geometric_signed.nn.models import FeatureEnsemble
from torch_geometric_signed.tasks import SignTask
from torch_geometric_signed.tasks.calibration import repeat_bonus
from torch_geometric_signed.train.validation import MIN_PAIRS

# Each training link is predicted from a current history, and from stale ones. Those lag by between
# these shares of the span.
_STALE_COPIES, _LAGS = 2, (3e-5, LONGEST_WAIT)
# The latest so many links are trained on.
_MAX_LINKS = 200_000
_NODE_ROWS = 30_000
_MODEL_OPTIONS = ("hidden", "members", "num_trees")
# What held in the past holds only in part later on, so dropout does better here than decay.
_DROPOUT, _DECAY_FACTOR = 0.3, 0.5
_PARTS, _MAX_TARGETS = 100, 2048


class Checked(NamedTuple):
    """Forecasts of the latest links by networks that were trained without them, and their signs."""

    probability: np.ndarray
    sign: np.ndarray


class Forecaster:
    """A history, and three models on its features: of a pair, of its source and of its target.

    It runs on the CPU, where a single prediction is quickest.

    Args:
        history: The links, among nodes from 0.
        least_wait: See :class:`HistoryFeatures`.
        undirected: Whether both orders of a pair get the same forecast.
        x: The nodes' attributes; its last row stands for all further nodes.
        options: Those arguments of the graph model that :class:`FeatureEnsemble` has too are used.
    """

    def __init__(
        self,
        history: History,
        least_wait: float,
        undirected: bool,
        x: Tensor | None,
        options: dict[str, Any],
    ) -> None:
        self.history, self.features = history, HistoryFeatures(history, least_wait, x)
        self.undirected, self.x = undirected, x
        self.drift = Drift(history, self._unshifted, history.latest_time)
        self.options = {name: options[name] for name in _MODEL_OPTIONS}
        self.repeat_bonus, self._repeat = 0.0, self.features.columns.index("repeat_sign")
        self._columns = {
            side: [k for k, name in enumerate(self.features.columns) if name.startswith(prefixes)]
            for side, prefixes in (
                ("source", ("first_", "network_")),
                ("target", ("second_", "network_")),
            )
        }
        with torch.random.fork_rng(devices=[]):
            width = len(self.features.columns)
            models = {"pair": FeatureEnsemble(width, dropout=_DROPOUT, **self.options)}
            for side, columns in self._columns.items():
                models[side] = FeatureEnsemble(len(columns), members=4, dropout=_DROPOUT)
        self.models: Any = torch.nn.ModuleDict(models).eval()

    @classmethod
    def of(cls, links: Links, undirected: bool, x: Tensor | None, options: dict[str, Any]) -> Self:
        """Return an untrained forecaster, with scales of time and weight that suit these links."""
        first, last = np.quantile(links.time, [0.01, 0.99])
        history = History(float(last - first) or 1.0, float(links.weight.mean()) or 1.0)
        history.update(links)
        waits = np.diff(np.unique(links.time))
        return cls(history, float(np.median(waits)) if len(waits) else 0.0, undirected, x, options)

    def fit(self, settings: train.TrainSettings, validation_share: float, seed: int) -> Checked:
        """Train without the latest links to check on them, and then again with all links.

        Those are the most like the next ones, so the final model cannot do without them.
        """
        links = self.history.links.take(slice(-_MAX_LINKS, None))
        count, shape = len(links.time), (1 + _STALE_COPIES, len(links.time))
        lag = self.history.span * loguniform.rvs(*_LAGS, size=shape, random_state=seed)
        lag[0] = 0
        time, pairs = np.tile(links.time, len(lag)), np.tile(links.pairs, len(lag))
        seen = self.history.seen_before(time - lag.ravel())
        rows = torch.from_numpy(self.features(pairs, time, seen)).unflatten(0, lag.shape)
        label = torch.tensor(links.sign).float()
        settings = replace(settings, parts=_PARTS, max_targets=_MAX_TARGETS, batch_size=None)
        settings = replace(settings, weight_decay=_DECAY_FACTOR * settings.weight_decay)

        cut = count - round(validation_share * count)
        cut = int(links.time.searchsorted(links.time[cut])) if cut < count else count
        is_checked = cut > 0 and count - cut >= MIN_PAIRS
        logit, previous, sign = np.empty(0), np.empty(0), links.sign[:0]
        if is_checked:
            _train(self.models["pair"], rows[:, :cut], label[:cut], settings, seed)
            logit, sign = self._output("pair", rows[0, cut:]), links.sign[cut:]
            previous = rows[0, cut:, self._repeat].numpy()
        self.repeat_bonus = repeat_bonus(logit, previous, sign)

        steps = _train(self.models["pair"], rows, label, settings, seed)
        self.models["pair"].refine((batch.inputs, batch.edge_label) for batch in steps.one_round())
        short = replace(settings, steps=max(1, settings.steps // 2))
        for side, columns in self._columns.items():
            rows, label = self._next_links(links, getattr(links, side), seed)
            _train(self.models[side], rows[None, :, columns], label, short, seed)
        return Checked(expit(logit + self.repeat_bonus * previous), sign)

    def _next_links(self, links: Links, node: np.ndarray, seed: int) -> tuple[Tensor, Tensor]:
        """Draw nodes at random moments: return their features then, and their next links' signs.

        A link is the next one for as long as its node waited for it.
        """
        longest, rng = LONGEST_WAIT * self.history.span, np.random.default_rng(seed)
        wait = pd.Series(links.time).groupby(node).diff().fillna(longest / 10).clip(upper=longest)
        size, chance = min(len(node), _NODE_ROWS), wait.to_numpy() / wait.sum()
        drawn = rng.choice(len(node), size, p=chance)
        time = links.time[drawn] - rng.random(size) * wait.to_numpy()[drawn]
        rows = self.features(np.array([node[drawn]] * 2), time)
        return torch.from_numpy(rows), torch.tensor(links.sign[drawn]).float()

    def logit(self, rows: Tensor) -> Tensor:
        """Return the logit for each row of :attr:`features`, without the :attr:`drift`."""
        with torch.no_grad():
            return self.models["pair"](rows) + self.repeat_bonus * rows[:, self._repeat]

    def __call__(self, pairs: np.ndarray, time: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """Return the logit that each pair's link is positive, in bounded memory."""
        orders = (pairs, pairs[::-1]) if self.undirected else (pairs,)
        logits = [self._unshifted(ordered, time, seen) for ordered in orders]
        return np.sum(logits, axis=0) / len(logits) + self.drift(seen)

    def _unshifted(self, pairs: np.ndarray, time: np.ndarray, seen: np.ndarray) -> np.ndarray:
        out, order = np.empty(len(time)), seen.argsort()
        for start in range(0, len(order), _MAX_LINKS):
            block = order[start : start + _MAX_LINKS]
            rows = self.features(pairs[:, block], time[block], seen[block])
            out[block] = self.logit(torch.from_numpy(rows)).numpy()
        return out

    def node_logits(self, num_nodes: int) -> dict[str, np.ndarray]:
        """Return the logit of each node's next link, as its ``source`` and as its ``target``."""
        out: dict[str, list[np.ndarray]] = {side: [] for side in self._columns}
        for nodes in np.array_split(np.arange(num_nodes), 1 + num_nodes // _MAX_LINKS):
            time = np.full(len(nodes), self.history.latest_time)
            seen = np.full(len(nodes), len(self.history))
            rows = torch.from_numpy(self.features(np.array([nodes, nodes]), time, seen))
            for side, columns in self._columns.items():
                out[side].append(self._output(side, rows[:, columns]) + self.drift(seen))
        return {side: np.concatenate(blocks) for side, blocks in out.items()}

    def with_links(self, links: Links, x: Tensor | None) -> "Forecaster":
        """Return the same models on another history."""
        history = History(self.history.span, self.history.weight_unit)
        history.update(links)
        out = Forecaster(history, self.features.least_wait, self.undirected, x, self.options)
        out.models, out.repeat_bonus = self.models, self.repeat_bonus
        out.drift.trained_until = self.drift.trained_until
        return out

    def stored(self) -> dict[str, Any]:
        """Return what a model file holds. The sums are worked out again from the links."""
        return {
            "links": [torch.tensor(column) for column in self.history.links],
            "scales": [self.history.span, self.history.weight_unit, self.features.least_wait],
            "options": self.options,
            "repeat_bonus": self.repeat_bonus,
            "trained_until": self.drift.trained_until,
            "state": self.models.state_dict(),
        }

    @classmethod
    def restored(cls, stored: dict[str, Any], undirected: bool, x: Tensor | None) -> Self:
        span, weight_unit, least_wait = stored["scales"]
        history = History(span, weight_unit)
        history.update(Links(*(column.numpy() for column in stored["links"])))
        out = cls(history, least_wait, undirected, x, stored["options"])
        out.models.load_state_dict(stored["state"])
        out.repeat_bonus, out.drift.trained_until = stored["repeat_bonus"], stored["trained_until"]
        return out

    @torch.no_grad()
    def _output(self, name: str, rows: Tensor) -> np.ndarray:
        return self.models[name](rows).double().numpy()


def _train(
    model: FeatureEnsemble, rows: Tensor, label: Tensor, settings: train.TrainSettings, seed: int
) -> train.TableSteps:
    """Train the networks anew on ``[copies, links, features]``."""
    steps = train.TableSteps(rows.flatten(0, 1), label.repeat(len(rows)), settings, seed)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        model.reset_parameters()
        model.adapt({"pair_attr": steps.rows})
        train.Loop(model, steps, None, settings, SignTask()).run()
    return steps
