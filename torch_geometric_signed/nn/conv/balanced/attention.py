"""SiNP's form: multi-head attention over a node's friends, its foes and itself.

Values and scores have two rows for each sender: what it sends along a positive edge, and along a
negative one. A first layer has a softmax for each sign, and so two rows for each receiver too. A
deeper layer has one softmax for both signs, in one row that is twice as wide.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Parameter
from torch.nn.functional import leaky_relu, linear, one_hot, pad
from torch_geometric.nn import Linear

from torch_geometric_signed.nn.conv.signed_message_passing import weight_of
from torch_geometric_signed.ops import SignedAdjacency, SparseMatrix
from torch_geometric_signed.ops.attention import (
    NEGATIVE_SLOPE,
    attend,
    attention_weights,
    per_channel,
)
from torch_geometric_signed.ops.balance import TO_BOTH_SIGNS, block_matrix


class _Terms(NamedTuple):
    """The parts of ``alpha = softmax(LeakyReLU(a . z_self + b . z))``, for ``z = x @ W``."""

    sender: Tensor  # b . z
    receiver: Tensor  # a . z_self
    weight: Tensor  # W
    own_weight: Any  # W for the node itself, if that has features.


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
    conv: Any, x: Tensor, x_root: Any, adj: SignedAdjacency, edge_weight: Tensor | None
) -> Tensor:
    edges = adj.matrix(2, split_source=True, split_target=conv.first_aggr)
    terms = _terms(conv, x, x_root, edges.shape[0])
    value = _project(x, terms.weight)
    has_own = x_root is not None and conv.self_term
    if conv.is_fused and conv.reduce == "sum":
        sender = terms.sender
        if has_own:  # The node itself is one more entry, which may need a row of its own to send.
            is_sender = x_root is x and conv.lin_pos_r is None
            edges = _with_self_loops(adj, conv.first_aggr, is_sender)
            if not is_sender:
                value = torch.cat([value, _project(x_root, terms.own_weight)])
                sender = torch.cat([sender, _score(x_root, terms.own_weight, conv.att_sender)])
            edge_weight = (
                None if edge_weight is None else pad(edge_weight, (0, edges.shape[0]), value=1)
            )
        out = attend(edges, value, sender, terms.receiver, edge_weight)
    else:
        alpha, log_total = attention_weights(*terms[:2], edges.row, edges.col, adj.edge_sign)
        alpha = alpha if edge_weight is None else alpha * edge_weight.unsqueeze(1)
        by_sign = value.unflatten(0, (-1, 2))
        out = conv.propagate_relations(adj, by_sign, alpha, 2, not conv.first_aggr).flatten(0, 1)
        if has_own:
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
    own_weight = weight
    if conv.lin_pos_r is not None or x_root.size(1) != x.size(1):
        lins = (conv.lin_pos_r or conv.lin_pos_l, conv.lin_neg_r or conv.lin_neg_l)
        own_weight = _value_weight(conv, *lins, x_root)
    own_weight = own_weight if conv.first_aggr else own_weight[:1]
    return _Terms(sender, _score(x_root, own_weight, conv.att_receiver), weight, own_weight)


def _with_self_loops(adj: SignedAdjacency, first_aggr: bool, is_sender: bool) -> SparseMatrix:
    """Add an entry to each row: from the node's own place among the senders, or from a new one."""

    def build() -> SparseMatrix:
        edges = adj.matrix(2, split_source=True, split_target=first_aggr)
        num_rows, num_cols = edges.shape
        row = torch.arange(num_rows, device=edges.row.device)
        col = row * (1 if first_aggr else 2) if is_sender else row + num_cols
        shape = num_rows, num_cols if is_sender else num_cols + num_rows
        counted = pad(edges.values(), (0, num_rows), value=1)
        return SparseMatrix(
            torch.cat([edges.row, row]), torch.cat([edges.col, col]), shape, counted
        )

    return adj.derived(("self-loops", first_aggr, is_sender), build)


def _own_share(conv: Any, x_root: Tensor, terms: Any, log_total: Tensor) -> Tensor:
    """Return the node's own alpha, once it joins a softmax with this log-denominator."""
    logit = terms.receiver + _score(x_root, terms.own_weight, conv.att_sender)
    return (leaky_relu(logit, NEGATIVE_SLOPE) - log_total).sigmoid()


def _value_weight(conv: Any, lin_pos: Linear, lin_neg: Linear, x: Tensor) -> Tensor:
    """Return the maps to what a node sends along each sign, as ``[2, width, channels]``."""
    if conv.first_aggr:
        return torch.stack([weight_of(lin, x.size(1)) for lin in (lin_pos, lin_neg)])
    maps = [weight_of(lin, x.size(1) // 2) for lin in (lin_pos, lin_neg)]
    return block_matrix(2 * maps, TO_BOTH_SIGNS).view(2, -1, x.size(1))


def _project(x: Tensor, weight: Tensor) -> Tensor:
    """Apply ``[k, width, channels]`` weights, and give each node ``k`` rows."""
    return linear(x, weight.flatten(0, 1)).view(-1, weight.size(1))


def _score(x: Tensor, weight: Tensor, att: Tensor) -> Tensor:
    """Return each head's ``att . (weight @ x)``, by folding ``att`` into the weights first."""
    by_head = weight.unflatten(1, (-1, att.size(1)))
    score = _project(x, (by_head * att.view(-1, *by_head.shape[1:3], 1)).sum(dim=2))
    return score.to(torch.promote_types(score.dtype, torch.float32))
