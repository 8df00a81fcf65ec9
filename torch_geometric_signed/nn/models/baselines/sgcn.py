import torch
from torch import Tensor
from torch.nn import Linear, ModuleList
from torch.nn.functional import cross_entropy

from torch_geometric_signed.features import NodeAttributes, NodeFeatures, Spectral
from torch_geometric_signed.features.base import pair_rows
from torch_geometric_signed.graph import Graph, signed_adjacency
from torch_geometric_signed.nn import BalancedSignedConv
from torch_geometric_signed.nn.models.base import Inputs
from torch_geometric_signed.nn.models.baselines.embedding_model import EmbeddingModel
from torch_geometric_signed.nn.models.objectives import balance_loss, mean_by_class


class SGCN(EmbeddingModel):
    """Balanced means of spectral features (Derr, Ma and Tang, ICDM 2018).

    The objective is a three-class loss (positive, negative, no link), with the classes weighted
    equally, plus two triplet terms that keep friends nearer, and foes further, than a third node.
    It is checked against PyG's ``SignedGCN``. Third nodes are drawn uniformly, without rejecting
    the few that are linked. Links have no direction, as in the paper.

    Args:
        channels: The width of the embeddings, both halves together.
        spectral_channels: The rank of the truncated SVD.
        feature_channels: The width of the graph's own ``x``, if it has one.
        num_layers: The number of convolutions.
        balance_weight: The weight of the triplet terms; ``SignedGCN`` has 5.
    """

    form = "sgcn"

    def __init__(
        self,
        channels: int = 32,
        *,
        spectral_channels: int = 32,
        feature_channels: int = 0,
        num_layers: int = 2,
        balance_weight: float = 0.1,
    ) -> None:
        super().__init__(channels)
        self.node_features = NodeFeatures(
            Spectral(spectral_channels), NodeAttributes(feature_channels)
        )
        self.balance_weight = balance_weight
        inputs, half = self.node_features.width, channels // 2
        self.convs = ModuleList(
            BalancedSignedConv(half if k else inputs, half, k == 0, form=self.form)
            for k in range(num_layers)
        )
        self.classifier = Linear(2 * channels, 3)

    def summarise(self, data: Graph) -> Inputs:
        return {"x": self.node_features(data), "adj": signed_adjacency(data).both_ways()}

    def embeddings(self, summary: Inputs) -> Tensor:
        z = summary["x"]
        for conv in self.convs:
            z = conv(z, summary["adj"]).tanh()
        return z

    def objective(self, z: Tensor, inputs: Inputs, sign: Tensor) -> Tensor:
        pairs = inputs["pairs"]
        others = torch.randint_like(pairs[0], z.size(0))
        with_unlinked = torch.cat([pairs, torch.stack([pairs[0], others])], dim=1)
        label = torch.cat([(sign < 0).long(), torch.full_like(others, 2)])
        logits = self.classifier(torch.cat(pair_rows(z, z, with_unlinked), dim=1))
        by_class = mean_by_class(cross_entropy(logits, label, reduction="none"), label, 3)
        return by_class.mean() + self.balance_weight * balance_loss(z, pairs, sign, others)


class SNEA(SGCN):
    """:class:`SGCN` with attention over the neighbours and the node itself (Li et al., AAAI 2020).

    The attention is that of :class:`~torch_geometric_signed.nn.BalancedSignedConv`, with one head.
    The paper's own scoring function could not be confirmed: it may use tanh where this has a
    LeakyReLU. Arguments are those of :class:`SGCN`.
    """

    form = "attention"
