import torch
from torch import Tensor
from torch.nn import Linear, Parameter
from torch.nn.functional import dropout, silu

from torch_geometric_signed.nn.models.standardised_linear import StandardisedLinear

# Pairs scored at one time: small temporaries are reused by the allocator and stay in the cache.
_BLOCK = 8192
# With so many training pairs that have an isolated end, their correction counts by half.
_HALF_TRUST = 20


class EnsembleHead(torch.nn.Module):
    """Several small MLPs, run as one, that each score a pair from its features and its two ends.

    Trained apart and then averaged, they overfit far less than one wide MLP. Their output corrects
    a baseline. For a pair with an end of which nothing is known, it counts only as far as training
    met such pairs: without any, it would be an extrapolation. In training, each MLP does without
    another ``dropout`` share of its inputs at each step.
    """

    isolated_seen: Tensor

    def __init__(
        self, pair_channels: int, node_channels: int, hidden: int, members: int, dropout: float = 0
    ) -> None:
        super().__init__()
        self.dropout = dropout
        self.lin_pair = StandardisedLinear(pair_channels, members * hidden)
        self.lin_ends = Linear(3 * node_channels, members * hidden, bias=False)
        self.weight = Parameter(torch.empty(members, hidden, hidden // 2))
        self.bias = Parameter(torch.empty(members, 1, hidden // 2))
        self.out_weight = Parameter(torch.empty(members, hidden // 2, 1))
        self.out_bias = Parameter(torch.empty(members, 1, 1))
        self.register_buffer("isolated_seen", torch.zeros(2))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.isolated_seen.zero_()
        self.lin_pair.reset_parameters()
        self.lin_ends.reset_parameters()
        torch.nn.init.normal_(self.weight, std=self.weight.size(1) ** -0.5)
        torch.nn.init.normal_(self.out_weight, std=0.05)
        torch.nn.init.zeros_(self.bias)
        torch.nn.init.zeros_(self.out_bias)

    def forward(self, features: Tensor, a: Tensor, b: Tensor, isolated: Tensor) -> Tensor:
        """Return ``[members, P]`` from ``P`` rows each; ``isolated`` is a ``[P, 2]`` mask."""
        rows = (t.split(_BLOCK) for t in (features, a, b))
        out = torch.cat([self._score(*block) for block in zip(*rows, strict=True)], dim=1)
        if self.training:
            return out
        trust = self.isolated_seen / (self.isolated_seen + _HALF_TRUST)
        return out * torch.where(isolated, trust, 1).prod(dim=1)

    def count_isolated(self, isolated: Tensor) -> None:
        """Note the training pairs that have an isolated end; each must come only once."""
        self.isolated_seen += isolated.sum(dim=0)

    def _score(self, features: Tensor, a: Tensor, b: Tensor) -> Tensor:
        weight, bias = self.lin_pair.folded(self._mask(features))
        ends = torch.cat([a, b, a * b], dim=1)
        # With a column for each pair, each member's rows are contiguous.
        h = torch.addmm(bias.unsqueeze(1), weight, features.t())
        h = h.addmm(self.lin_ends.weight * self._mask(ends), ends.t())
        h = silu(h).unflatten(0, self.weight.shape[:2])
        h = silu(torch.baddbmm(self.bias.mT, self.weight.mT, h))
        return torch.baddbmm(self.out_bias, self.out_weight.mT, h).squeeze(1)

    def _mask(self, x: Tensor) -> Tensor | float:
        """Return factors for the first layer's weights, which drop columns of its input."""
        if not (self.training and self.dropout):
            return 1.0
        members, hidden = self.weight.shape[:2]
        return dropout(x.new_ones(members, x.size(1)), self.dropout).repeat_interleave(hidden, 0)
