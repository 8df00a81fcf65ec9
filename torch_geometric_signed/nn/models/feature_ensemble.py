from collections.abc import Iterable

import torch
from torch import Tensor

from torch_geometric_signed.nn.models.base import Inputs, LinkSignModel
from torch_geometric_signed.nn.models.boosted_trees import BlendedTrees
from torch_geometric_signed.nn.models.ensemble_head import EnsembleMLP


class FeatureEnsemble(LinkSignModel):
    r"""Small MLPs and boosted trees that predict a link's sign from a row of features :math:`f`.

    .. math::
        \mathrm{logit} = (1 - s) \frac{1}{M} \sum_m \mathrm{MLP}_m(f) + s \, \mathrm{Trees}(f)

    The share :math:`s` is 0 until :meth:`refine` has fitted the trees. Each column is held within
    the range that :meth:`adapt` saw, as the networks would extrapolate wildly beyond it.

    Args:
        in_channels: The number of features.
        hidden: The width of each MLP.
        members: The number of MLPs.
        dropout: The share of its inputs that each MLP does without in a training step.
        num_trees: The number of trees; 0 for none.

    Shapes:
        - **input:** ``pair_attr`` ``[P, in_channels]``
        - **output:** ``[P]``

    Example:
        >>> FeatureEnsemble(5)(torch.randn(3, 5)).shape
        torch.Size([3])
    """

    inductive = True
    bounds: Tensor

    def __init__(
        self,
        in_channels: int,
        *,
        hidden: int = 32,
        members: int = 8,
        dropout: float = 0.0,
        num_trees: int = 0,
    ) -> None:
        super().__init__()
        self.head = EnsembleMLP(in_channels, hidden, members, dropout)
        self.trees = BlendedTrees(num_trees) if num_trees else None
        self.register_buffer("bounds", torch.empty(2, in_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.bounds[0], self.bounds[1] = -torch.inf, torch.inf

    def forward(self, pair_attr: Tensor) -> Tensor:
        out = self.head(pair_attr.clamp(*self.bounds)).mean(dim=0)
        return out if self.trees is None else self.trees(pair_attr, out)

    def loss(self, inputs: Inputs, target: Tensor) -> Tensor:
        return self.criterion(self.head(inputs["pair_attr"]), target)

    def adapt(self, inputs: Inputs) -> None:
        rows = inputs["pair_attr"]
        self.head.lin_pair.adapt(rows)
        self.bounds = torch.stack(rows.aminmax(dim=0))

    def refine(self, batches: Iterable[tuple[Inputs, Tensor]]) -> None:
        if self.trees is not None:
            self.trees.fit((inputs["pair_attr"], y, self(**inputs)) for inputs, y in batches)
