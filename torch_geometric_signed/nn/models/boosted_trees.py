from collections.abc import Iterable

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from torch import Tensor

_LEAVES, _DEPTH = 20, 6
# Rows that walk down all trees at one time.
_BLOCK = 4096
# The trees' part in a blend.
_SHARE = 0.45
_MAX_ROWS = 65_000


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

    def fit(self, x: Tensor, y: Tensor) -> None:
        kind = HistGradientBoostingRegressor if self.regression else HistGradientBoostingClassifier
        model = kind(
            max_iter=len(self.value),
            learning_rate=0.07,
            max_leaf_nodes=_LEAVES,
            max_depth=_DEPTH,
            max_features=0.15,
            l2_regularization=15.0,
            max_bins=63,
            early_stopping=False,
            random_state=0,
        )
        model.fit(x.cpu().numpy(), (y if self.regression else y > 0).cpu().numpy())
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

    def fit(self, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
        """Fit the trees to the first batches of features and labels, up to 65,000 rows or so."""
        kept, count = [], 0
        for batch in batches:
            kept.append(batch)
            if (count := count + len(batch[1])) >= _MAX_ROWS:
                break
        x, y = map(torch.cat, zip(*kept, strict=True))
        if y.min() < y.max():
            self.trees.fit(x, y)
            self.share.fill_(_SHARE)

    def forward(self, x: Tensor, output: Tensor) -> Tensor:
        return output + self.share * (self.trees(x) - output) if self.share > 0 else output
