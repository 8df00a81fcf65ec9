"""Multi-head attention over signed edges."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu, pad

from torch_geometric_signed.ops.kernels import spmm
from torch_geometric_signed.ops.matrix import SparseMatrix

NEGATIVE_SLOPE = 0.2


class Scores(NamedTuple):
    """Each head's halves of the attention logits; a logit is LeakyReLU of two halves' sum."""

    sender: Tensor  # [heads, num_cols]
    receiver: Tensor  # [heads, num_rows]
    own: Tensor  # [heads, num_rows]: a row's score as its own sender, or -inf for none


def attention_weights(scores: Scores, row: Tensor, col: Tensor) -> tuple[Tensor, Tensor]:
    """Take a softmax over each row's entries and the row itself, along the scores' last axis.

    An entry whose column lies one past the last gets no weight.
    """
    row, col = (index.expand(*scores.own.shape[:-1], -1) for index in (row, col))
    sender = pad(scores.sender, (0, 1), value=-torch.inf).gather(-1, col)
    logit = leaky_relu(sender + scores.receiver.gather(-1, row), NEGATIVE_SLOPE)
    own_logit = leaky_relu(scores.own + scores.receiver, NEGATIVE_SLOPE)
    with torch.no_grad():
        peak = own_logit.clamp(min=torch.finfo(logit.dtype).min)
        peak.scatter_reduce_(-1, row, logit, "amax")
    weight, own_weight = (logit - peak.gather(-1, row)).exp_(), (own_logit - peak).exp_()
    total = own_weight.scatter_add(-1, row, weight)
    total = total.masked_fill(total == 0, 1)
    return weight / total.gather(-1, row), own_weight / total


def attended_columns(matrix: SparseMatrix) -> Tensor:
    """Return the entries' columns as :func:`attention_weights` takes them; zeros are left out."""
    col = matrix.col.long()
    return col if matrix.value is None else col.masked_fill(matrix.value == 0, matrix.shape[1])


def attend(
    matrix: SparseMatrix, scores: Scores, value: Tensor, own: Tensor, edge_weight: Tensor | None
) -> Tensor:
    """Sum ``value`` over each row's entries, and ``own``, by their attention weights.

    ``value`` is ``[num_cols, heads, channels]``; ``own`` and the result have ``num_rows``. Heads
    run one by one on sorted entries, so that every per-edge tensor stays in the cache.
    """
    (ptr, index, order), (ptr_t, index_t, order_t) = matrix.layout(), matrix.t().layout()
    row, col = matrix.row.long()[order], attended_columns(matrix)[order]
    position = torch.arange(order.size(0), device=order.device)
    to_transposed = torch.empty_like(order).index_copy(0, order, position)[order_t]
    edge_weight = None if edge_weight is None else edge_weight.index_select(0, order)

    out = []
    for *score, value_of_head, own_of_head in zip(
        *(t.unbind(0) for t in scores), value.unbind(1), own.unbind(1), strict=True
    ):
        weight, own_weight = attention_weights(Scores(*score), row, col)
        weight = weight if edge_weight is None else weight * edge_weight
        weight_t = weight.index_select(0, to_transposed) if torch.is_grad_enabled() else None
        total = spmm(value_of_head, weight, ptr, index, weight_t, ptr_t, index_t)
        out.append(torch.addcmul(total, own_weight.unsqueeze(1).to(total.dtype), own_of_head))
    return torch.stack(out, dim=1)
