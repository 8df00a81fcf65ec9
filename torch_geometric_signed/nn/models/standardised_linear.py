import torch
from torch import Tensor
from torch.nn import Linear
from torch.nn.functional import linear

# Added to each variance, so that a rare feature is not blown up.
_VARIANCE_FLOOR = 0.2


class StandardisedLinear(Linear):
    """A linear map of centred and scaled inputs, which trains in far fewer steps.

    The scaling is folded into the weights, so it costs nothing per row.
    """

    centre: Tensor
    scale: Tensor

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__(in_features, out_features)
        self.register_buffer("centre", torch.zeros(in_features))
        self.register_buffer("scale", torch.ones(in_features))

    def reset_parameters(self) -> None:
        super().reset_parameters()
        if hasattr(self, "scale"):  # Linear's constructor calls this too.
            self.centre.zero_()
            self.scale.fill_(1)

    def adapt(self, x: Tensor) -> None:
        """Fix the centre and the scale from a sample of inputs."""
        variance, self.centre = torch.var_mean(x.detach(), dim=0, correction=0)
        self.scale = (variance + _VARIANCE_FLOOR).rsqrt() * 0.5

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, *self.folded())

    def folded(self, mask: Tensor | float = 1.0) -> tuple[Tensor, Tensor]:
        """Return the weight and the bias for raw inputs, with the weight times a ``mask``."""
        weight = self.weight * (self.scale * mask)
        return weight, self.bias - weight @ self.centre
