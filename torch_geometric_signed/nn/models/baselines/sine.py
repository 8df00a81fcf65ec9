import torch
from torch import Tensor
from torch.nn import Embedding, Linear, Sequential, Tanh

from torch_geometric_signed.features.base import pair_rows
from torch_geometric_signed.graph import Graph, signed_adjacency
from torch_geometric_signed.nn.models.base import Inputs
from torch_geometric_signed.nn.models.baselines.embedding_model import EmbeddingModel


class SiNE(EmbeddingModel):
    """A tanh network by which a friend must outscore a foe (Wang et al., SDM 2017).

    Each link makes a triplet for both of its ends, with a random neighbour of the other sign. A
    node without foes gets a virtual one, and one without friends makes no triplet. The network's
    shape is confirmed by public implementations; the paper's widths and margins are not. Early
    stopping takes the place of its L2 term.

    Args:
        num_nodes: The number of nodes.
        channels: The width of the embeddings and of the hidden layer.
        margin: By how much a friend must outscore a foe.
        virtual_margin: The same for the virtual foe.
    """

    reads_graph = False

    def __init__(
        self,
        num_nodes: int,
        channels: int = 32,
        *,
        margin: float = 1.0,
        virtual_margin: float = 0.5,
    ) -> None:
        super().__init__(channels)
        self.margin, self.virtual_margin = margin, virtual_margin
        self.embedding = Embedding(num_nodes + 1, channels)  # The last is the virtual foe.
        torch.nn.init.normal_(self.embedding.weight, std=0.01)
        self.score = Sequential(Linear(2 * channels, channels), Tanh(), Linear(channels, 1), Tanh())

    def reset_parameters(self) -> None:
        super().reset_parameters()
        torch.nn.init.normal_(self.embedding.weight, std=0.01)

    def summarise(self, data: Graph) -> Inputs:
        adj = signed_adjacency(data).both_ways()
        return {"by_sign": adj.matrix(3, split_source=False, split_target=True)}

    def embeddings(self, summary: Inputs) -> Tensor:
        return self.embedding.weight[:-1]

    def objective(self, z: Tensor, inputs: Inputs, sign: Tensor) -> Tensor:
        node, known = torch.cat([inputs["pairs"], inputs["pairs"].flip(0)], dim=1)
        is_friend = (sign > 0).repeat(2)
        drawn, value = inputs["by_sign"].random_entries(3 * node + is_friend)
        drawn = torch.where(exists := value > 0, drawn, len(z))
        friend, foe = torch.where(is_friend, known, drawn), torch.where(is_friend, drawn, known)
        margin = torch.where(exists, self.margin, self.virtual_margin)
        hinge = (self._likes(node, foe) + margin - self._likes(node, friend)).relu()
        return (hinge * (exists | is_friend)).mean()

    def _likes(self, node: Tensor, other: Tensor) -> Tensor:
        table = self.embedding.weight
        return self.score(
            torch.cat(pair_rows(table, table, torch.stack([node, other])), 1)
        ).squeeze(1)
