from copy import deepcopy
from typing import Any

from torch import Tensor
from torch_geometric.nn import SignedConv
from torch_geometric.nn.inits import glorot, zeros

from torch_geometric_signed._checks import check_choice
from torch_geometric_signed.nn.conv.balanced import attention, essrec, sgcn
from torch_geometric_signed.nn.conv.signed_message_passing import (
    Channels,
    Features,
    SignedMessagePassing,
)
from torch_geometric_signed.ops import Edges
from torch_geometric_signed.ops.edges import NumNodes

_FORMS = {"sgcn": sgcn, "essrec": essrec, "attention": attention}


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
        - **output:** ``[N, 2 * out_channels]``. With ``return_attention_weights=True``, as in
          ``GATConv``, also ``(edge_index, alpha)``: the edges followed by the self-loops, and
          ``[E + N, 2 * heads]`` coefficients with the balanced half's heads first.

    Example:
        >>> import torch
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
        check_choice("form", form, _FORMS)
        if heads != 1 and form != "attention":
            raise ValueError("'heads' needs form='attention'")
        if heads < 1 or out_channels % heads:
            raise ValueError(f"{heads} heads cannot share {out_channels} channels equally")
        kwargs.setdefault("aggr", "sum" if form == "attention" else "mean")
        super().__init__(**kwargs)
        self.in_channels, self.out_channels, self.first_aggr = in_channels, out_channels, first_aggr
        self.form, self.heads, self.self_term = form, heads, self_term
        _FORMS[form].add_parameters(self, *self.along_flow(in_channels), bias)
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
        return_attention_weights: bool | None = None,
    ) -> Any:
        if return_attention_weights and self.form != "attention":
            raise ValueError("'return_attention_weights' needs form='attention'")
        x, x_root, adj = self.orient(x, edge_index, edge_sign, size, edge_weight)
        if not self.first_aggr and x.size(1) % 2:
            raise ValueError(f"A deeper layer needs two equal halves, got {x.size(1)} channels")
        out = _FORMS[self.form].forward(self, x, x_root, adj, edge_weight)
        if return_attention_weights:
            return out, attention.coefficients(self, x, x_root, adj)
        return out

    def __repr__(self) -> str:
        form = "" if self.form == "sgcn" else f", form={self.form!r}"
        heads = f", heads={self.heads}" if self.form == "attention" else ""
        return (
            f"{type(self).__name__}({self.in_channels}, {self.out_channels}, "
            f"first_aggr={self.first_aggr}{form}{heads})"
        )
