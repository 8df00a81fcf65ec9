import torch
from torch import Tensor
from torch.nn import Linear, Parameter
from torch.nn.functional import dropout, silu

from torch_geometric_signed.nn.models.standardised_linear import StandardisedLinear

# Pairs scored at one time: small temporaries are reused by the allocator and stay in the cache.
_BLOCK = 8192
# With so many training pairs that have an isolated end, their correction counts by half.
_HALF_TRUST = 20


class EnsembleMLP(torch.nn.Module):
    """Several small MLPs, run as one, that each turn ``[P, F]`` into a row of ``[members, P]``.

    Trained apart and then averaged, they overfit far less than one wide MLP. In training, each does
    without another ``dropout`` share of its inputs at each step.
    """

    def __init__(self, in_channels: int, hidden: int, members: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.dropout = dropout
        self.lin_pair = StandardisedLinear(in_channels, members * hidden)
        self.weight = Parameter(torch.empty(members, hidden, hidden // 2))
        self.bias = Parameter(torch.empty(members, 1, hidden // 2))
        self.out_weight = Parameter(torch.empty(members, hidden // 2, 1))
        self.out_bias = Parameter(torch.empty(members, 1, 1))
        EnsembleMLP.reset_parameters(self)

    def reset_parameters(self) -> None:
        self.lin_pair.reset_parameters()
        torch.nn.init.normal_(self.weight, std=self.weight.size(1) ** -0.5)
        torch.nn.init.normal_(self.out_weight, std=0.05)
        torch.nn.init.zeros_(self.bias)
        torch.nn.init.zeros_(self.out_bias)

    def forward(self, *inputs: Tensor) -> Tensor:
        blocks = zip(*(rows.split(_BLOCK) for rows in inputs), strict=True)
        return torch.cat([self._later_layers(self._first_layer(*b)) for b in blocks], dim=1)

    def _first_layer(self, *inputs: Tensor) -> Tensor:
        """Return a column for each pair, so that each member's rows are contiguous."""
        weight, bias = self.lin_pair.folded(self._mask(inputs[0]))
        return torch.addmm(bias.unsqueeze(1), weight, inputs[0].t())

    def _later_layers(self, h: Tensor) -> Tensor:
        h = silu(h).unflatten(0, self.weight.shape[:2])
        h = silu(torch.baddbmm(self.bias.mT, self.weight.mT, h))
        return torch.baddbmm(self.out_bias, self.out_weight.mT, h).squeeze(1)

    def _mask(self, x: Tensor) -> Tensor | float:
        """Return factors for the first layer's weights, which drop columns of its input."""
        if not (self.training and self.dropout):
            return 1.0
        members, hidden = self.weight.shape[:2]
        return dropout(x.new_ones(members, x.size(1)), self.dropout).repeat_interleave(hidden, 0)


class EnsembleHead(EnsembleMLP):
    """An :class:`EnsembleMLP` of a pair's features and of its two ends' embeddings.

    Its output corrects a baseline. For a pair with an end of which nothing is known, it counts only
    as far as training met such pairs: without any, it would be an extrapolation.
    """

    isolated_seen: Tensor

    def __init__(
        self, pair_channels: int, node_channels: int, hidden: int, members: int, dropout: float = 0
    ) -> None:
        super().__init__(pair_channels, hidden, members, dropout)
        self.lin_ends = Linear(3 * node_channels, members * hidden, bias=False)
        self.register_buffer("isolated_seen", torch.zeros(2))

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.lin_ends.reset_parameters()
        self.isolated_seen.zero_()

    def forward(self, *inputs: Tensor) -> Tensor:
        """Take ``P`` rows each of the features, the two embeddings, and a mask of isolated ends."""
        out = super().forward(*inputs[:3])
        if self.training:
            return out
        trust = self.isolated_seen / (self.isolated_seen + _HALF_TRUST)
        return out * torch.where(inputs[3], trust, 1).prod(dim=1)

    def count_isolated(self, isolated: Tensor) -> None:
        """Note the training pairs that have an isolated end; each must come only once."""
        self.isolated_seen += isolated.sum(dim=0)

    def _first_layer(self, *inputs: Tensor) -> Tensor:
        features, a, b = inputs
        ends = torch.cat([a, b, a * b], dim=1)
        weight = self.lin_ends.weight * self._mask(ends)
        return super()._first_layer(features).addmm(weight, ends.t())
