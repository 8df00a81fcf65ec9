from typing import Any

import torch
from torch import Tensor
from torch.nn import Linear
from torch.nn.functional import silu
from torch_geometric.nn.inits import reset

from torch_geometric_signed.graph import LINKS, RATES, WRITES, Graph
from torch_geometric_signed.nn import BalancedSignedConv, ConsistencyReconstruct, NeutralConv
from torch_geometric_signed.nn.models.base import (
    Inputs,
    RatingModel,
    Reach,
    ends,
    link_adjacency,
    rating_matrix,
)
from torch_geometric_signed.nn.models.ensemble_head import EnsembleHead
from torch_geometric_signed.nn.models.rating_evidence import RatingEvidence
from torch_geometric_signed.nn.models.social_evidence import AuthorEvidence, SocialEvidence
from torch_geometric_signed.nn.models.standardised_linear import StandardisedLinear
from torch_geometric_signed.ops import SignedAdjacency, SparseMatrix
from torch_geometric_signed.ops.sample import EdgeType, Sample


class SocialResidualGNN(RatingModel):
    """A GNN that predicts what user and item offsets leave over, from ratings and signed links.

    Users and items exchange messages that are weighted by the ratings' residuals. Links are
    reconstructed as in ESSRec, by the likeness of the users' residuals, and carry balanced and
    neutral messages. The head also sees evidence for the pair itself: how alike users and the
    user's similar, neutral and dissimilar neighbours rated the item, how the user rated alike
    items, and how the user stands to the item's author. Ratings should have a spread of about 1.

    Args:
        channels: The width of the node embeddings.
        hidden: The width of each MLP in the head.
        members: The number of MLPs, whose outputs are averaged.
        rank: The length of the taste vectors that the reconstruction compares.
        beta: The least similarity that counts as high.
        reconstruct: ``False`` keeps the links' own signs.
        nearest: Whether the most alike users and items vote.
        links: Whether the graph has links.
        authors: Whether it has authors.
    """

    inductive = True

    def __init__(
        self,
        channels: int = 16,
        *,
        hidden: int = 64,
        members: int = 4,
        rank: int = 16,
        beta: float = 0.0,
        reconstruct: bool = True,
        nearest: bool = True,
        links: bool = True,
        authors: bool = False,
    ) -> None:
        super().__init__()
        self.rank, self.nearest, self.links, self.authors = rank, nearest, links, authors
        item_width = RatingEvidence.node_channels
        user_width = item_width + links * SocialEvidence.node_channels
        pair_width = RatingEvidence.pair_channels(nearest) + user_width + item_width
        pair_width += links * SocialEvidence.pair_channels + authors * AuthorEvidence.pair_channels
        self.lin_user = StandardisedLinear(user_width, channels)
        self.lin_item = StandardisedLinear(item_width, channels)
        self.from_items, self.from_users = (Linear(2 * channels, channels) for _ in range(2))
        self.reconstruct = ConsistencyReconstruct(beta) if reconstruct else None
        if links:
            flow: dict[str, Any] = {"first_aggr": True, "flow": "target_to_source"}
            self.balanced = BalancedSignedConv(channels, channels // 2, **flow)
            self.neutral = NeutralConv(channels, channels, **flow)
        self.head = EnsembleHead(pair_width, channels, hidden, members)

    def reset_parameters(self) -> None:
        for child in self.children():
            reset(child)

    def summarise(self, data: Graph) -> Inputs:
        evidence = RatingEvidence(rating_matrix(data), self.rank, self.nearest)
        (user, item), links = evidence.of_nodes(), link_adjacency(data)
        sources: list[Any] = [evidence]
        is_linked = (links.degree() + links.flip().degree()).any(dim=1) & self.links
        isolated = [
            (evidence.ratings.user_count == 0) & ~is_linked,
            evidence.ratings.item_count == 0,
        ]
        if self.authors:
            isolated[1][data[WRITES].edge_index[1]] = False
            sources.append(AuthorEvidence(evidence, links, data[WRITES].edge_index))
        if self.links:
            relation = links.edge_sign
            if self.reconstruct is not None:
                relation = self.reconstruct(evidence.taste, links)
            social = SocialEvidence(evidence, links, relation)
            user, links = torch.cat([user, social.of_users()], dim=1), links.with_sign(relation)
            sources.append(social)
        graph = {"mean": evidence.ratings.mean, "residual": evidence.residual, "links": links}
        return {"user": user, "item": item, **graph, "sources": sources, "isolated": isolated}

    def prepare(self, summary: Inputs, pairs: Tensor) -> Inputs:
        inputs = {"pairs": pairs, **summary}
        features = [source.of_pairs(pairs) for source in inputs.pop("sources")]
        features += ends(inputs["user"], inputs["item"], pairs)
        isolated = torch.stack([summary["isolated"][k][pairs[k]] for k in range(2)])
        return inputs | {"features": torch.cat(features, dim=1), "isolated": isolated}

    def reach(self) -> dict[EdgeType, Reach]:
        return {RATES: Reach(1 + self.links), LINKS: Reach(int(self.links), "out")}

    def restrict(self, inputs: Inputs, sample: Sample) -> Inputs:
        return inputs | {
            "pairs": sample.pairs,
            **{kind: sample.rows(inputs[kind], kind) for kind in ("user", "item")},
            "residual": sample.matrix(inputs["residual"], RATES),
            "links": sample.outgoing_edges(inputs["links"], LINKS),
        }

    def adapt(self, inputs: Inputs) -> None:
        user, item = ends(inputs["user"], inputs["item"], inputs["pairs"])
        self.lin_user.adapt(user)
        self.lin_item.adapt(item)
        self.head.lin_pair.adapt(inputs["features"])

    def members(
        self,
        pairs: Tensor,
        user: Tensor,
        item: Tensor,
        mean: Tensor,
        residual: SparseMatrix,
        links: SignedAdjacency,
        features: Tensor,
        isolated: Tensor,
    ) -> Tensor:
        user, item = silu(self.lin_user(user)), silu(self.lin_item(item))
        user, item = (
            user + self.from_items(_plain_and_weighted(residual, item)),
            item + self.from_users(_plain_and_weighted(residual.t(), user)),
        )
        if self.links:
            user = user + (self.balanced(user, links) + self.neutral(user, links)) / 2
        baseline = mean + features[:, 0]
        return baseline + self.head(features, *ends(user, item, pairs), isolated)

    def forward(self, **inputs: Any) -> Tensor:
        """Return each pair's rating, from the result of :meth:`prepare`."""
        return self.members(**inputs).mean(dim=0)

    def loss(self, inputs: Inputs, target: Tensor) -> Tensor:
        return (self.members(**inputs) - target).square().mean()

    def tastes(self, summary: Inputs) -> Tensor:
        return summary["sources"][0].taste


def _plain_and_weighted(residual: SparseMatrix, x: Tensor) -> Tensor:
    """Return shrunk means of ``x`` over each row's entries: plain, and weighted by residual."""
    sums = torch.cat([residual.with_value(None).matmul(x), 2 * residual.matmul(x)], dim=1)
    return sums / (residual.row_counts().unsqueeze(1) + 3)
