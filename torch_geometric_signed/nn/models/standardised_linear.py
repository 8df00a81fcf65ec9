import torch
from torch import Tensor
from torch.nn import Linear
from torch.nn.functional import linear

# Added to each variance, so that a rare feature is not blown up.
_VARIANCE_FLOOR = 0.2


class StandardisedLinear(Linear):
    """A linear map of centred and scaled inputs, which trains in far fewer steps.

    The scaling is folded into the weights, so it costs nothing per row. After training, inputs are
    held within the range that training saw: a node without links, where there was none to learn
    from, then counts as one with few, and does not send the network off to extrapolate.
    """

    centre: Tensor
    scale: Tensor
    low: Tensor
    high: Tensor

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__(in_features, out_features)
        self.register_buffer("centre", torch.zeros(in_features))
        self.register_buffer("scale", torch.ones(in_features))
        self.register_buffer("low", torch.full((in_features,), -torch.inf))
        self.register_buffer("high", torch.full((in_features,), torch.inf))

    def adapt(self, x: Tensor) -> None:
        """Fix the centre and the scale from a sample of inputs."""
        variance, self.centre = torch.var_mean(x.detach(), dim=0, correction=0)
        self.scale = (variance + _VARIANCE_FLOOR).rsqrt() * 0.5
        self.low, self.high = x.detach().aminmax(dim=0)

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            self.low = torch.minimum(self.low, x.detach().amin(dim=0))
            self.high = torch.maximum(self.high, x.detach().amax(dim=0))
        else:
            x = x.clamp(self.low, self.high)
        weight = self.weight * self.scale
        return linear(x, weight, self.bias - weight @ self.centre)
