"""Attention in plain operators. An entry's logit is ``LeakyReLU(sender[col] + receiver[row])``."""

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from torch_geometric_signed.ops.cache import constant

NEGATIVE_SLOPE = 0.2
# Stands for the logarithm of zero, without the NaNs that infinity brings to gradients.
LOG_ZERO = -1e30


def head_channels(like: Tensor, heads: int, width: int) -> Tensor:
    """Return ``[heads, width]``, with ones where a channel belongs to a head."""
    return _head_channels(heads, width, like.dtype, like.device)


@constant
def _head_channels(heads: int, width: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.eye(heads, dtype=dtype, device=device).repeat_interleave(width // heads, dim=1)


def per_channel(x: Tensor, width: int) -> Tensor:
    """Repeat each head's number for its channels; as a product, since broadcasting is slow here."""
    return x @ head_channels(x, x.size(1), width)


def attention_weights(
    sender: Tensor, receiver: Tensor, row: Tensor, col: Tensor, counted: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the softmax over each row's counted entries, and the log of its denominator."""
    is_left_out = (counted == 0).unsqueeze(1)
    logit = leaky_relu(sender.index_select(0, col) + receiver.index_select(0, row), NEGATIVE_SLOPE)
    logit = logit.masked_fill(is_left_out, LOG_ZERO)
    slot = row.long().unsqueeze(1).expand_as(logit)
    peak = torch.full_like(receiver, LOG_ZERO).scatter_reduce(0, slot, logit.detach(), "amax")
    weight = (logit - peak.index_select(0, row)).exp()
    total = torch.zeros_like(receiver).scatter_add(0, slot, weight)
    # Not clamp(min=1): a lone entry's total is exactly 1, where clamp's gradient varies by version.
    total = total.masked_fill(total == 0, 1)
    return (weight / total.index_select(0, row)).masked_fill(is_left_out, 0), peak + total.log()
