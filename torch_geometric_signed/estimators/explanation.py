"""The named parts of a prediction's logit."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from torch_geometric_signed.estimators.facts import facts
from torch_geometric_signed.estimators.forecaster import Forecaster
from torch_geometric_signed.estimators.question import Question
from torch_geometric_signed.nn.models.attribution import shapley_values
from torch_geometric_signed.tasks.calibration import Calibration
from torch_geometric_signed.train import Predictor

PARTS = ("usual", "target", "source", "own past", "common neighbours", "camps", "recent climate")
_TARGET, _SOURCE, _OWN, _NEIGHBORS, _CAMPS, _CLIMATE = range(6)
# By the start of a feature's name. All other features say which nodes are alike or opposed.
_PREFIXES = {
    _TARGET: ("second_",),
    _SOURCE: ("first_", "tendency_logit"),
    _OWN: ("reverse_", "repeat_"),
    _NEIGHBORS: ("triads_", "recent_triads_", "paths_", "share_"),
    _CLIMATE: ("network_", "wait"),
}
# Pairs that are explained together.
_BLOCK = 1 << 13


class Explained(NamedTuple):
    """``[P, len(PARTS)]`` parts of the logit, and how far each pair lies in one camp, up to 1."""

    parts: np.ndarray
    agreement: np.ndarray


def explanation_table(
    asked: Question, ids: list[Any], calibration: Calibration, undirected: bool
) -> pd.DataFrame:
    """Return :meth:`LinkSignClassifier.explain` for pairs that have these two columns of ids."""
    parts, agreement = _explain(asked, calibration)
    if undirected:
        other_way = _explain(asked._replace(pairs=asked.pairs.flip(0)), calibration).parts
        other_way[:, [1 + _TARGET, 1 + _SOURCE]] = other_way[:, [1 + _SOURCE, 1 + _TARGET]]
        parts = (parts + other_way) / 2
    sentences = facts(asked.predictor().data, asked.pairs, agreement, asked.forecaster is not None)
    pair, part = np.indices(parts.shape).reshape(2, -1)
    columns = {
        "source": np.asarray(ids[0])[pair],
        "target": np.asarray(ids[1])[pair],
        "part": np.array(PARTS)[part],
        "logit": parts.ravel(),
        "facts": np.ravel(np.array(sentences, dtype=object)),
    }
    table = pd.DataFrame(columns, index=pd.Index(pair, name="pair"))
    return table[asked.is_forecast[pair] | (part != 1 + _CLIMATE)]


def _explain(asked: Question, calibration: Calibration) -> Explained:
    parts, agreement = np.zeros((len(asked.time), len(PARTS))), np.zeros(len(asked.time))
    for start in range(0, len(asked.time), _BLOCK):
        rows = np.arange(start, min(start + _BLOCK, len(asked.time)))
        later, earlier = rows[asked.is_forecast[rows]], rows[~asked.is_forecast[rows]]
        if asked.forecaster is not None and len(later):
            parts[later], agreement[later] = _of_forecasts(
                asked.forecaster, *asked.forecasts(later)
            )
        if len(earlier):
            raw, agreement[earlier] = _from_graph(asked.predictor(), asked.pairs[:, earlier])
            parts[earlier] = calibration.slope * raw
            parts[earlier, 0] += calibration.intercept
    return Explained(parts, agreement)


@torch.no_grad()
def _of_forecasts(
    forecaster: Forecaster, pairs: np.ndarray, time: np.ndarray, seen: np.ndarray
) -> Explained:
    rows = torch.from_numpy(forecaster.features(pairs, time, seen))
    usual, columns = forecaster.models["pair"].head.lin_pair.centre, forecaster.features.columns
    out = _explained(forecaster.logit, usual, _changes(rows, usual, columns), rows, columns)
    out.parts[:, 1 + _CLIMATE] += forecaster.drift(seen)
    return out


@torch.no_grad()
def _from_graph(predictor: Predictor, pairs: Tensor) -> Explained:
    """Explain a :class:`SignedPairGNN`, whose head reads a pair's features and its embeddings."""
    model: Any = predictor.model.eval()
    blocks = []
    own, width = model.pair_features.columns, model.lin.out_features
    columns = [*own, *["first_embedding"] * width, *["second_embedding"] * width]
    usual = torch.cat([model.head.lin_pair.centre, model.lin.bias, model.lin.bias])
    for inputs in predictor.inputs(pairs.to(predictor.graph_device)):
        graph = {name: inputs.get(name) for name in ("pairs", "x", "adj", "layers")}
        rows = torch.cat([inputs["pair_attr"], *model.embed_ends(**graph)], dim=1)
        changes = _changes(rows, usual, columns)
        # The first column is a sum, of which the target's standing is one term.
        standing = 2 * changes[_TARGET, :, columns.index("second_standing")]
        changes[_TARGET, :, 0] += standing
        changes[_SOURCE, :, 0] -= standing

        def logit(rows: Tensor, isolated: Tensor = inputs["isolated"]) -> Tensor:
            return model.decode(*rows.split([len(own), width, width], dim=1), isolated)

        blocks.append(_explained(logit, usual, changes, rows, columns))
    return Explained(*map(np.concatenate, zip(*blocks, strict=True)))


def _changes(rows: Tensor, usual: Tensor, columns: list[str]) -> Tensor:
    """Return how the rows differ from the usual one, apart for each part's columns."""
    parts = [next((k for k, p in _PREFIXES.items() if c.startswith(p)), _CAMPS) for c in columns]
    is_own = torch.tensor(parts) == torch.arange(len(PARTS) - 1).unsqueeze(1)
    return (rows - usual) * is_own.unsqueeze(1).to(rows.device)


def _explained(
    logit: Callable[[Tensor], Tensor],
    usual: Tensor,
    changes: Tensor,
    rows: Tensor,
    names: list[str],
) -> Explained:
    parts = shapley_values(logit, usual, changes)
    # Rounding may tip a tree to another leaf than the actual row reaches.
    parts[:, 0] += logit(rows) - parts.sum(dim=1)
    agreement = rows[:, [k for k, name in enumerate(names) if name == "camps_voted_cosine"]]
    return Explained(parts.cpu().numpy(), (agreement.sum(dim=1) / 2).cpu().numpy())
