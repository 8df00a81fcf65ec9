import torch
from torch import Tensor

from torch_geometric_signed.nn.models.base import Inputs, PairModel
from torch_geometric_signed.nn.models.ensemble_head import EnsembleMLP

# With so many training lists, the learned score counts by half.
_HALF_TRUST = 30


class ListRanker(PairModel):
    r"""Scores a user's candidate items from features :math:`f`.

    The first feature is a plain score, and the second the logarithm of the item's likes.

    .. math::
        \mathrm{score} = (1 - t) f_0 + t \Big(f_1 + \frac{1}{M} \sum_m \mathrm{MLP}_m(f)\Big),
        \quad t = \frac{n}{n + 30}

    Here :math:`n` is the number of training lists, so that a few of them change little. With
    many, the MLPs start from the most-liked list, and leave it only where the likes say so.

    Args:
        in_channels: The number of features.
        hidden: The width of each MLP.
        members: The number of MLPs.

    Shapes:
        - **input:** ``pair_attr`` ``[..., in_channels]``
        - **output:** ``[...]``

    Example:
        >>> ListRanker(3)(torch.tensor([[2.0, 0, 0], [1, 5, 5]])).tolist()
        [2.0, 1.0]
    """

    inductive = True
    lists_seen: Tensor

    def __init__(self, in_channels: int, *, hidden: int = 16, members: int = 2) -> None:
        super().__init__()
        self.head = EnsembleMLP(in_channels, hidden, members, dropout=0.03)
        self.register_buffer("lists_seen", torch.zeros(()))

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.lists_seen.zero_()

    def forward(self, pair_attr: Tensor) -> Tensor:
        return self._each_member(pair_attr).mean(dim=0)

    def loss(self, inputs: Inputs, target: Tensor) -> Tensor:
        return self.criterion(self._each_member(inputs["pair_attr"]), target)

    def adapt(self, inputs: Inputs) -> None:
        self.head.lin_pair.adapt(inputs["pair_attr"].flatten(0, -2))
        self.lists_seen.fill_(len(inputs["pair_attr"]))

    def _each_member(self, pair_attr: Tensor) -> Tensor:
        correction = self.head(pair_attr.flatten(0, -2)).unflatten(1, pair_attr.shape[:-1])
        trust = self.lists_seen / (self.lists_seen + _HALF_TRUST)
        return torch.lerp(pair_attr[..., 0], pair_attr[..., 1] + correction, trust)
