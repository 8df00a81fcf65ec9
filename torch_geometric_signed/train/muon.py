"""An optimiser that fits small MLPs in about half of AdamW's steps."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

# The odd polynomial that each round applies to the singular values. It is steep at 0, and leaves
# them near 1 (Jordan et al., 2024).
_POLYNOMIAL, _ROUNDS = (3.4445, -4.775, 2.0315), 4


class Muon(torch.optim.AdamW):
    """AdamW, except that matrices follow their momentum with its singular values evened out.

    Correlated features leave many directions with a small gradient, which so move as fast as the
    others. A parameter with three axes is a stack of matrices. ``torch.optim.Muon`` takes neither
    those nor vectors.

    Args:
        params: The parameters.
        matrix_step: The root mean square of a matrix's step, as a multiple of ``lr``.
        l2: The weight of an L2 term in the loss.
        **kwargs: The arguments of ``AdamW``. The first of the ``betas`` serves matrices too.
    """

    def __init__(
        self, params: Iterable[Tensor], matrix_step: float, l2: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(params, **kwargs)
        self.matrix_step, self.l2 = matrix_step, l2

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Take one step, which uses up the matrices' gradients."""
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                if self.l2:
                    weight.grad.add_(weight, alpha=self.l2)
                if weight.dim() > 1 and min(weight.shape[-2:]) > 1:
                    self._step_of_matrix(weight, weight.grad, group)
                    weight.grad = None
        super().step()

    def _step_of_matrix(self, weight: Tensor, grad: Tensor, group: dict[str, Any]) -> None:
        state, beta = self.state[weight], group["betas"][0]
        if not state:  # AdamW expects a count of steps in any state that it loads.
            state.update(momentum=torch.zeros_like(weight), step=torch.zeros(()))
        ahead = grad.lerp(state["momentum"].lerp_(grad, 1 - beta), beta)
        size = group["lr"] * self.matrix_step * max(weight.shape[-2:]) ** 0.5
        weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(evened_out(ahead), alpha=size)


def evened_out(matrices: Tensor) -> Tensor:
    """Return matrices with the same singular vectors, and singular values near 1."""
    if matrices.size(-2) > matrices.size(-1):
        return evened_out(matrices.mT).mT
    x = matrices.reshape(-1, *matrices.shape[-2:])
    x = x / (torch.linalg.matrix_norm(x, keepdim=True) + 1e-12)
    linear, cubic, quintic = _POLYNOMIAL
    for _ in range(_ROUNDS):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x.view(matrices.shape)
