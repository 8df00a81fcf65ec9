from copy import deepcopy
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter
from torch.nn.functional import leaky_relu
from torch_geometric.nn import Linear, SignedConv
from torch_geometric.nn.inits import glorot, zeros

from torch_geometric_signed._checks import check_choice
from torch_geometric_signed.nn.signed_message_passing import (
    Channels,
    Features,
    SignedMessagePassing,
    weight_of,
)
from torch_geometric_signed.ops import Edges, SignedAdjacency
from torch_geometric_signed.ops.attention import (
    NEGATIVE_SLOPE,
    attend,
    attention_weights,
    per_channel,
)
from torch_geometric_signed.ops.convolve import RelationalLinear
from torch_geometric_signed.ops.edges import NumNodes


class BalancedSignedConv(SignedMessagePassing):
    r"""Propagation by balance theory: a friend's friend and a foe's foe are friends.

    Each node has a balanced half :math:`P` and an unbalanced half :math:`N`. A positive edge
    keeps the halves, a negative edge swaps them, and a neutral edge is ignored. Below,
    :math:`m^+` and :math:`m^-` are means over positive and negative in-neighbours, and
    :math:`N'` mirrors :math:`P'`.

    ``form="sgcn"`` is PyG's ``SignedConv``, from `"Signed Graph Convolutional Network"
    <https://arxiv.org/abs/1808.06354>`_:

    .. math::
        P' = W [m^+(x) \Vert x] \quad \text{(first)}, \qquad
        P' = W [m^+(P) \Vert m^-(N) \Vert P] \quad \text{(deeper)}

    ``form="essrec"`` has the same first layer (ESSRec eq. 5 and 7). Its deeper layers have no
    parameters (eq. 8 and 9); the self term is ours:

    .. math::
        P' = P + (m^+(P) + m^-(N)) / 2

    ``form="attention"`` is SiNP eq. 7 to 10. Each head's :math:`\alpha` is a softmax, over all
    terms of the sum, of :math:`\mathrm{LeakyReLU}(a^\top z_{self} + b^\top z)` for the term's
    mapped features :math:`z`. A first layer has :math:`x` for :math:`P` and no sum over :math:`k`.

    .. math::
        P'_i = \sum_{j \in \mathcal{N}^+(i) \cup \{i\}} \alpha_{ij} W P_j
        + \sum_{k \in \mathcal{N}^-(i)} \alpha_{ik} W N_k

    Args:
        in_channels: The width of ``x`` in a first layer and of each half in a deeper one; a pair
            for bipartite input; -1 to read it from the first input.
        out_channels: The width of each half of the output.
        first_aggr: Whether the input is plain features, not yet two halves.
        bias: Whether the linear maps have a bias.
        form: ``"sgcn"``, ``"essrec"`` or ``"attention"``.
        heads: The number of attention heads, which share ``out_channels`` equally.
        self_term: Whether a node's own features enter its output.
        **kwargs: Arguments of ``MessagePassing``, such as ``aggr`` and ``flow``.

    Shapes:
        - **input:** ``x`` ``[N, in_channels]`` if ``first_aggr``, else ``[N, 2 * in_channels]``;
          the graph; ``edge_sign`` and ``edge_weight`` ``[E]``
        - **output:** ``[N, 2 * out_channels]``

    Example:
        >>> conv = BalancedSignedConv(8, 16, first_aggr=True)
        >>> conv(torch.randn(3, 8), torch.tensor([[0, 1], [2, 2]]), torch.tensor([1, -1])).shape
        torch.Size([3, 32])
    """

    def __init__(
        self,
        in_channels: Channels,
        out_channels: int,
        first_aggr: bool,
        bias: bool = True,
        *,
        form: str = "sgcn",
        heads: int = 1,
        self_term: bool = True,
        **kwargs: Any,
    ) -> None:
        check_choice("form", form, ("sgcn", "essrec", "attention"))
        if heads != 1 and form != "attention":
            raise ValueError("'heads' needs form='attention'")
        if heads < 1 or out_channels % heads:
            raise ValueError(f"{heads} heads cannot share {out_channels} channels equally")
        kwargs.setdefault("aggr", "sum" if form == "attention" else "mean")
        super().__init__(**kwargs)
        self.in_channels, self.out_channels, self.first_aggr = in_channels, out_channels, first_aggr
        self.form, self.heads, self.self_term = form, heads, self_term

        sender, receiver = self.along_flow(in_channels)
        if form == "attention":
            self.lin_pos_l = Linear(sender, out_channels, bias=False)
            self.lin_neg_l = Linear(sender, out_channels, bias=False)
            is_shared = isinstance(in_channels, int)
            self.lin_pos_r = None if is_shared else Linear(receiver, out_channels, bias=False)
            self.lin_neg_r = None if is_shared else Linear(receiver, out_channels, bias=False)
            self.att_sender = Parameter(torch.empty(2 * heads, out_channels // heads))
            self.att_receiver = Parameter(torch.empty(2 * heads, out_channels // heads))
            self.bias = Parameter(torch.empty(2 * out_channels)) if bias else None
        elif form == "sgcn" or first_aggr:
            # Named as in SignedConv, so that either layer loads the other's state.
            width = sender if first_aggr or sender < 0 else 2 * sender
            self.lin_pos_l = Linear(width, out_channels, bias=bias and not self_term)
            self.lin_pos_r = Linear(receiver, out_channels, bias=bias) if self_term else None
            self.lin_neg_l = Linear(width, out_channels, bias=bias and not self_term)
            self.lin_neg_r = Linear(receiver, out_channels, bias=bias) if self_term else None
        elif {sender, receiver} - {-1, out_channels}:
            raise ValueError("A deeper 'essrec' layer has no weights, so it keeps its width")
        self.reset_parameters()

    @classmethod
    def from_signed_conv(cls, conv: SignedConv) -> "BalancedSignedConv":
        """Return a layer with a copy of the weights of PyG's ``SignedConv``, and its output."""
        out = cls(conv.in_channels, conv.out_channels, conv.first_aggr, flow=conv.flow)
        for name, child in conv.named_children():
            setattr(out, name, deepcopy(child))
        out.aggr = conv.aggr
        return out.train(conv.training)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        if self.form == "attention":
            glorot(self.att_sender)
            glorot(self.att_receiver)
            zeros(self.bias)

    def forward(
        self,
        x: Features,
        edge_index: Edges,
        edge_sign: Tensor | None = None,
        edge_weight: Tensor | None = None,
        size: NumNodes = None,
    ) -> Tensor:
        x, x_root, adj = self.orient(x, edge_index, edge_sign, size, edge_weight)
        if not self.first_aggr and x.size(1) % 2:
            raise ValueError(f"A deeper layer needs two equal halves, got {x.size(1)} channels")
        if self.form == "attention":
            return self._attend(x, x_root, adj, edge_weight)
        x_root = x_root if self.self_term else None
        if self.form == "sgcn" or self.first_aggr:
            return self.propagate_linear(adj, x, x_root, edge_weight, self._linear(x, x_root))
        by_sign = torch.stack([x, x.roll(x.size(1) // 2, dims=1)], dim=1)
        total = self.propagate_relations(adj, by_sign, edge_weight, 2, combine=True).squeeze(1)
        return total / 2 if x_root is None else x_root.add(total, alpha=0.5)

    def _linear(self, x: Tensor, x_root: Tensor | None) -> RelationalLinear:
        """Arrange the four small maps as one block matrix for each relation."""
        weight = _side_by_side(self.lin_pos_l, self.lin_neg_l, x.size(1))
        if self.first_aggr:  # A sign feeds its own side.
            weight = weight * _same_side(weight).unsqueeze(1)
        else:  # A sign's map reads a side's own half if it is positive, and else the other half.
            weight = weight.unflatten(0, (2, 1, -1)) * _balance(weight)

        root_weight, biased = None, (self.lin_pos_l, self.lin_neg_l)
        if self.self_term:
            biased = (self.lin_pos_r, self.lin_neg_r)
        if x_root is not None and self.first_aggr:
            root_weight = _side_by_side(*biased, x_root.size(1)).flatten(1)
        elif x_root is not None:
            root_weight = _side_by_side(*biased, x_root.size(1) // 2)
            root_weight = (
                (root_weight * _same_side(root_weight).unsqueeze(1)).flatten(2).flatten(0, 1)
            )
        bias = None if biased[0].bias is None else torch.cat([lin.bias for lin in biased])
        return RelationalLinear(
            weight.reshape(2, x.size(1), -1), root_weight, bias, not self.first_aggr
        )

    def _attend(
        self, x: Tensor, x_root: Tensor | None, adj: SignedAdjacency, edge_weight: Tensor | None
    ) -> Tensor:
        # A first layer has one softmax for each sign; a deeper one has one for both, twice as wide.
        matrix = adj.matrix(2, split_source=True, split_target=self.first_aggr)
        weight = self._value_weight(self.lin_pos_l, self.lin_neg_l, x)
        value, sender = _project(x, weight), self._score(x, weight, self.att_sender)
        receiver = sender.new_zeros(matrix.shape[0], sender.size(1))
        if x_root is not None:
            lins = (self.lin_pos_r or self.lin_pos_l, self.lin_neg_r or self.lin_neg_l)
            own_weight = self._value_weight(*lins, x_root)[:, : 2 if self.first_aggr else 1]
            receiver = self._score(x_root, own_weight, self.att_receiver)

        if self.is_fused and self.reduce == "sum":
            out, log_total = attend(matrix, value, sender, receiver, edge_weight)
        else:
            entries = (matrix.row, matrix.col, adj.edge_sign)
            alpha, log_total = attention_weights(sender, receiver, *entries)
            alpha = alpha if edge_weight is None else alpha * edge_weight.unsqueeze(1)
            by_sign = value.unflatten(0, (-1, 2))
            out = self.propagate_relations(adj, by_sign, alpha, 2, not self.first_aggr).flatten(
                0, 1
            )

        if x_root is not None and self.self_term:  # The node itself joins the softmax.
            logit = leaky_relu(
                receiver + self._score(x_root, own_weight, self.att_sender), NEGATIVE_SLOPE
            )
            share = per_channel((logit - log_total).sigmoid(), out.size(1))
            out = out.lerp(_project(x_root, own_weight).to(out.dtype), share.to(out.dtype))
        out = out.reshape(adj.size[1], 2 * self.out_channels)
        return out if self.bias is None else out + self.bias.to(out.dtype)

    def _value_weight(self, lin_pos: Linear, lin_neg: Linear, x: Tensor) -> Tensor:
        """Return the maps to what a node sends along each sign, as ``[channels, 2, width]``."""
        if self.first_aggr:
            return _side_by_side(lin_pos, lin_neg, x.size(1))
        weight = _side_by_side(lin_pos, lin_neg, x.size(1) // 2)
        return (weight * _balance(weight)).flatten(3).flatten(1, 2).transpose(0, 1)

    def _score(self, x: Tensor, weight: Tensor, att: Tensor) -> Tensor:
        """Return each head's ``att . (x @ weight)``, by folding ``att`` into the weights first."""
        by_head = weight.unflatten(2, (-1, att.size(1)))
        score = _project(x, (by_head * att.view(-1, *by_head.shape[2:])).sum(dim=3))
        return score.to(torch.promote_types(score.dtype, torch.float32))

    def __repr__(self) -> str:
        form = "" if self.form == "sgcn" else f", form={self.form!r}"
        heads = f", heads={self.heads}" if self.form == "attention" else ""
        return (
            f"{type(self).__name__}({self.in_channels}, {self.out_channels}, "
            f"first_aggr={self.first_aggr}{form}{heads})"
        )


def _side_by_side(lin_pos: Linear, lin_neg: Linear, in_channels: int) -> Tensor:
    """Return the weights of the two sides as ``[in_channels, side, out_channels]``."""
    return torch.stack([weight_of(lin, in_channels) for lin in (lin_pos, lin_neg)], dim=1)


def _same_side(like: Tensor) -> Tensor:
    return torch.eye(2, dtype=like.dtype, device=like.device).unsqueeze(2)


def _balance(like: Tensor) -> Tensor:
    """Return ``[sign, half, 1, side, 1]``: 1 where a half reaches a side along an edge."""
    kept = _same_side(like)
    return torch.stack([kept, 1 - kept]).unsqueeze(2)


def _project(x: Tensor, weight: Tensor) -> Tensor:
    """Apply ``[channels, k, width]`` weights, and give each node ``k`` rows."""
    return (x @ weight.flatten(1)).view(-1, weight.size(2))
