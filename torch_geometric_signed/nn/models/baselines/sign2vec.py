import torch
from torch import Tensor
from torch.nn import Embedding
from torch.nn.functional import softplus

from torch_geometric_signed.graph import Graph, signed_adjacency
from torch_geometric_signed.nn.models.base import Inputs
from torch_geometric_signed.nn.models.baselines.embedding_model import EmbeddingModel


class Sign2vec(EmbeddingModel):
    """Skip-gram with signed contexts (Islam, Prakash and Ramakrishnan, PAKDD 2018; also SIGNet).

    A link's source must give its target the link's sign. A random walk then goes on from the
    target, and the source must give each node on it the product of the signs on the way. An
    embedding joins a node's vectors as a source and as a context. The paper keeps its walks in a
    cache and settles conflicting signs there; this draws new walks at each step. Its details
    could not be confirmed.

    Args:
        num_nodes: The number of nodes.
        channels: The width of the embeddings, both vectors together.
        walk_length: The steps beyond the link itself.
        walk_weight: The weight of the walk's nodes together, beside the link's 1.
        l2: The weight of the embeddings' squared norms, beside the sum over all links.
    """

    reads_graph = False

    def __init__(
        self,
        num_nodes: int,
        channels: int = 32,
        *,
        walk_length: int = 2,
        walk_weight: float = 1.0,
        l2: float = 0.3,
    ) -> None:
        super().__init__(channels)
        self.walk_length, self.walk_weight, self.l2 = walk_length, walk_weight, l2
        self.embedding = Embedding(num_nodes, channels)
        torch.nn.init.normal_(self.embedding.weight, std=0.01)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        torch.nn.init.normal_(self.embedding.weight, std=0.01)

    def summarise(self, data: Graph) -> Inputs:
        adj = signed_adjacency(data)
        return {"outgoing": adj.pattern().t().with_value(adj.edge_sign.float())}

    def embeddings(self, summary: Inputs) -> Tensor:
        return self.embedding.weight

    def objective(self, z: Tensor, inputs: Inputs, sign: Tensor) -> Tensor:
        (start, node), outgoing = inputs["pairs"], inputs["outgoing"]
        as_source, as_context = z.chunk(2, dim=1)
        source = as_source.index_select(0, start)

        def surprise(node: Tensor, sign: Tensor) -> Tensor:
            score = (source * as_context.index_select(0, node)).sum(dim=1)
            return (softplus(-sign * score) * sign.abs()).mean()

        loss = surprise(node, sign) + self.l2 * z.square().sum() / max(1, len(outgoing.row))
        for _ in range(self.walk_length):
            node, step_sign = outgoing.random_entries(node)
            sign = sign * step_sign  # 0 from a dead end on.
            loss = loss + self.walk_weight / self.walk_length * surprise(node, sign)
        return loss
