import math

import torch
from torch import Tensor
from torch.nn import Linear, ModuleList, ReLU, Sequential
from torch_geometric.nn.inits import reset

from torch_geometric_signed.graph import Graph
from torch_geometric_signed.nn import BalancedSignedConv, PolarityEncoding
from torch_geometric_signed.nn.models.base import (
    Inputs,
    LinkSignModel,
    Reach,
    ends,
    sign_loss,
    signed_adjacency,
    starting_features,
)
from torch_geometric_signed.nn.models.objectives import balance_loss
from torch_geometric_signed.ops import Edges, as_adjacency
from torch_geometric_signed.ops.sample import EDGE, EdgeType, Sample


class SiNP(LinkSignModel):
    """Link sign prediction from node polarity and balanced attention.

    From `"Enhanced Signed Graph Neural Network with Node Polarity"
    <https://doi.org/10.3390/e25010038>`_. A node's embedding joins its polarity encoding to the
    output of the attention layers, which start from that encoding and a truncated SVD.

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

    Example:
        >>> edge_index, edge_sign = torch.tensor([[0, 1, 2], [1, 2, 0]]), torch.tensor([1, -1, 1])
        >>> SiNP(spectral_channels=4)(edge_index, torch.randn(3, 4), edge_index, edge_sign).shape
        torch.Size([3])
    """

    def __init__(
        self,
        channels: int = 64,
        *,
        spectral_channels: int = 16,
        feature_channels: int = 0,
        encoding_channels: int = 32,
        num_layers: int = 2,
        heads: int = 8,
        smoothing: float = 1.0,
        directed: bool = True,
        linear_head: bool = False,
        balance_weight: float = 0.0,
    ) -> None:
        super().__init__()
        self.spectral_channels, self.balance_weight = spectral_channels, balance_weight
        self.directed = directed
        self.polarity = PolarityEncoding(encoding_channels, smoothing=smoothing)
        encoding_channels += 4 * directed
        inputs, half = spectral_channels + feature_channels + encoding_channels, channels // 2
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

    def reset_parameters(self) -> None:
        for child in self.children():
            reset(child)

    def summarise(self, data: Graph) -> Inputs:
        x = starting_features(data, self.spectral_channels)
        return {"x": x, "edge_index": signed_adjacency(data)}

    def reach(self) -> dict[EdgeType, Reach]:
        return {EDGE: Reach(len(self.convs))}

    def restrict(self, inputs: Inputs, sample: Sample) -> Inputs:
        adj = inputs["edge_index"]
        return {
            "pairs": sample.pairs,
            "x": sample.rows(inputs["x"]),
            "edge_index": sample.adjacency(adj),
            "distances": sample.rows(self.polarity.histogram(adj.both_ways())),
        }

    def embed(
        self,
        x: Tensor,
        edge_index: Edges,
        edge_sign: Tensor | None = None,
        distances: Tensor | None = None,
    ) -> Tensor:
        """Return the node embeddings. A sample brings the ``distances`` of its whole graph."""
        adj = as_adjacency(edge_index, edge_sign, x.size(0))
        if distances is None:  # The paper's neighbourhoods have no direction.
            distances = self.polarity.histogram(adj.both_ways())  # eq. 1 to 3
        encoding = self.polarity.encode(distances)  # eq. 5
        if self.directed:
            own = [self.polarity.polarity(side) - math.log(2) for side in (adj, adj.flip())]
            encoding = torch.cat([encoding, *own], dim=1)
        h = torch.cat([x, encoding], dim=1)
        for conv, edges in zip(self.convs, adj.layers(len(self.convs)), strict=True):
            h = conv(edges.ends(h), edges.both_ways()).tanh()  # eq. 7 and 8, then 9 and 10
        return torch.cat([h, encoding[: len(h)]], dim=1)

    def embeddings(self, summary: Inputs) -> Tensor:
        return self.embed(summary["x"], summary["edge_index"], None, summary.get("distances"))

    def score(self, z: Tensor, pairs: Tensor) -> Tensor:
        return self.head(torch.cat(ends(z, z, pairs), dim=1)).squeeze(1)  # eq. 12

    def forward(
        self,
        pairs: Tensor,
        x: Tensor,
        edge_index: Edges,
        edge_sign: Tensor | None = None,
        distances: Tensor | None = None,
    ) -> Tensor:
        """Return the logit that each of the ``[2, P]`` pairs is positive."""
        return self.score(self.embed(x, edge_index, edge_sign, distances), pairs)

    def loss(self, inputs: Inputs, target: Tensor) -> Tensor:
        z, pairs = self.embeddings(inputs), inputs["pairs"]
        loss = sign_loss(self.score(z, pairs), target)  # eq. 11; the optimiser adds the L2 term
        if self.balance_weight:
            others = torch.randint_like(pairs[0], z.size(0))
            loss = loss + self.balance_weight * balance_loss(z, pairs, target, others)
        return loss
