from collections.abc import Iterable

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from torch import Tensor

_LEAVES, _DEPTH, _BINS = 20, 6, 63
# Rows that walk down all trees at one time.
_BLOCK = 4096
# The trees' part in a blend.
_SHARE = 0.45
_MAX_ROWS = 65_000
# A sign with so large an error is always drawn, and no sign with less than this chance.
_LARGE_ERROR, _LEAST_CHANCE = 0.1, 0.1
# The chance is raised until it gives so many rows.
_LEAST_ROWS = 2500


class BoostedTrees(torch.nn.Module):
    """scikit-learn's gradient-boosted trees as tensors, which run on any device and need no pickle.

    Args:
        num_trees: The number of trees. Until :meth:`fit`, all of them return 0.
        regression: Fit numbers by their squared error, and not the logit that they are positive.

    Shapes:
        - **input:** ``[P, F]``
        - **output:** ``[P]``

    Example:
        >>> x, trees = torch.linspace(-1, 1, 200).unsqueeze(1), BoostedTrees(20)
        >>> trees.fit(x, x.flatten().sign())
        >>> trees(torch.tensor([[-0.5], [0.5]])).sign()
        tensor([-1.,  1.])
    """

    column: Tensor
    threshold: Tensor
    successor: Tensor
    value: Tensor

    def __init__(self, num_trees: int, regression: bool = False) -> None:
        super().__init__()
        self.regression, shape = regression, (num_trees, 2 * _LEAVES - 1)
        self.register_buffer("column", torch.zeros(shape, dtype=torch.long))
        self.register_buffer("threshold", torch.zeros(shape, dtype=torch.float64))
        # A node's two children, counted over all trees. A leaf leads to itself.
        self.register_buffer("successor", torch.zeros(*shape, 2, dtype=torch.long))
        self.register_buffer("value", torch.zeros(shape))

    def reset_parameters(self) -> None:
        for buffer in self.buffers():
            buffer.zero_()

    def fit(self, x: Tensor, y: Tensor, sample_weight: Tensor | None = None) -> None:
        kind = HistGradientBoostingRegressor if self.regression else HistGradientBoostingClassifier
        model = kind(
            max_iter=len(self.value),
            learning_rate=0.07,
            max_leaf_nodes=_LEAVES,
            max_depth=_DEPTH,
            max_features=0.15,
            l2_regularization=15.0,
            max_bins=_BINS,
            early_stopping=False,
            random_state=0,
        )
        data = [x, y if self.regression else y > 0]
        if sample_weight is not None:  # Finding weighted bins would take longer than the fit.
            data = [_rounded_to_quantiles(x), data[1], sample_weight]
        model.fit(*(tensor.cpu().numpy() for tensor in data))
        # scikit-learn has no public export of these trees.
        for k, (tree,) in enumerate(model._predictors):
            nodes, own = tree.nodes, np.arange(len(tree.nodes))
            children = np.where(nodes["is_leaf"], own, [nodes["left"], nodes["right"]])
            self.successor[k, own] = torch.tensor(children.T + k * self.value.size(1)).to(x.device)
            fields = {"feature_idx": self.column, "num_threshold": self.threshold}
            for name, buffer in (fields | {"value": self.value}).items():
                buffer[k, own] = torch.tensor(nodes[name].copy()).to(buffer)
        self.value[0] += model._baseline_prediction.item()

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([self._walk(block) for block in x.split(_BLOCK)])

    def _walk(self, x: Tensor) -> Tensor:
        roots = torch.arange(0, self.value.numel(), self.value.size(1), device=x.device)
        node = roots.expand(len(x), -1)
        for _ in range(_DEPTH):
            goes_right = x.gather(1, self.column.take(node)) > self.threshold.take(node)
            node = self.successor.take(2 * node + goes_right)
        return self.value.take(node).sum(dim=1)


class BlendedTrees(torch.nn.Module):
    """Mixes :class:`BoostedTrees` into a network's output once they are fitted.

    The two make different errors, so that their mean is better than either.
    """

    share: Tensor

    def __init__(self, num_trees: int, regression: bool = False) -> None:
        super().__init__()
        self.trees = BoostedTrees(num_trees, regression)
        self.register_buffer("share", torch.zeros(()))

    def reset_parameters(self) -> None:
        self.trees.reset_parameters()
        self.share.zero_()

    def fit(self, batches: Iterable[tuple[Tensor, Tensor, Tensor]]) -> None:
        """Fit the trees to the first 65,000 or so features, labels and outputs of the network."""
        kept, count = [], 0
        with torch.no_grad():  # The batches may be computed as they are taken.
            for batch in batches:
                kept.append(batch)
                if (count := count + len(batch[1])) >= _MAX_ROWS:
                    break
        x, y, output = map(torch.cat, zip(*kept, strict=True))
        y, weight = y.to(x.device), None
        if not self.trees.regression:
            rows, weight = _draw_by_error(y, output)
            x, y = x[rows], y[rows]
        if y.min() < y.max():
            self.trees.fit(x, y, weight)
            self.share.fill_(_SHARE)

    def forward(self, x: Tensor, output: Tensor) -> Tensor:
        return output + self.share * (self.trees(x) - output) if self.share > 0 else output


def _draw_by_error(sign: Tensor, logit: Tensor) -> tuple[Tensor, Tensor]:
    """Keep the hard rows and some easy ones, with weights that leave the expected loss unchanged.

    Most signs are easy, so the trees learn as much from a third of the rows.
    """
    error = torch.where(sign > 0, -logit, logit).float().sigmoid()
    chance = (error / _LARGE_ERROR).clamp(max(_LEAST_CHANCE, _LEAST_ROWS / len(sign)), 1)
    draw = torch.rand(len(sign), generator=torch.Generator().manual_seed(0))
    is_kept = draw.to(chance.device) < chance
    return is_kept, 1 / chance[is_kept]


def _rounded_to_quantiles(x: Tensor) -> Tensor:
    """Move each number to the nearest of its column's quantiles, each of which is then a bin."""
    columns = x.t().contiguous()
    levels = columns.sort().values[:, torch.arange(_BINS) * (len(x) - 1) // (_BINS - 1)]
    nearest = torch.searchsorted((levels[:, 1:] + levels[:, :-1]) / 2, columns)
    return levels.gather(1, nearest).t()
