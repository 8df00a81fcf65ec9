import math
from collections.abc import Iterable
from typing import Any

from torch import Tensor
from torch.nn import LayerNorm, ModuleList

from torch_geometric_signed import features
from torch_geometric_signed.features.base import pair_rows
from torch_geometric_signed.features.low_rank import link_matrix
from torch_geometric_signed.graph import Graph
from torch_geometric_signed.nn import DirectedSignedConv, PolarityEncoding
from torch_geometric_signed.nn.models.base import Inputs, Layers, LinkSignModel, receivers
from torch_geometric_signed.nn.models.boosted_trees import BlendedTrees
from torch_geometric_signed.nn.models.ensemble_head import EnsembleHead
from torch_geometric_signed.nn.models.standardised_linear import StandardisedLinear
from torch_geometric_signed.ops import SignedAdjacency

_MANY_NODES = 500_000


class SignedPairGNN(LinkSignModel):
    r"""A directed signed GNN whose head also sees the evidence for the pair itself.

    The node features :math:`x` hold the results of two rounds of message passing without
    parameters. With pair features :math:`f` whose first column :math:`f_0` is a baseline, such as
    the :class:`~torch_geometric_signed.features.TendencyLogit`, and :math:`M` small MLPs:

    .. math::
        h^0 = W x, \quad
        h^{k+1} = h^k + \mathrm{DirectedSignedConv}(\mathrm{ReLU}(\mathrm{LN}(h^k))), \\
        \mathrm{out}_{uv} = f_{uv,0} + \frac{1}{M} \sum_m \mathrm{MLP}_m(f_{uv}, h_u, h_v)

    No parameter belongs to a node, so a trained model scores any graph. ``node_features`` and
    ``pair_features`` name the columns.

    Args:
        channels: The width of the node embeddings.
        num_layers: The number of learned convolutions. Without any, a step costs only what its
            pairs cost, whatever the size of the graph.
        hidden: The width of each MLP in the head.
        members: The number of MLPs, whose outputs are averaged.
        dropout: The share of its inputs that each MLP does without in a training step.
        propagate: Whether the node features include their neighbours' means.
        encode_polarity: Add :class:`PolarityEncoding` of the neighbours to the node inputs.
        paths: Whether to count the short paths between a pair.
        path_budget: The ``budget`` of that count; with 0, paths of three steps are left out.
        rank: The rank of the SVDs that say which nodes are alike; 0 for none.
        factors: The rank of the logistic factorisations of the signs; 0 for none.
        num_trees: The number of boosted trees on the pair features, which :meth:`refine` fits and
            blends into the output.
        max_camps: The most opposed camps to look for; 0 for none.
        num_nodes: The size of the training graph. From half a million nodes on, ``rank`` and
            ``factors`` are halved, as their tables take most of the memory.
        feature_channels: The width of the graph's ``x``.
        weights: Whether the graph has an ``edge_weight``.
        times: Whether it has an ``edge_time``.
        predict_weights: Return signed weights, in units of their root mean square, and not logits.

    Shapes:
        - **input:** ``pairs`` ``[2, P]``, ``x`` ``[N, node_features.width]``, ``pair_attr``
          ``[P, pair_features.width]``, ``isolated`` ``[P, 2]``, and for learned layers the graph
        - **output:** ``[P]``

    Example:
        >>> from torch_geometric_signed.datasets import generate_signed_network
        >>> data, model = generate_signed_network(50, 300), SignedPairGNN()
        >>> model(**model.prepare(model.summarise(data), data.edge_index[:, :4])).shape
        torch.Size([4])
    """

    inductive = True

    def __init__(
        self,
        channels: int = 32,
        *,
        num_layers: int = 0,
        hidden: int = 32,
        members: int = 8,
        dropout: float = 0.0,
        propagate: bool = True,
        encode_polarity: bool = False,
        paths: bool = True,
        path_budget: int | None = 0,
        rank: int = 64,
        factors: int = 32,
        num_trees: int = 0,
        max_camps: int = 10,
        num_nodes: int = 0,
        feature_channels: int = 0,
        weights: bool = False,
        times: bool = False,
        predict_weights: bool = False,
    ) -> None:
        super().__init__()
        self.num_hops = num_layers + encode_polarity
        if num_nodes >= _MANY_NODES:
            rank, factors = math.ceil(rank / 2), math.ceil(factors / 2)
        own = features.NodeFeatures(
            features.Degrees(),
            features.AttributeSums(weights, times),
            features.Tendencies(),
            features.Polarities(),
            features.NodeAttributes(feature_channels),
            *[features.WeightStatistics()] * predict_weights,
        )
        propagated = features.NodeFeatures(*_propagated(feature_channels) * propagate)
        far: list[features.PairFeature] = [
            *[features.SignVotes(rank)] * (rank > 0),
            *[features.SignFactors(factors)] * (factors > 0),
            *([features.Camps(max_camps)] if max_camps else []),
        ]
        # The votes have the largest tables, so they are computed last.
        self._of_matrix = [*[propagated] * propagate, *reversed(far)]
        self.node_features = features.NodeFeatures(own, propagated)
        self.pair_features = features.PairFeatures(
            *[features.WeightBaseline(), features.WeightPaths()] * predict_weights,
            features.TendencyLogit(),
            *far,
            features.ReverseAttributes(weights, times),
            features.Ends(own, own),
            *[features.Paths(path_budget)] * paths,
        )
        self.lin = StandardisedLinear(self.node_features.width, channels)
        self.polarity = PolarityEncoding(channels) if encode_polarity else None
        self.norms = ModuleList(LayerNorm(channels) for _ in range(num_layers))
        self.convs = ModuleList(DirectedSignedConv(channels, channels) for _ in range(num_layers))
        self.head = EnsembleHead(self.pair_features.width, channels, hidden, members, dropout)
        self.trees = BlendedTrees(num_trees, regression=predict_weights) if num_trees else None

    def forward(
        self,
        pairs: Tensor,
        x: Tensor,
        pair_attr: Tensor,
        isolated: Tensor,
        adj: SignedAdjacency | None = None,
        layers: Layers = None,
        each_member: bool = False,
        z: Tensor | None = None,
    ) -> Tensor:
        """Return each pair's logit or weight; with ``each_member``, the MLPs' ``[M, P]``.

        ``z`` is :meth:`embed`, if that is known.
        """
        ends = self.embed_ends(pairs, x, adj, layers) if z is None else pair_rows(z, z, pairs)
        return self.decode(pair_attr, *ends, isolated, each_member)

    def decode(
        self, pair_attr: Tensor, a: Tensor, b: Tensor, isolated: Tensor, each_member: bool = False
    ) -> Tensor:
        """Return the output from the pairs' features and their two ends' embeddings."""
        out = pair_attr[:, 0] + self.head(pair_attr, a, b, isolated)
        if each_member:
            return out
        return out.mean(dim=0) if self.trees is None else self.trees(pair_attr, out.mean(dim=0))

    def embed_ends(
        self, pairs: Tensor, x: Tensor, adj: Any = None, layers: Layers = None
    ) -> tuple[Tensor, Tensor]:
        if self.num_hops:
            h = self.embed(x, adj, layers)
            return pair_rows(h, h, pairs)
        first, second = pair_rows(x, x, pairs)
        return self.lin(first), self.lin(second)

    def embed(self, x: Tensor, adj: Any = None, layers: Layers = None) -> Tensor:
        """Return the node embeddings; ``layers`` gives each convolution edges of its own."""
        h = self.lin(x)
        if self.polarity is not None:
            h = h + self.polarity(adj) - self.polarity(adj.flip())
        layers = layers or [adj] * len(self.convs)
        for norm, conv, edges in zip(self.norms, self.convs, layers, strict=True):
            z = norm(h).relu_()
            h = receivers(h, edges) + conv((z, receivers(z, edges)), edges, outgoing=edges.flip())
        return h

    def loss(self, inputs: Inputs, target: Tensor) -> Tensor:
        return self.criterion(self(**inputs, each_member=True), target)

    def summarise(self, data: Graph) -> Inputs:
        graph, isolated = features.VisibleGraph(data), features.Isolated()
        # These come first, so that their matrix is freed before the paths' tables need memory.
        for feature in self._of_matrix:
            feature(graph)
        graph.forget(link_matrix)
        summary = {
            "pair_attr": self.pair_features(graph),
            "x": self.node_features(graph),
            "isolated": features.Ends(isolated, isolated)(graph),
        }
        if self.num_hops:
            summary |= {"adj": graph.adjacency(), "layers": [graph.adjacency()] * len(self.convs)}
        return summary

    def freeze(self, summary: Inputs) -> Inputs:
        return summary | {"z": self.embeddings(summary)}

    def adapt(self, inputs: Inputs) -> None:
        self.lin.adapt(inputs["x"].index_select(0, inputs["pairs"].flatten()))
        self.head.lin_pair.adapt(inputs["pair_attr"])

    def observe(self, inputs: Inputs) -> None:
        self.head.count_isolated(inputs["isolated"])

    def refine(self, batches: Iterable[tuple[Inputs, Tensor]]) -> None:
        if self.trees is not None:
            self.trees.fit((inputs["pair_attr"], y, self(**inputs)) for inputs, y in batches)

    def embeddings(self, summary: Inputs) -> Tensor:
        return self.embed(summary["x"], summary.get("adj"))


def _propagated(feature_channels: int) -> list[features.NodeFeature]:
    """Return the neighbours' degrees, tendencies and attributes, and the tendencies of theirs."""
    tendencies = features.NeighborMeans(features.Tendencies(), ("kindness", "standing"))
    degrees = features.NeighborMeans(features.SignedDegrees())
    attributes = features.NeighborMeans(features.NodeAttributes(feature_channels))
    return [degrees, tendencies, attributes, features.NeighborMeans(tendencies)]
