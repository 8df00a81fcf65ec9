import torch
from torch import Tensor

from torch_geometric_signed.ops.edges import check_edge_index, check_per_edge, checked_nodes
from torch_geometric_signed.ops.matrix import SparseMatrix


class RatingMatrix:
    """Users' ratings of items, checked and sorted once, as :class:`SignedAdjacency` is for links.

    Args:
        edge_index: The user and the item of each rating, ``[2, num_ratings]``.
        rating: The ratings.
        size: The numbers of users and items.
    """

    def __init__(self, edge_index: Tensor, rating: Tensor, size: tuple[int, int]) -> None:
        check_edge_index(edge_index, "rating_index")
        check_per_edge("rating", rating, edge_index.size(1))
        user, item = (checked_nodes(edge_index[k], size[k], "rating_index") for k in range(2))
        self.size, self.rating = size, rating.clone()
        self.rated = SparseMatrix(user, item, size)
        self.user_count = self.rated.row_counts()
        self.item_count = self.rated.t().row_counts()
        self.mean = rating.sum() / max(1, rating.size(0))
        centred = rating - self.mean
        self.user_total = centred.new_zeros(size[0]).scatter_add_(0, user, centred)
        self.item_total = centred.new_zeros(size[1]).scatter_add_(0, item, centred)

    def bounds(self) -> tuple[Tensor, Tensor]:
        """Return the lowest and the highest rating; without any, the mean twice."""
        low, high = torch.cat([self.rating, self.mean.view(1)]).aminmax()
        return low, high

    def rows(self, user: Tensor, item: Tensor) -> tuple[Tensor, Tensor]:
        """Return this matrix's rows of a table of all users, and of one of all items."""
        return user, item

    def mean_over_items(self, x: Tensor) -> Tensor:
        """Average item features over the items that each user rated; zero if there are none."""
        return self.rated.matmul(x) / self.user_count.clamp(min=1).unsqueeze(1)

    def mean_over_users(self, x: Tensor) -> Tensor:
        """Average user features over each item's raters; zero if there are none."""
        return self.rated.t().matmul(x) / self.item_count.clamp(min=1).unsqueeze(1)

    def offsets(
        self, user_shrinkage: Tensor | float, item_shrinkage: Tensor | float, sweeps: int = 4
    ) -> tuple[Tensor, Tensor]:
        """Fit ``rating = mean + user offset + item offset`` by alternating ridge regression."""
        user = self.user_total.new_zeros(self.size[0])
        for _ in range(sweeps):
            item = self.item_total - self.rated.t().matmul(user)
            item = item / (self.item_count + item_shrinkage)
            user = (self.user_total - self.rated.matmul(item)) / (self.user_count + user_shrinkage)
        return user, item
