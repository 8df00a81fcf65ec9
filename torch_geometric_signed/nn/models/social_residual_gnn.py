from typing import Any

import torch
from torch import Tensor
from torch.nn import Linear
from torch.nn.functional import silu

from torch_geometric_signed import features
from torch_geometric_signed.features.base import pair_rows
from torch_geometric_signed.features.low_rank import factorise
from torch_geometric_signed.features.ratings import fit_offsets
from torch_geometric_signed.features.social import reconstructed_links
from torch_geometric_signed.graph import LINKS, RATES, Graph
from torch_geometric_signed.nn import BalancedSignedConv, ConsistencyReconstruct, NeutralConv
from torch_geometric_signed.nn.models.base import Inputs, RatingModel
from torch_geometric_signed.nn.models.ensemble_head import EnsembleHead
from torch_geometric_signed.nn.models.standardised_linear import StandardisedLinear
from torch_geometric_signed.ops import SignedAdjacency, SparseMatrix


class SocialResidualGNN(RatingModel):
    r"""A GNN that predicts what user and item offsets leave over, from ratings and signed links.

    Users and items exchange shrunk means :math:`m`, plain and weighted by the ratings' residuals.
    Links are reconstructed as in ESSRec, by the likeness of the users' residuals. With pair
    features :math:`f`, whose first column is the sum of the offsets, and :math:`M` small MLPs:

    .. math::
        p = h_u + W m(h_i), \quad q = h_i + W' m(h_u), \quad
        p' = p + (\mathrm{BalancedSignedConv}(p) + \mathrm{NeutralConv}(p)) / 2, \\
        \hat r_{ui} = \mu + f_{ui,0} + \frac{1}{M} \sum_m \mathrm{MLP}_m(f_{ui}, p'_u, q_i)

    Ratings should have a spread of about 1. ``user_features``, ``item_features`` and
    ``pair_features`` name the columns.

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

    Shapes:
        - **input:** ``pairs`` ``[2, P]``, ``user`` ``[U, user_features.width]``, ``item``
          ``[I, item_features.width]``, the ``mean`` rating, the ``residual`` matrix ``[U, I]``,
          the ``links``, ``pair_attr`` ``[P, pair_features.width]``, ``isolated`` ``[P, 2]``
        - **output:** ``[P]``

    Example:
        >>> from torch_geometric_signed.datasets import generate_social_ratings
        >>> data, model = generate_social_ratings(30, 20, 200, 100), SocialResidualGNN()
        >>> model(**model.prepare(model.summarise(data), torch.tensor([[0], [1]]))).shape
        torch.Size([1])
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
        self.rank, self.beta = rank, beta if reconstruct else None
        self.links, self.authors = links, authors
        self.num_hops = {RATES: 1 + links, LINKS: int(links)}
        self.item_features = features.RatingStatistics("item")
        self.user_features = features.NodeFeatures(
            features.RatingStatistics("user"), *[features.NeighborOffsets()] * links
        )
        self.pair_features = features.PairFeatures(
            features.RatingBaseline(),
            features.RatingVotes(rank),
            *[features.NearestVotes()] * nearest,
            *[features.Author()] * authors,
            *[features.NeighborRatings(rank, self.beta)] * links,
            features.Ends(self.user_features, self.item_features),
        )
        self.lin_user = StandardisedLinear(self.user_features.width, channels)
        self.lin_item = StandardisedLinear(self.item_features.width, channels)
        self.from_items, self.from_users = (Linear(2 * channels, channels) for _ in range(2))
        self.reconstruct = ConsistencyReconstruct(beta) if reconstruct else None
        if links:
            flow: dict[str, Any] = {"first_aggr": True, "flow": "target_to_source"}
            self.balanced = BalancedSignedConv(channels, channels // 2, **flow)
            self.neutral = NeutralConv(channels, channels, **flow)
        self.head = EnsembleHead(self.pair_features.width, channels, hidden, members)

    def forward(
        self,
        pairs: Tensor,
        user: Tensor,
        item: Tensor,
        mean: Tensor,
        residual: SparseMatrix,
        links: SignedAdjacency,
        pair_attr: Tensor,
        isolated: Tensor,
        each_member: bool = False,
        z: tuple[Tensor, Tensor] | None = None,
    ) -> Tensor:
        """Return each pair's rating, or with ``each_member`` the MLPs' own, ``[M, P]``.

        ``z`` is :meth:`embed`, if that is known.
        """
        user, item = z or self.embed(user, item, residual, links)
        out = mean + pair_attr[:, 0] + self.head(pair_attr, *pair_rows(user, item, pairs), isolated)
        return out if each_member else out.mean(dim=0)

    def embed(
        self, user: Tensor, item: Tensor, residual: SparseMatrix, links: SignedAdjacency
    ) -> tuple[Tensor, Tensor]:
        user, item = silu(self.lin_user(user)), silu(self.lin_item(item))
        user, item = (
            user + self.from_items(_plain_and_weighted(residual, item)),
            item + self.from_users(_plain_and_weighted(residual.t(), user)),
        )
        if self.links:
            user = user + (self.balanced(user, links) + self.neutral(user, links)) / 2
        return user, item

    def freeze(self, summary: Inputs) -> Inputs:
        inputs = (summary[name] for name in ("user", "item", "residual", "links"))
        return summary | {"z": self.embed(*inputs)}

    def loss(self, inputs: Inputs, target: Tensor) -> Tensor:
        return self.criterion(self(**inputs, each_member=True), target)

    def summarise(self, data: Graph) -> Inputs:
        graph = features.VisibleGraph(data)
        isolated = (features.Unrated(kind, self.links, self.authors) for kind in ("user", "item"))
        return {
            "pair_attr": self.pair_features(graph),
            "user": self.user_features(graph),
            "item": self.item_features(graph),
            "mean": graph.ratings().mean,
            "residual": graph.shared(fit_offsets).residual,
            "links": graph.shared(reconstructed_links, self.rank, self.beta),
            "isolated": features.Ends(*isolated)(graph),
        }

    def adapt(self, inputs: Inputs) -> None:
        user, item = pair_rows(inputs["user"], inputs["item"], inputs["pairs"])
        self.lin_user.adapt(user)
        self.lin_item.adapt(item)
        self.head.lin_pair.adapt(inputs["pair_attr"])

    def observe(self, inputs: Inputs) -> None:
        self.head.count_isolated(inputs["isolated"])

    def tastes(self, summary: Inputs) -> Tensor:
        return factorise([summary["residual"]], self.rank).rows


def _plain_and_weighted(residual: SparseMatrix, x: Tensor) -> Tensor:
    """Return shrunk means of ``x`` over each row's entries: plain, and weighted by residual."""
    sums = torch.cat([residual.with_value(None).matmul(x), 2 * residual.matmul(x)], dim=1)
    return sums / (residual.row_counts().unsqueeze(1) + 3)
