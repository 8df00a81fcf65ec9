from torch import Tensor
from torch.nn import LayerNorm, ModuleList

from torch_geometric_signed import features
from torch_geometric_signed.features.base import pair_rows
from torch_geometric_signed.graph import Graph
from torch_geometric_signed.nn import DirectedSignedConv, PolarityEncoding
from torch_geometric_signed.nn.models.base import Inputs, Layers, LinkSignModel, receivers
from torch_geometric_signed.nn.models.ensemble_head import EnsembleHead
from torch_geometric_signed.nn.models.standardised_linear import StandardisedLinear
from torch_geometric_signed.ops import SignedAdjacency


class SignedPairGNN(LinkSignModel):
    r"""A directed signed GNN whose head also sees the evidence for the pair itself.

    With node features :math:`x`, pair features :math:`f` whose first column :math:`f_0` is the
    :class:`~torch_geometric_signed.features.TendencyLogit`, and :math:`M` small MLPs:

    .. math::
        h^0 = W x, \quad
        h^{k+1} = h^k + \mathrm{DirectedSignedConv}(\mathrm{ReLU}(\mathrm{LN}(h^k))), \\
        \mathrm{logit}_{uv} = f_{uv,0} + \frac{1}{M} \sum_m \mathrm{MLP}_m(f_{uv}, h_u, h_v)

    No parameter belongs to a node, so a trained model scores any graph. ``node_features`` and
    ``pair_features`` name the columns.

    Args:
        channels: The width of the node embeddings.
        num_layers: The number of convolutions.
        hidden: The width of each MLP in the head.
        members: The number of MLPs, whose logits are averaged.
        encode_polarity: Add :class:`PolarityEncoding` of the neighbours to the node inputs.
        paths: Whether to count the short paths between a pair.
        path_budget: The ``budget`` of that count.
        rank: The rank of the factorisations that say which nodes are alike; 0 for none.
        max_camps: The most opposed camps to look for; 0 for none.
        feature_channels: The width of the graph's ``x``.
        weights: Whether the graph has an ``edge_weight``.
        times: Whether it has an ``edge_time``.

    Shapes:
        - **input:** ``pairs`` ``[2, P]``, ``x`` ``[N, node_features.width]``, the graph,
          ``pair_attr`` ``[P, pair_features.width]``, ``isolated`` ``[P, 2]``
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
        num_layers: int = 2,
        hidden: int = 32,
        members: int = 8,
        encode_polarity: bool = False,
        paths: bool = True,
        path_budget: int | None = 256,
        rank: int = 32,
        max_camps: int = 10,
        feature_channels: int = 0,
        weights: bool = False,
        times: bool = False,
    ) -> None:
        super().__init__()
        self.num_hops = num_layers + encode_polarity
        self.node_features = features.NodeFeatures(
            features.Degrees(),
            features.AttributeSums(weights, times),
            features.Tendencies(),
            features.Polarities(),
            features.NodeAttributes(feature_channels),
        )
        self.camps = [features.Camps(max_camps)] if max_camps else []
        self.pair_features = features.PairFeatures(
            features.TendencyLogit(),
            *[features.SignVotes(rank)] * (rank > 0),
            features.ReverseAttributes(weights, times),
            features.Ends(self.node_features, self.node_features),
            *[features.Paths(path_budget)] * paths,
            *self.camps,
        )
        self.lin = StandardisedLinear(self.node_features.width, channels)
        self.polarity = PolarityEncoding(channels) if encode_polarity else None
        self.norms = ModuleList(LayerNorm(channels) for _ in range(num_layers))
        self.convs = ModuleList(DirectedSignedConv(channels, channels) for _ in range(num_layers))
        self.head = EnsembleHead(self.pair_features.width, channels, hidden, members)

    def forward(
        self,
        pairs: Tensor,
        x: Tensor,
        adj: SignedAdjacency,
        pair_attr: Tensor,
        isolated: Tensor,
        layers: Layers = None,
        each_member: bool = False,
    ) -> Tensor:
        """Return the logit that each pair is positive; with ``each_member``, ``[M, P]``."""
        h = self.embed(x, adj, layers)
        out = pair_attr[:, 0] + self.head(pair_attr, *pair_rows(h, h, pairs), isolated)
        return out if each_member else out.mean(dim=0)

    def embed(self, x: Tensor, adj: SignedAdjacency, layers: Layers = None) -> Tensor:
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
        for camps in self.camps:
            camps(graph)  # First, or its matrices would need memory on top of the paths' tables.
        return {
            "pair_attr": self.pair_features(graph),
            "x": self.node_features(graph),
            "adj": graph.adjacency(),
            "layers": [graph.adjacency()] * len(self.convs),
            "isolated": features.Ends(isolated, isolated)(graph),
        }

    def adapt(self, inputs: Inputs) -> None:
        self.lin.adapt(inputs["x"].index_select(0, inputs["pairs"].flatten()))
        self.head.lin_pair.adapt(inputs["pair_attr"])

    def training_step(self, inputs: Inputs, target: Tensor) -> Tensor:
        self.head.count_isolated(inputs["isolated"])
        return self.loss(inputs, target)

    def embeddings(self, summary: Inputs) -> Tensor:
        return self.embed(summary["x"], summary["adj"])
