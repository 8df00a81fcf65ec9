import torch
from torch import Tensor
from torch.nn import Module, ModuleList, Parameter
from torch_geometric.nn import MLP, Linear
from torch_geometric.nn.inits import ones, reset

from torch_geometric_signed.nn import SignedMessagePassing
from torch_geometric_signed.ops import Edges, SignedAdjacency, aggregate, as_adjacency


class SSSNET(Module):
    r"""The clustering model of `"SSSNET: Semi-Supervised Signed Network Clustering"
    <https://arxiv.org/abs/2110.06623>`_. Train it with :func:`signed_cut_loss`, and any seeds.

    It takes a friend's friend for a friend and a friend's foe for a foe, and assumes nothing of a
    foe's foe. :math:`A^+` and :math:`A^-` are weighted means over friends, with a self-loop, and
    over foes. Each path of up to :math:`h` hops has a learned weight :math:`\omega`:

    .. math::
        Z = \Big[ \sum_{a \le h} \omega_a (A^+)^a \mathrm{MLP}^+(X) \;\Big\Vert
        \sum_{a + b < h} \omega_{ab} (A^+)^a A^- (A^+)^b \mathrm{MLP}^-(X) \Big],
        \qquad \mathrm{logits} = Z W + b

    Args:
        in_channels: The width of ``x``.
        hidden_channels: The width of each part of :math:`Z`.
        num_clusters: The number of camps.
        num_hops: The length :math:`h` of the longest paths.
        dropout: Within the MLPs.
        self_loop: The weight of the positive self-loop.
        directed: Whether :math:`Z` has two more parts, along the reversed edges.

    Shapes:
        - **input:** ``x`` ``[N, in_channels]``; the graph; ``edge_sign``, ``edge_weight`` ``[E]``
        - **output:** logits ``[N, num_clusters]``

    Example:
        >>> model = SSSNET(8, 16, num_clusters=3)
        >>> model(torch.randn(4, 8), torch.tensor([[0, 1], [2, 3]]), torch.tensor([1, -1])).shape
        torch.Size([4, 3])
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_clusters: int,
        num_hops: int = 2,
        dropout: float = 0.5,
        self_loop: float = 0.5,
        directed: bool = False,
    ) -> None:
        super().__init__()
        sizes = [in_channels, hidden_channels, hidden_channels]
        self.paths = ModuleList(
            _MixedPaths(sizes, num_hops, dropout, self_loop) for _ in range(1 + directed)
        )
        self.lin = Linear(2 * hidden_channels * len(self.paths), num_clusters)

    def reset_parameters(self) -> None:
        reset(self.paths)
        self.lin.reset_parameters()

    def embed(
        self,
        x: Tensor,
        edge_index: Edges,
        edge_sign: Tensor | None = None,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        """Return :math:`Z`."""
        adj = as_adjacency(edge_index, edge_sign, len(x))
        directions = zip(self.paths, (adj, adj.flip()), strict=False)
        return torch.cat([paths(x, edges, edge_weight) for paths, edges in directions], dim=1)

    def forward(
        self,
        x: Tensor,
        edge_index: Edges,
        edge_sign: Tensor | None = None,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        return self.lin(self.embed(x, edge_index, edge_sign, edge_weight))


class _MixedPaths(SignedMessagePassing):
    """Both parts of :math:`Z` for one direction of the edges."""

    def __init__(self, sizes: list[int], num_hops: int, dropout: float, self_loop: float) -> None:
        super().__init__(aggr="sum")
        self.num_hops, self.self_loop = num_hops, self_loop
        self.mlp_friends, self.mlp_foes = (
            MLP(sizes, dropout=dropout, norm=None, bias=False) for _ in range(2)
        )
        self.weight_friends = Parameter(torch.ones(num_hops + 1))
        self.weight_foes = Parameter(torch.ones(num_hops * (num_hops + 1) // 2))

    def reset_parameters(self) -> None:
        super().reset_parameters()
        ones(self.weight_friends)
        ones(self.weight_foes)

    def forward(self, x: Tensor, adj: SignedAdjacency, edge_weight: Tensor | None) -> Tensor:
        degree = aggregate(x.new_ones(len(x), 1), adj, edge_weight, reduce="sum", num_relations=2)
        degree = degree + x.new_tensor([[self.self_loop], [0]])
        degree = degree.masked_fill(degree == 0, 1)

        def step(h: Tensor) -> tuple[Tensor, Tensor]:
            positive, negative = self.propagate_relations(adj, h, edge_weight, 2).unbind(dim=1)
            return (positive + self.self_loop * h) / degree[:, 0], negative / degree[:, 1]

        friends, before_foe = [self.mlp_friends(x)], self.mlp_foes(x)
        foes: list[Tensor] = []
        for hop in range(self.num_hops):
            friends.append(step(friends[-1])[0])
            before_foe, foe = step(before_foe)
            foes.append(foe)
            for _ in range(self.num_hops - hop - 1):
                foes.append(step(foes[-1])[0])
        parts = (friends, self.weight_friends), (foes, self.weight_foes)
        return torch.cat([torch.stack(paths, dim=2) @ weight for paths, weight in parts], dim=1)
