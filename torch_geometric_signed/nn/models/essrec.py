import torch
from torch import Tensor
from torch.nn import Embedding, Linear, ModuleList

from torch_geometric_signed.features.base import pair_rows
from torch_geometric_signed.graph import LINKS, RATES
from torch_geometric_signed.nn import BalancedSignedConv, ConsistencyReconstruct, NeutralConv
from torch_geometric_signed.nn.models.base import Inputs, RatingModel
from torch_geometric_signed.nn.models.offsets import Offsets
from torch_geometric_signed.ops import Edges, RatingMatrix, SignedAdjacency, as_adjacency


class ESSRec(RatingModel):
    r"""Rating prediction on a signed social graph that is first cleared of inconsistent links.

    From `"Enhancing signed social recommendation via extracting consistent and inconsistent
    relations" <https://doi.org/10.1007/s11042-023-16276-y>`_. As printed, the model predicts 0 for
    a user without links and has no offsets, which makes it worse than the global mean. Both are
    repaired by default; ``self_term=False, offsets=False`` gives the literal equations.

    Means over the user-item graph give a user's :math:`h` and an item's :math:`z` (eq. 1 to 3).
    Links whose sign contradicts the cosine of :math:`h` become neutral (eq. 4). The signed layers
    then give balanced, unbalanced and neutral embeddings :math:`P, N, O` (eq. 5 to 10), and:

    .. math::
        \hat r_{ui} = (W_2 [W_1 [P_u \Vert N_u] \Vert O_u])^\top z_i + \mu + b_u + b_i

    Args:
        num_users: The number of users.
        num_items: The number of items.
        channels: The embedding size.
        rating_layers: The steps of propagation on the user-item graph, an even number.
        social_layers: The steps of eq. 8 to 10.
        beta: The least similarity that counts as high.
        reconstruct: ``False`` gives ESSRec-A, which keeps the links' own signs.
        neutral: ``False`` gives ESSRec-B, which has no neutral embedding.
        self_term: Whether eq. 8 to 10 add a user's own embedding.
        offsets: Whether eq. 13 adds global, user and item offsets.

    Shapes:
        - **input:** ``pairs`` ``[2, P]``, the ratings, the links, ``edge_sign`` ``[E]``
        - **output:** ``[P]``

    Example:
        >>> ratings = RatingMatrix(torch.tensor([[0, 1], [0, 1]]), torch.tensor([4.0, 2.0]), (2, 2))
        >>> trust = torch.tensor([[0], [1]]), torch.tensor([1])
        >>> ESSRec(2, 2)(torch.tensor([[0], [1]]), ratings, *trust).shape
        torch.Size([1])
    """

    def __init__(
        self,
        num_users: int,
        num_items: int,
        channels: int = 16,
        *,
        rating_layers: int = 2,
        social_layers: int = 1,
        beta: float = 0.0,
        reconstruct: bool = True,
        neutral: bool = True,
        self_term: bool = True,
        offsets: bool = True,
    ) -> None:
        if rating_layers < 0 or rating_layers % 2:
            raise ValueError(f"'rating_layers' must be an even number, got {rating_layers}")
        super().__init__()
        self.rating_layers = rating_layers
        self.num_hops = {LINKS: social_layers + 1, RATES: social_layers + rating_layers + 2}
        self.user_embedding = Embedding(num_users, channels)
        self.item_embedding = Embedding(num_items, channels)
        self.lin_item_space = Linear(2 * channels, channels, bias=False)
        self.reconstruct = ConsistencyReconstruct(beta) if reconstruct else None

        def stack(layer: type, **options: str) -> ModuleList:
            # Links run from truster to trustee, and the truster is the one who listens.
            shared = {"bias": False, "flow": "target_to_source", **options}
            return ModuleList(
                layer(channels, channels, depth == 0, self_term=self_term or depth == 0, **shared)
                for depth in range(social_layers + 1)
            )

        self.balanced_convs = stack(BalancedSignedConv, form="essrec")
        self.neutral_convs = stack(NeutralConv) if neutral else None
        self.lin_consistent = Linear(2 * channels, channels, bias=False)
        self.lin_user = Linear(2 * channels, channels, bias=False) if neutral else None
        self.offsets = Offsets() if offsets else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for embedding in (self.user_embedding, self.item_embedding):
            torch.nn.init.normal_(embedding.weight, std=0.1)

    def forward(
        self,
        pairs: Tensor,
        ratings: RatingMatrix,
        links: Edges,
        edge_sign: Tensor | None = None,
        z: tuple[Tensor, Tensor] | None = None,
        offsets: tuple[Tensor, Tensor] | None = None,
    ) -> Tensor:
        """Predict the rating of each (user, item) in ``pairs`` ``[2, P]``.

        ``z`` is :meth:`embed` and ``offsets`` is :meth:`Offsets.solve`, if those are known.
        """
        user, item = pair_rows(*z or self.embed(ratings, links, edge_sign), pairs)
        out = (user * item).sum(dim=1)  # eq. 13
        return out if self.offsets is None else out + self.offsets(pairs, ratings, offsets=offsets)

    def embed(
        self, ratings: RatingMatrix, links: Edges, edge_sign: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the users' and the items' final embeddings."""
        h, z = self.collaborate(ratings)
        links = as_adjacency(links, edge_sign, h.size(0))
        if self.reconstruct is not None:
            links = links.with_sign(self.reconstruct(h, links))  # eq. 4
        return self.socialise(h, links), z

    def freeze(self, summary: Inputs) -> Inputs:
        summary = summary | {"z": self.embed(**summary)}
        return summary if self.offsets is None else self.offsets.freeze(summary)

    def collaborate(self, ratings: RatingMatrix) -> tuple[Tensor, Tensor]:
        """Return the users' item-space embeddings and the items' final ones."""
        user, item = ratings.rows(self.user_embedding.weight, self.item_embedding.weight)
        for _ in range(self.rating_layers):  # eq. 1 and 2
            user, item = ratings.mean_over_items(item), ratings.mean_over_users(user)
        h = self.lin_item_space(torch.cat([ratings.mean_over_items(item), user], dim=1))  # eq. 3
        return h, item

    def tastes(self, summary: Inputs) -> Tensor:
        return self.collaborate(summary["ratings"])[0]

    def socialise(self, h: Tensor, links: SignedAdjacency) -> Tensor:
        """Return the users' final embeddings."""
        balanced = [h]
        for conv in self.balanced_convs:  # eq. 5 and 7, then 8 and 9
            balanced.append(conv(balanced[-1], links))
        consistent = self.lin_consistent(balanced[-1])  # eq. 11
        if self.neutral_convs is None or self.lin_user is None:
            return consistent
        neutral = h[:, :0]
        for conv, previous in zip(self.neutral_convs, balanced, strict=False):  # eq. 6, then 10
            neutral = conv(torch.cat([previous, neutral], dim=1), links)
        return self.lin_user(torch.cat([consistent, neutral], dim=1))  # eq. 12
