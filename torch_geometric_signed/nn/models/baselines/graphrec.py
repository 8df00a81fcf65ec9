import torch
from torch import Tensor
from torch.nn import Embedding, Linear, ReLU, Sequential
from torch_geometric.utils import softmax

from torch_geometric_signed.features.base import pair_rows
from torch_geometric_signed.graph import Graph
from torch_geometric_signed.nn.models.base import Inputs, RatingModel
from torch_geometric_signed.nn.models.offsets import Offsets
from torch_geometric_signed.ops import RatingMatrix, SparseMatrix


class GraphRec(RatingModel):
    """Attention over rated items, raters and trusted users, then an MLP (Fan et al., WWW 2019).

    A rating's message comes from the other end's embedding and that of the rating's level.
    Distrust is ignored. Like ESSRec it gets offsets that its paper lacks. The depths of the MLPs
    could not be confirmed, and its batch norms and dropout are left out.

    Args:
        num_users: The number of users.
        num_items: The number of items.
        channels: The width of all embeddings.
        levels: Ratings are rounded to this many evenly spaced levels.
        offsets: ``False`` gives the paper's own prediction.
    """

    def __init__(
        self,
        num_users: int,
        num_items: int,
        channels: int = 16,
        *,
        levels: int = 5,
        offsets: bool = True,
    ) -> None:
        super().__init__()
        self.user, self.item, self.level = (
            Embedding(count, channels) for count in (num_users, num_items, levels)
        )
        for embedding in (self.user, self.item):
            torch.nn.init.normal_(embedding.weight, std=0.1)
        self.item_opinion, self.user_opinion = _mlp(channels, channels), _mlp(channels, channels)
        self.over_items, self.over_raters, self.over_friends = (_Attention(channels) for _ in "123")
        self.combine, self.predict = _mlp(channels, channels), _mlp(channels, 1)
        self.offsets = Offsets() if offsets else None

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for embedding in (self.user, self.item):
            torch.nn.init.normal_(embedding.weight, std=0.1)

    def summarise(self, data: Graph) -> Inputs:
        summary, levels = super().summarise(data), self.level.num_embeddings
        ratings, links = summary["ratings"], summary["links"]
        low, high = ratings.bounds()
        level = (
            ((ratings.rating - low) / (high - low).clamp(min=1e-6) * (levels - 1)).round().long()
        )

        def opinions(rated: SparseMatrix) -> tuple[SparseMatrix, Tensor]:
            """Give each (other end, level) that occurs a column: its message is computed once."""
            keys, col = (rated.col.long() * levels + level).unique(return_inverse=True)
            matrix = SparseMatrix(rated.row, col, (rated.shape[0], len(keys)))
            return matrix, torch.stack([keys // levels, keys % levels])

        truster, trustee = links.edge_index[:, links.edge_sign > 0]
        friends = SparseMatrix(truster, trustee, links.size)
        sides = {"items": opinions(ratings.rated), "raters": opinions(ratings.rated.t())}
        return {"ratings": ratings, "friends": friends, **sides}

    def forward(
        self,
        pairs: Tensor,
        ratings: RatingMatrix,
        friends: SparseMatrix,
        items: tuple[SparseMatrix, Tensor],
        raters: tuple[SparseMatrix, Tensor],
        z: tuple[Tensor, Tensor] | None = None,
        offsets: tuple[Tensor, Tensor] | None = None,
    ) -> Tensor:
        """Predict the rating of each (user, item) in ``pairs``, from what ``summarise`` gave."""
        ends = pair_rows(*z or self.embed(friends, items, raters), pairs)
        out = self.predict(torch.cat(ends, dim=1)).squeeze(1)
        return out if self.offsets is None else out + self.offsets(pairs, ratings, offsets=offsets)

    def freeze(self, summary: Inputs) -> Inputs:
        z = self.embed(summary["friends"], summary["items"], summary["raters"])
        summary = summary | {"z": z}
        return summary if self.offsets is None else self.offsets.freeze(summary)

    def embed(
        self,
        friends: SparseMatrix,
        items: tuple[SparseMatrix, Tensor],
        raters: tuple[SparseMatrix, Tensor],
    ) -> tuple[Tensor, Tensor]:
        p, q, e = self.user.weight, self.item.weight, self.level.weight
        of_items = self.item_opinion(torch.cat(pair_rows(q, e, items[1]), dim=1))
        of_raters = self.user_opinion(torch.cat(pair_rows(p, e, raters[1]), dim=1))
        in_item_space = self.over_items(items[0], of_items, p)
        in_social_space = self.over_friends(friends, in_item_space, p)
        user = self.combine(torch.cat([in_item_space, in_social_space], dim=1))
        return user, self.over_raters(raters[0], of_raters, q)


def _mlp(channels: int, out_channels: int) -> Sequential:
    return Sequential(Linear(2 * channels, channels), ReLU(), Linear(channels, out_channels))


class _Attention(torch.nn.Module):
    """Averages each row's messages, by a two-layer network of the message and the row's node."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.of_message, self.of_node = (
            Linear(channels, channels),
            Linear(channels, channels, False),
        )
        self.score, self.lin = Linear(channels, 1, bias=False), Linear(channels, channels)

    def forward(self, entries: SparseMatrix, message: Tensor, node: Tensor) -> Tensor:
        index = torch.stack([entries.row, entries.col]).long()
        hidden = torch.add(*pair_rows(self.of_node(node), self.of_message(message), index)).relu_()
        weight = softmax(self.score(hidden).squeeze(1), index[0], num_nodes=len(node))
        return self.lin(entries.with_value(weight).matmul(message)).relu()
