from typing import Any

import torch
from torch import Tensor

from torch_geometric_signed.nn.models.base import Inputs, LinkSignModel, ends


class EmbeddingModel(LinkSignModel):
    """Node embeddings with an objective of their own, and a logistic regression on top.

    This is how the baselines' papers predict signs. The regression on a pair's two embeddings
    follows them by one Newton step in each call of ``loss``, and has no effect on them.

    Args:
        channels: The width of the embeddings.
    """

    regression: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("regression", torch.zeros(2 * channels + 1))

    def objective(self, z: Tensor, inputs: Inputs, sign: Tensor) -> Tensor:
        """Return the model's own loss for the embeddings ``z`` and a step's signed pairs."""
        raise NotImplementedError

    def forward(self, pairs: Tensor, **summary: Any) -> Tensor:
        """Return the logit that each of the ``[2, P]`` pairs is positive."""
        return _features(self.embeddings(summary), pairs) @ self.regression

    def loss(self, inputs: Inputs, target: Tensor) -> Tensor:
        z = self.embeddings(inputs)
        if self.training:
            self._follow(_features(z.detach(), inputs["pairs"]), target)
        return self.objective(z, inputs, target)

    def _follow(self, x: Tensor, sign: Tensor) -> None:
        """Take a Newton step with the greatest curvature there can be, so it never overshoots."""
        error = (x @ self.regression).sigmoid() - (sign > 0).to(x.dtype)
        curvature = (x.t() @ x / 4).double()
        curvature.diagonal().mul_(1 + 1e-5).add_(1)  # The L2 term, and a margin for rounding.
        slope = (x.t() @ error + self.regression).double()
        self.regression -= torch.linalg.solve_ex(curvature, slope)[0].to(x.dtype)


def _features(z: Tensor, pairs: Tensor) -> Tensor:
    """Return both ends' embeddings, at a spread of 1 whatever their size, and a constant."""
    spread, centre = torch.std_mean(z, dim=0, correction=0)
    z = (z - centre) / (spread + 1e-6)
    return torch.cat([*ends(z, z, pairs), z.new_ones(pairs.size(1), 1)], dim=1)
