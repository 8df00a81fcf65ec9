import torch
from torch import Tensor
from torch.nn import Linear, Parameter
from torch.nn.functional import silu

from torch_geometric_signed.nn.models.base import ends
from torch_geometric_signed.nn.models.standardised_linear import StandardisedLinear

# Pairs scored at one time: small temporaries are reused by the allocator and stay in the cache.
_BLOCK = 8192


class EnsembleHead(torch.nn.Module):
    """Several small MLPs, run as one, that each score a pair from its features and its two ends.

    Trained apart and then averaged, they overfit far less than one wide MLP.
    """

    def __init__(self, pair_channels: int, node_channels: int, hidden: int, members: int) -> None:
        super().__init__()
        self.lin_pair = StandardisedLinear(pair_channels, members * hidden)
        self.lin_ends = Linear(3 * node_channels, members * hidden, bias=False)
        self.weight = Parameter(torch.empty(members, hidden, hidden // 2))
        self.bias = Parameter(torch.empty(members, 1, hidden // 2))
        self.out_weight = Parameter(torch.empty(members, hidden // 2, 1))
        self.out_bias = Parameter(torch.empty(members, 1, 1))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.lin_pair.reset_parameters()
        self.lin_ends.reset_parameters()
        torch.nn.init.normal_(self.weight, std=self.weight.size(1) ** -0.5)
        torch.nn.init.normal_(self.out_weight, std=0.05)
        torch.nn.init.zeros_(self.bias)
        torch.nn.init.zeros_(self.out_bias)

    def forward(self, features: Tensor, first: Tensor, second: Tensor, pairs: Tensor) -> Tensor:
        """Return ``[members, num_pairs]``."""
        a, b = ends(first, second, pairs)
        rows = (t.split(_BLOCK) for t in (features, a, b))
        return torch.cat([self._score(*block) for block in zip(*rows, strict=True)], dim=1)

    def _score(self, features: Tensor, a: Tensor, b: Tensor) -> Tensor:
        h = self.lin_pair(features).addmm(torch.cat([a, b, a * b], dim=1), self.lin_ends.weight.t())
        h = silu(h).unflatten(1, self.weight.shape[:2]).transpose(0, 1)
        h = silu(torch.baddbmm(self.bias, h, self.weight))
        return torch.baddbmm(self.out_bias, h, self.out_weight).squeeze(2)
