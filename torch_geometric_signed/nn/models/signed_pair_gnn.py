from typing import Any

import torch
from torch import Tensor
from torch.nn import LayerNorm, ModuleList
from torch_geometric.nn.inits import reset

from torch_geometric_signed.graph import Graph
from torch_geometric_signed.nn import DirectedSignedConv, PairEncoding, PolarityEncoding
from torch_geometric_signed.nn.models.base import (
    Inputs,
    LinkSignModel,
    Reach,
    ends,
    sign_loss,
    signed_adjacency,
)
from torch_geometric_signed.nn.models.ensemble_head import EnsembleHead
from torch_geometric_signed.nn.models.link_evidence import (
    LinkEvidence,
    edge_attributes,
    edge_channels,
)
from torch_geometric_signed.nn.models.standardised_linear import StandardisedLinear
from torch_geometric_signed.nn.conv.polarity_encoding import polarity
from torch_geometric_signed.ops import SignedAdjacency
from torch_geometric_signed.ops.sample import EDGE, EdgeType, Sample


class SignedPairGNN(LinkSignModel):
    """A directed signed GNN whose head also sees the evidence for the pair itself.

    Nodes start from their degrees, polarities and fitted tendencies, and pass them through
    :class:`DirectedSignedConv`. A pair is scored from both ends, its :class:`PairEncoding`, and
    the votes of nodes that resemble its ends. No parameter belongs to a node, so a trained model
    scores any graph.

    Args:
        channels: The width of the node embeddings.
        num_layers: The number of convolutions.
        hidden: The width of each MLP in the head.
        members: The number of MLPs, whose logits are averaged.
        encode_polarity: Add :class:`PolarityEncoding` of the neighbours to the node inputs.
        paths: Whether to use :class:`PairEncoding`.
        path_budget: Its ``budget``.
        rank: The rank of the factorisations that say which nodes are alike; 0 for none.
        feature_channels: The width of the graph's ``x``.
        weights: Whether the graph has an ``edge_weight``.
        times: Whether it has an ``edge_time``.
    """

    inductive = True

    def __init__(
        self,
        channels: int = 32,
        *,
        num_layers: int = 2,
        hidden: int = 32,
        members: int = 8,
        encode_polarity: bool = False,
        paths: bool = True,
        path_budget: int | None = 256,
        rank: int = 32,
        feature_channels: int = 0,
        weights: bool = False,
        times: bool = False,
    ) -> None:
        super().__init__()
        self.rank, self.weights, self.times = rank, weights, times
        node_width, pair_width = LinkEvidence.channels(edge_channels(weights, times), rank)
        node_width += 4 + feature_channels
        self.pair_encoding = PairEncoding(path_budget) if paths else None
        if self.pair_encoding is not None:
            pair_width += 2 * self.pair_encoding.out_channels - 18 + 1 + (path_budget != 0)
        self.lin = StandardisedLinear(node_width, channels)
        self.polarity = PolarityEncoding(channels) if encode_polarity else None
        self.norms = ModuleList(LayerNorm(channels) for _ in range(num_layers))
        self.convs = ModuleList(DirectedSignedConv(channels, channels) for _ in range(num_layers))
        self.head = EnsembleHead(pair_width + 2 * node_width, channels, hidden, members)

    def reset_parameters(self) -> None:
        for child in self.children():
            reset(child)

    def summarise(self, data: Graph) -> Inputs:
        adj = signed_adjacency(data)
        evidence = LinkEvidence(adj, edge_attributes(data, self.weights, self.times), self.rank)
        polarities = [polarity(side, smoothing=0.5) for side in (adj, adj.flip())]
        x = torch.cat([evidence.of_nodes(), *polarities], dim=1) / 2
        x = x if data.x is None else torch.cat([x, data.x], dim=1)
        isolated = (adj.neighborhoods().degree == 0) & (data.x is None)
        return {"x": x, "adj": adj, "evidence": evidence, "isolated": isolated}

    def prepare(self, summary: Inputs, pairs: Tensor) -> Inputs:
        x, adj = summary["x"], summary["adj"]
        features = [summary["evidence"].of_pairs(pairs), *ends(x, x, pairs)]
        if self.pair_encoding is not None:
            features += _squashed(self.pair_encoding(adj, pairs=pairs))
        of_pairs = {"features": torch.cat(features, dim=1), "isolated": summary["isolated"][pairs]}
        return {"pairs": pairs, "x": x, "adj": adj, **of_pairs}

    def reach(self) -> dict[EdgeType, Reach]:
        return {EDGE: Reach(len(self.convs) + (self.polarity is not None))}

    def restrict(self, inputs: Inputs, sample: Sample) -> Inputs:
        graph = {"x": sample.rows(inputs["x"]), "adj": sample.adjacency(inputs["adj"])}
        return inputs | graph | {"pairs": sample.pairs}

    def adapt(self, inputs: Inputs) -> None:
        self.lin.adapt(inputs["x"].index_select(0, inputs["pairs"].flatten()))
        self.head.lin_pair.adapt(inputs["features"])

    def embed(self, x: Tensor, adj: SignedAdjacency) -> Tensor:
        """Return the node embeddings."""
        h = self.lin(x)
        if self.polarity is not None:
            h = h + self.polarity(adj) - self.polarity(adj.flip())
        layers = adj.layers(len(self.convs))
        for norm, conv, edges in zip(self.norms, self.convs, layers, strict=True):
            h = h[: edges.size[1]] + conv(edges.ends(norm(h).relu_()), edges)
        return h

    def embeddings(self, summary: Inputs) -> Tensor:
        return self.embed(summary["x"], summary["adj"])

    def members(
        self, pairs: Tensor, x: Tensor, adj: SignedAdjacency, features: Tensor, isolated: Tensor
    ) -> Tensor:
        h, baseline = self.embed(x, adj), features[:, 0]
        return baseline + self.head(features, *ends(h, h, pairs), isolated)

    def forward(self, **inputs: Any) -> Tensor:
        """Return the logit that each pair is positive, from the result of :meth:`prepare`."""
        return self.members(**inputs).mean(dim=0)

    def loss(self, inputs: Inputs, target: Tensor) -> Tensor:
        return sign_loss(self.members(**inputs), target)


def _squashed(counts: Tensor) -> list[Tensor]:
    """Give path counts both as logarithms and as shares of their total."""
    reverse, triads, *damped = counts.tensor_split([2, 18, 34], dim=1)
    out = [2 * reverse, triads.log1p()]
    for paths in damped:
        if paths.size(1):
            total = paths.sum(dim=1, keepdim=True)
            out += [(3 * paths).log1p() * 0.7, 2 * (paths / (total + 0.1)).sqrt(), total.log1p()]
    return out
