from copy import deepcopy
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter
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
from torch_geometric_signed.ops.attention import Scores, attend, attended_columns, attention_weights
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
        pos, neg = weight_of(self.lin_pos_l, x.size(1)), weight_of(self.lin_neg_l, x.size(1))
        if self.first_aggr:
            weight = torch.block_diag(pos, neg)
        else:
            (pos_friend, pos_foe), (neg_friend, neg_foe) = pos.chunk(2), neg.chunk(2)
            swapped = torch.block_diag(pos_foe, neg_foe).roll(x.size(1) // 2, dims=0)
            weight = torch.cat([torch.block_diag(pos_friend, neg_friend), swapped])

        root_weight, biased = None, (self.lin_pos_l, self.lin_neg_l)
        if self.self_term:
            biased = (self.lin_pos_r, self.lin_neg_r)
        if x_root is not None:
            width = x_root.size(1) if self.first_aggr else x_root.size(1) // 2
            roots = [weight_of(lin, width) for lin in biased]
            root_weight = torch.cat(roots, dim=1) if self.first_aggr else torch.block_diag(*roots)
        bias = None if biased[0].bias is None else torch.cat([lin.bias for lin in biased])
        return RelationalLinear(weight.unflatten(0, (2, -1)), root_weight, bias)

    def _attend(
        self, x: Tensor, x_root: Tensor | None, adj: SignedAdjacency, edge_weight: Tensor | None
    ) -> Tensor:
        # A first layer has one softmax for each sign; a deeper one has one for both, twice as wide.
        matrix = adj.matrix(2, split_source=True, split_target=self.first_aggr)
        value = self._values(x, self.lin_pos_l, self.lin_neg_l)
        if x_root is None:
            own = value.new_zeros(adj.size[1], *value.shape[1:])
        elif self.lin_pos_r is not None:
            own = self._values(x_root, self.lin_pos_r, self.lin_neg_r)
        else:
            own = value if x_root is x else self._values(x_root, self.lin_pos_l, self.lin_neg_l)
        own = own if self.first_aggr else own[:, :1]

        own_score = self._score(own, self.att_sender)
        if x_root is None or not self.self_term:
            own_score = torch.full_like(own_score, -torch.inf)
        scores = Scores(
            self._score(value, self.att_sender), self._score(own, self.att_receiver), own_score
        )
        by_head = (own_score.size(0), self.out_channels // self.heads)
        own = own.flatten(0, 1).unflatten(1, by_head)
        if self.is_fused and self.reduce == "sum":
            out = attend(
                matrix, scores, value.flatten(0, 1).unflatten(1, by_head), own, edge_weight
            )
        else:
            alpha, own_alpha = attention_weights(
                scores, matrix.row.long(), attended_columns(matrix)
            )
            alpha = alpha if edge_weight is None else alpha * edge_weight
            out = self.propagate_relations(adj, value, alpha.t(), 2, combine=not self.first_aggr)
            out = out.reshape(own.shape) + own_alpha.t().unsqueeze(2).to(own.dtype) * own
        out = out.reshape(adj.size[1], 2 * self.out_channels)
        return out if self.bias is None else out + self.bias.to(out.dtype)

    def _score(self, z: Tensor, att: Tensor) -> Tensor:
        """Return ``att . z`` as ``[heads, rows]``, by a product that needs no copy of ``z``."""
        heads = torch.block_diag(*att.unsqueeze(1).unbind())
        if self.first_aggr:  # The second half of the heads belongs to the negative rows.
            score = (heads @ z.flatten(1).t()).unflatten(0, (2, -1)).permute(1, 2, 0).flatten(1)
        else:
            score = heads @ z.flatten(0, 1).t()
        return score.to(torch.promote_types(score.dtype, torch.float32))

    def _values(self, x: Tensor, lin_pos: Linear, lin_neg: Linear) -> Tensor:
        """Return what each node sends along a positive and along a negative edge."""
        width = x.size(1) if self.first_aggr else x.size(1) // 2
        pos, neg = weight_of(lin_pos, width), weight_of(lin_neg, width)
        if self.first_aggr:
            weight = torch.cat([pos, neg], dim=1)
        else:
            kept = torch.block_diag(pos, neg)
            weight = torch.cat([kept, kept.roll(width, dims=0)], dim=1)
        return (x @ weight).unflatten(1, (2, -1))

    def __repr__(self) -> str:
        form = "" if self.form == "sgcn" else f", form={self.form!r}"
        heads = f", heads={self.heads}" if self.form == "attention" else ""
        return (
            f"{type(self).__name__}({self.in_channels}, {self.out_channels}, "
            f"first_aggr={self.first_aggr}{form}{heads})"
        )
