"""SiNP's form: multi-head attention over a node's friends, its foes and itself.

Values and scores have two rows for each sender: what it sends along a positive edge, and along a
negative one. A first layer has a softmax for each sign, and so two rows for each receiver too. A
deeper layer has one softmax for both signs, in one row that is twice as wide.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Parameter
from torch.nn.functional import leaky_relu, one_hot
from torch_geometric.nn import Linear

from torch_geometric_signed.nn.conv.signed_message_passing import weight_of
from torch_geometric_signed.ops import SignedAdjacency
from torch_geometric_signed.ops.attention import (
    NEGATIVE_SLOPE,
    attend,
    attention_weights,
    per_channel,
)
from torch_geometric_signed.ops.balance import keep_halves, swap_halves


class _Terms(NamedTuple):
    """The parts of ``alpha = softmax(LeakyReLU(a . z_self + b . z))``, for ``z = x @ W``."""

    sender: Tensor  # b . z
    receiver: Tensor  # a . z_self
    weight: Tensor  # W
    own_weight: Tensor | None  # W for the node itself, if that has features.


def add_parameters(conv: Any, sender: int, receiver: int, bias: bool) -> None:
    width, is_shared = conv.out_channels, isinstance(conv.in_channels, int)
    conv.lin_pos_l, conv.lin_neg_l = (Linear(sender, width, bias=False) for _ in range(2))
    conv.lin_pos_r, conv.lin_neg_r = (
        None if is_shared else Linear(receiver, width, bias=False) for _ in range(2)
    )
    conv.att_sender = Parameter(torch.empty(2 * conv.heads, width // conv.heads))
    conv.att_receiver = Parameter(torch.empty(2 * conv.heads, width // conv.heads))
    conv.bias = Parameter(torch.empty(2 * width)) if bias else None


def forward(
    conv: Any, x: Tensor, x_root: Tensor | None, adj: SignedAdjacency, edge_weight: Tensor | None
) -> Tensor:
    edges = adj.matrix(2, split_source=True, split_target=conv.first_aggr)
    terms = _terms(conv, x, x_root, edges.shape[0])
    value = _project(x, terms.weight)
    if conv.is_fused and conv.reduce == "sum":
        out, log_total = attend(edges, value, terms.sender, terms.receiver, edge_weight)
    else:
        alpha, log_total = attention_weights(*terms[:2], edges.row, edges.col, adj.edge_sign)
        alpha = alpha if edge_weight is None else alpha * edge_weight.unsqueeze(1)
        by_sign = value.unflatten(0, (-1, 2))
        out = conv.propagate_relations(adj, by_sign, alpha, 2, not conv.first_aggr).flatten(0, 1)

    if x_root is not None and terms.own_weight is not None and conv.self_term:
        share = per_channel(_own_share(conv, x_root, terms, log_total), out.size(1))
        out = out.lerp(_project(x_root, terms.own_weight).to(out.dtype), share.to(out.dtype))
    out = out.reshape(adj.size[1], 2 * conv.out_channels)
    return out if conv.bias is None else out + conv.bias.to(out.dtype)


def coefficients(
    conv: Any, x: Tensor, x_root: Tensor | None, adj: SignedAdjacency
) -> tuple[Tensor, Tensor]:
    """Return the edges, with any self-loops last, and their alphas as ``[n, 2 * heads]``."""
    edges = adj.matrix(2, split_source=True, split_target=conv.first_aggr)
    terms, ends = _terms(conv, x, x_root, edges.shape[0]), [adj.source, adj.target]
    alpha, log_total = attention_weights(*terms[:2], edges.row, edges.col, adj.edge_sign)
    if conv.first_aggr:  # An edge counts in the half of its own sign.
        alpha = (one_hot(adj.relation(2).long(), 2).unsqueeze(2) * alpha.unsqueeze(1)).flatten(1)
    if x_root is not None and conv.self_term:
        own = _own_share(conv, x_root, terms, log_total).view(len(x_root), -1)
        alpha = torch.cat([alpha * (1 - own[adj.target]), own])
        ends = [torch.cat([end, torch.arange(len(own), device=end.device)]) for end in ends]
    return torch.stack(conv.along_flow(ends)), alpha


def _terms(conv: Any, x: Tensor, x_root: Tensor | None, num_rows: int) -> _Terms:
    weight = _value_weight(conv, conv.lin_pos_l, conv.lin_neg_l, x)
    sender = _score(x, weight, conv.att_sender)
    if x_root is None:
        return _Terms(sender, sender.new_zeros(num_rows, sender.size(1)), weight, None)
    lins = (conv.lin_pos_r or conv.lin_pos_l, conv.lin_neg_r or conv.lin_neg_l)
    own_weight = _value_weight(conv, *lins, x_root)[:, : 2 if conv.first_aggr else 1]
    return _Terms(sender, _score(x_root, own_weight, conv.att_receiver), weight, own_weight)


def _own_share(conv: Any, x_root: Tensor, terms: Any, log_total: Tensor) -> Tensor:
    """Return the node's own alpha, once it joins a softmax with this log-denominator."""
    logit = terms.receiver + _score(x_root, terms.own_weight, conv.att_sender)
    return (leaky_relu(logit, NEGATIVE_SLOPE) - log_total).sigmoid()


def _value_weight(conv: Any, lin_pos: Linear, lin_neg: Linear, x: Tensor) -> Tensor:
    """Return the maps to what a node sends along each sign, as ``[channels, 2, width]``."""
    if conv.first_aggr:
        return torch.stack([weight_of(lin, x.size(1)) for lin in (lin_pos, lin_neg)], dim=1)
    maps = [weight_of(lin, x.size(1) // 2) for lin in (lin_pos, lin_neg)]
    return torch.stack([keep_halves(*maps), swap_halves(*maps)], dim=1)


def _project(x: Tensor, weight: Tensor) -> Tensor:
    """Apply ``[channels, k, width]`` weights, and give each node ``k`` rows."""
    return (x @ weight.flatten(1)).view(-1, weight.size(2))


def _score(x: Tensor, weight: Tensor, att: Tensor) -> Tensor:
    """Return each head's ``att . (x @ weight)``, by folding ``att`` into the weights first."""
    by_head = weight.unflatten(2, (-1, att.size(1)))
    score = _project(x, (by_head * att.view(-1, *by_head.shape[2:])).sum(dim=3))
    return score.to(torch.promote_types(score.dtype, torch.float32))
