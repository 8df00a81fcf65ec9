"""Terms that several models' losses share."""

import torch
from torch import Tensor

from torch_geometric_signed.nn.models.base import ends


def mean_by_class(values: Tensor, label: Tensor, num_classes: int) -> Tensor:
    """Average the values of each class by itself; one that does not occur gets 0."""
    member = (label == torch.arange(num_classes, device=label.device).unsqueeze(1)).to(values.dtype)
    return member @ values / member.sum(dim=1).clamp(min=1)


def balance_loss(z: Tensor, pairs: Tensor, sign: Tensor, others: Tensor) -> Tensor:
    """Return how far friends lie beyond, and foes within, the distance to a third node.

    Each sign is averaged by itself.
    """
    source, target = ends(z, z, pairs)
    gap = (source - target).square().sum(1) - (source - z.index_select(0, others)).square().sum(1)
    return mean_by_class((gap * sign).relu(), sign.sign() + 1, 3).sum()
