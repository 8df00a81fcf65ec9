import torch
from torch import Tensor
from torch.nn import Embedding, Linear, ModuleList, Sequential, Tanh
from torch.nn.functional import softplus

from torch_geometric_signed.features import Spectral
from torch_geometric_signed.features.base import pair_rows
from torch_geometric_signed.graph import Graph, signed_adjacency
from torch_geometric_signed.nn import BalancedSignedConv, PairEncoding
from torch_geometric_signed.nn.models.base import Inputs
from torch_geometric_signed.nn.models.baselines.embedding_model import EmbeddingModel
from torch_geometric_signed.ops import SignedAdjacency

# For each kind of step in PairEncoding's order: its sign, and whether it leads up in status.
_SIGN, _STATUS = (1, -1, 1, -1), (1, -1, -1, 1)
# How far in status a link's target should lie above, or for a negative link below, its source.
_MARGIN = 0.5


class SDGNN(EmbeddingModel):
    """Attention over each direction and sign of free embeddings (Huang et al., AAAI 2021).

    The objective reconstructs the signs by inner products, the directions by a status score, and
    the triangles that agree with both balance and status theory. It is checked against the SDGNN
    of torch-geometric-signed-directed 1.2.0. That one sums over the edges, where this averages.
    Its embeddings start from one truncated SVD; ours add learned vectors to the visible graph's.

    Args:
        num_nodes: The number of nodes.
        channels: The width of the embeddings.
        num_layers: The number of layers; that version has 2.
        direction_weight: The weight of the direction term.
        triangle_weight: The weight of the triangle term; that version has 1.
    """

    def __init__(
        self,
        num_nodes: int,
        channels: int = 32,
        *,
        num_layers: int = 1,
        direction_weight: float = 5.0,
        triangle_weight: float = 0.05,
    ) -> None:
        super().__init__(channels)
        self.direction_weight, self.triangle_weight = direction_weight, triangle_weight
        self.embedding = Embedding(num_nodes, channels)
        torch.nn.init.zeros_(self.embedding.weight)
        self.layers = ModuleList(_Layer(channels) for _ in range(num_layers))
        self.source_status, self.target_status = Linear(channels, 1), Linear(channels, 1)
        self.triangle, self.paths = Linear(2 * channels, 1), PairEncoding(budget=0)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        torch.nn.init.zeros_(self.embedding.weight)

    def summarise(self, data: Graph) -> Inputs:
        return {"x": Spectral(self.embedding.embedding_dim)(data), "adj": signed_adjacency(data)}

    def prepare(self, summary: Inputs, pairs: Tensor) -> Inputs:
        triads = self.paths(summary["adj"], pairs=pairs)[:, 2:18]
        sign, status = (triads.new_tensor(kinds) for kinds in (_SIGN, _STATUS))
        product, climb = torch.outer(sign, sign).flatten(), (status[:, None] + status).flatten()
        agrees = torch.stack([(product == s) & (climb * s >= 0) for s in (1, -1)], dim=1)
        return {"pairs": pairs, "triangles": triads @ agrees.to(triads.dtype), **summary}

    def embeddings(self, summary: Inputs) -> Tensor:
        z = summary["x"] + self.embedding.weight
        for layer in self.layers:
            z = layer(z, summary["adj"])
        return z

    def objective(self, z: Tensor, inputs: Inputs, sign: Tensor) -> Tensor:
        source, target = pair_rows(z, z, inputs["pairs"])
        of_signs = softplus(-sign * (source * target).sum(dim=1))
        climb = self.target_status(target).sigmoid() - self.source_status(source).sigmoid()
        of_directions = (_MARGIN - sign * climb.squeeze(1)).relu().square()
        triangles = torch.where(sign > 0, inputs["triangles"][:, 0], inputs["triangles"][:, 1])
        logit = self.triangle(torch.cat([source, target], dim=1)).squeeze(1)
        of_triangles = triangles * softplus(-sign * logit)
        weighted = self.direction_weight * of_directions + self.triangle_weight * of_triangles
        return (of_signs + weighted).mean()


class _Layer(torch.nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        # A first attention layer is two GAT layers side by side, one for each sign.
        self.incoming, self.outgoing = (
            BalancedSignedConv(channels, channels, first_aggr=True, form="attention") for _ in "io"
        )
        self.mlp = Sequential(Linear(5 * channels, channels), Tanh(), Linear(channels, channels))

    def forward(self, x: Tensor, adj: SignedAdjacency) -> Tensor:
        return self.mlp(torch.cat([x, self.incoming(x, adj), self.outgoing(x, adj.flip())], dim=1))
