from typing import Any

import torch
from torch import Tensor

from torch_geometric_signed.features.base import pair_rows
from torch_geometric_signed.nn.models.base import Inputs, LinkSignModel


class EmbeddingModel(LinkSignModel):
    r"""Node embeddings with an objective of their own, and a logistic regression on top.

    This is how the baselines' papers predict signs: :math:`w^\top [z_u \Vert z_v \Vert 1]`, on
    standardised embeddings. The regression follows them by one Newton step in each call of
    :meth:`training_step`, and has no effect on them. ``forward`` takes ``pairs`` ``[2, P]`` and the
    entries of ``summarise``, and returns ``[P]`` logits.

    Args:
        channels: The width of the embeddings.

    Example:
        >>> from torch_geometric_signed.datasets import generate_signed_network
        >>> from torch_geometric_signed.nn.models.baselines import SGCN
        >>> data, model = generate_signed_network(50, 300), SGCN()
        >>> model(data.edge_index[:, :4], **model.summarise(data)).shape
        torch.Size([4])
    """

    regression: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("regression", torch.zeros(2 * channels + 1))

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.regression.zero_()

    def objective(self, z: Tensor, inputs: Inputs, sign: Tensor) -> Tensor:
        """Return the model's own loss for the embeddings ``z`` and a step's signed pairs."""
        raise NotImplementedError

    def forward(self, pairs: Tensor, z: Tensor | None = None, **summary: Any) -> Tensor:
        """Return the logit that each of the ``[2, P]`` pairs is positive."""
        z = _standardised(self.embeddings(summary)) if z is None else z
        return _features(z, pairs) @ self.regression

    def freeze(self, summary: Inputs) -> Inputs:
        return summary | {"z": _standardised(self.embeddings(summary))}

    def loss(self, inputs: Inputs, target: Tensor) -> Tensor:
        return self.objective(self.embeddings(inputs), inputs, target)

    def training_step(self, inputs: Inputs, target: Tensor) -> Tensor:
        z = self.embeddings(inputs)
        self._newton_step(_features(_standardised(z.detach()), inputs["pairs"]), target)
        return self.objective(z, inputs, target)

    def _newton_step(self, x: Tensor, target: Tensor) -> None:
        """Assume the greatest curvature there can be, so that the step never overshoots."""
        error = (x @ self.regression).sigmoid() - (target > 0).to(x.dtype)
        curvature = (x.t() @ x / 4).double()
        curvature.diagonal().mul_(1 + 1e-5).add_(1)  # The L2 term, and a margin for rounding.
        slope = (x.t() @ error + self.regression).double()
        self.regression -= torch.linalg.solve_ex(curvature, slope)[0].to(x.dtype)


def _standardised(z: Tensor) -> Tensor:
    spread, centre = torch.std_mean(z, dim=0, correction=0)
    return (z - centre) / (spread + 1e-6)


def _features(z: Tensor, pairs: Tensor) -> Tensor:
    """Return both ends' embeddings, and a constant."""
    return torch.cat([*pair_rows(z, z, pairs), z.new_ones(pairs.size(1), 1)], dim=1)
