"""Terms that several models' losses share."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from torch_geometric_signed.features.base import pair_rows


def sign_loss(logit: Tensor, sign: Tensor) -> Tensor:
    """Return the cross-entropy of logits, averaged over any leading axes too."""
    return binary_cross_entropy_with_logits(logit, (sign > 0).to(logit.dtype).expand_as(logit))


def squared_error(output: Tensor, target: Tensor) -> Tensor:
    return (output - target).square().mean()


def mean_by_class(values: Tensor, label: Tensor, num_classes: int) -> Tensor:
    """Average the values of each class by itself; one that does not occur gets 0."""
    member = (label == torch.arange(num_classes, device=label.device).unsqueeze(1)).to(values.dtype)
    return member @ values / member.sum(dim=1).clamp(min=1)


def balance_loss(z: Tensor, pairs: Tensor, sign: Tensor, others: Tensor) -> Tensor:
    """Return how far friends lie beyond, and foes within, the distance to a third node.

    Each sign is averaged by itself.
    """
    source, target = pair_rows(z, z, pairs)
    gap = (source - target).square().sum(1) - (source - z.index_select(0, others)).square().sum(1)
    return mean_by_class((gap * sign).relu(), sign.sign() + 1, 3).sum()
