import math

import torch
from torch import Tensor
from torch.nn import Linear, ModuleList, ReLU, Sequential

from torch_geometric_signed import features
from torch_geometric_signed.features.base import pair_rows
from torch_geometric_signed.graph import Graph, last_of_repeats
from torch_geometric_signed.nn import BalancedSignedConv, PolarityEncoding
from torch_geometric_signed.nn.models.base import Inputs, Layers, LinkSignModel, receivers
from torch_geometric_signed.nn.models.objectives import balance_loss
from torch_geometric_signed.ops import Edges, SignedAdjacency, as_adjacency


class SiNP(LinkSignModel):
    r"""Link sign prediction from node polarity and balanced attention.

    From `"Enhanced Signed Graph Neural Network with Node Polarity"
    <https://doi.org/10.3390/e25010038>`_. A node's neighbours have no direction. With its
    :class:`PolarityEncoding` :math:`e` (eq. 1 to 5), spectral features :math:`x`, and layers of
    :class:`BalancedSignedConv` in its attention form (eq. 7 to 10):

    .. math::
        h^0 = [x \Vert e], \quad h^{k+1} = \tanh \mathrm{conv}_k(h^k), \quad z = [h^K \Vert e],
        \quad \mathrm{logit}_{uv} = \mathrm{MLP}([z_u \Vert z_v])

    Args:
        channels: The width of the attention layers' output, both halves together.
        spectral_channels: The rank of the truncated SVD.
        feature_channels: The width of the graph's own ``x``, if it has one.
        encoding_channels: The width of the polarity encoding.
        num_layers: The number of attention layers.
        heads: The number of attention heads.
        smoothing: Added to the counts of eq. 1.
        directed: Add each node's own polarity, in and out, to its encoding. The paper has only
            distances between polarities, and no directions.
        linear_head: Score a pair by logistic regression, as in the paper's experiments, and not
            by the MLP of eq. 12.
        balance_weight: The weight of a term that keeps friends nearer than foes.
        count_mutual_twice: Count a neighbour once for each edge to or from it, as models that were
            saved before format 3 do. The paper has sets of neighbours.

    Shapes:
        - **input:** ``pairs`` ``[2, P]``, ``x`` ``[N, spectral_channels + feature_channels]``, the
          graph, ``edge_sign`` ``[E]``
        - **output:** ``[P]``

    Example:
        >>> edge_index, edge_sign = torch.tensor([[0, 1, 2], [1, 2, 0]]), torch.tensor([1, -1, 1])
        >>> SiNP(spectral_channels=4)(edge_index, torch.randn(3, 4), edge_index, edge_sign).shape
        torch.Size([3])
    """

    def __init__(
        self,
        channels: int = 64,
        *,
        spectral_channels: int = 64,
        feature_channels: int = 0,
        encoding_channels: int = 32,
        num_layers: int = 2,
        heads: int = 8,
        smoothing: float = 1.0,
        directed: bool = True,
        linear_head: bool = False,
        balance_weight: float = 0.0,
        count_mutual_twice: bool = False,
    ) -> None:
        super().__init__()
        self.num_hops, self.balance_weight = num_layers, balance_weight
        self.directed, self.count_mutual_twice = directed, count_mutual_twice
        self.node_features = features.NodeFeatures(
            features.Spectral(spectral_channels), features.NodeAttributes(feature_channels)
        )
        self.polarity = PolarityEncoding(encoding_channels, smoothing=smoothing)
        self.polarity.explain = False  # Polarities count edges, which a mask cannot scale.
        encoding_channels += 4 * directed
        inputs, half = self.node_features.width + encoding_channels, channels // 2
        self.convs = ModuleList(
            BalancedSignedConv(half if k else inputs, half, k == 0, form="attention", heads=heads)
            for k in range(num_layers)
        )
        pair_width = 2 * (2 * half + encoding_channels)
        self.head = (
            Linear(pair_width, 1)
            if linear_head
            else Sequential(Linear(pair_width, channels), ReLU(), Linear(channels, 1))
        )

    def forward(
        self,
        pairs: Tensor,
        x: Tensor,
        edge_index: Edges,
        edge_sign: Tensor | None = None,
        distances: Tensor | None = None,
        layers: Layers = None,
        z: Tensor | None = None,
    ) -> Tensor:
        """Return the logit that each pair is positive. ``z`` is :meth:`embed`, if that is known."""
        z = self.embed(x, edge_index, edge_sign, distances, layers) if z is None else z
        return self.score(z, pairs)

    def embed(
        self,
        x: Tensor,
        edge_index: Edges,
        edge_sign: Tensor | None = None,
        distances: Tensor | None = None,
        layers: Layers = None,
    ) -> Tensor:
        """Return the node embeddings.

        ``distances`` is eq. 3 if that was computed beforehand, and ``layers`` gives each
        convolution edges of its own.
        """
        adj = as_adjacency(edge_index, edge_sign, x.size(0))
        neighbors = self._neighbors(adj) if distances is None else adj
        encoding = self.polarity(neighbors, histogram=distances)  # eq. 1 to 5
        if self.directed:
            own = [self.polarity.polarity(side) - math.log(2) for side in (adj, adj.flip())]
            encoding = torch.cat([encoding, *own], dim=1)
        h = torch.cat([x, encoding], dim=1)
        for conv, edges in zip(self.convs, layers or [adj] * len(self.convs), strict=True):
            neighbors = self._neighbors(edges, is_masked=bool(conv.explain))
            h = conv((h, receivers(h, edges)), neighbors).tanh()  # eq. 7 and 8, then 9 and 10
        return torch.cat([h, encoding[: len(h)]], dim=1)

    def score(self, z: Tensor, pairs: Tensor) -> Tensor:
        return self.head(torch.cat(pair_rows(z, z, pairs), dim=1)).squeeze(1)  # eq. 12

    def loss(self, inputs: Inputs, target: Tensor) -> Tensor:
        z, pairs = self.embeddings(inputs), inputs["pairs"]
        loss = self.criterion(self.score(z, pairs), target)  # eq. 11, less the optimiser's L2 term
        if self.balance_weight:
            others = torch.randint_like(pairs[0], z.size(0))
            loss = loss + self.balance_weight * balance_loss(z, pairs, target, others)
        return loss

    def summarise(self, data: Graph) -> Inputs:
        graph = features.VisibleGraph(data)
        adj = graph.adjacency()
        return {
            "x": self.node_features(graph),
            "edge_index": adj,
            "distances": self.polarity.histogram(self._neighbors(adj)),
            "layers": [adj] * len(self.convs),
        }

    def freeze(self, summary: Inputs) -> Inputs:
        return summary | {"z": self.embeddings(summary)}

    def embeddings(self, summary: Inputs) -> Tensor:
        if "z" in summary:
            return summary["z"]
        return self.embed(**{name: value for name, value in summary.items() if name != "pairs"})

    def _neighbors(self, adj: SignedAdjacency, is_masked: bool = False) -> SignedAdjacency:
        """Return the edges both ways, and only one of each sign between two nodes."""

        def build() -> SignedAdjacency:
            both = adj.both_ways()
            once = last_of_repeats(torch.stack([3 * both.source + both.relation(), both.target]))
            if is_masked:  # An explainer's mask needs every edge in its place.
                return both.with_sign(both.edge_sign * once)
            return SignedAdjacency(both.edge_index[:, once], both.edge_sign[once], both.size)

        return (
            adj.both_ways() if self.count_mutual_twice else adj.derived(("sets", is_masked), build)
        )
