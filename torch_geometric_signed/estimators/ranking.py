"""Which items a user is likely to take up and like.

Predicted ratings alone rank badly: they favour obscure items that a few people loved. So items are
first found by who liked them, and the predicted rating then reorders the best.
"""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from torch_geometric_signed.graph import rating_matrix, signed_adjacency
from torch_geometric_signed.ops import SparseMatrix
from torch_geometric_signed.ops.sorted_rows import ranges

# Scores held at one time.
_BLOCK = 1 << 22
# For each recommended item, this many are rated by the model.
_CANDIDATES = 3
# How sharply the most alike users count, and the say of the links and of everyone beside them.
_SHARPNESS, _LINKS, _EVERYONE = 2, 0.1, 1.0
# For a user without ratings, the links outweigh everyone else.
_LINKS_ALONE = 5.0


class Ranker:
    """Recommends from a rating graph whose ratings have a spread of about 1.

    Args:
        data: The graph.
        predict: Gives the rating of ``[2, P]`` pairs.
    """

    def __init__(self, data: HeteroData, predict: Callable[[Tensor], Tensor]) -> None:
        self.ratings, self.predict = rating_matrix(data), predict
        self.liked = self.ratings.rated.with_value(self._liking(self.ratings.rating))
        links = signed_adjacency(data)
        self.trusted = links.pattern().with_value(links.edge_sign.float())
        self.everyone = _shares(self.liked.t().matmul(self.ratings.rating.new_ones(links.size[0])))

    def _liking(self, rating: Tensor) -> Tensor:
        return (2 * (rating - self.ratings.mean) + 1).sigmoid()

    def top(self, users: Tensor, k: int, num_items: int) -> Iterator[tuple[Tensor, ...]]:
        """Yield the best unrated items: the position in ``users``, item, score and rating."""
        step = max(16, _BLOCK // max(self.ratings.size))
        for start in range(0, len(users), step * 16):
            block = users[start : start + step * 16]
            width = min(_CANDIDATES * k, num_items)
            best = [self.relevance(part)[:num_items].t().topk(width) for part in block.split(step)]
            relevance, item = (torch.cat(parts) for parts in zip(*best, strict=True))
            pairs = torch.stack([block.repeat_interleave(width), item.flatten()])
            rating = self.predict(pairs).view_as(item)
            score, order = (relevance * self._liking(rating)).sort(descending=True, stable=True)
            row, rank = (score[:, :k] >= 0).nonzero().unbind(1)
            column = order[row, rank]
            yield row + start, item[row, column], score[row, rank], rating[row, column]

    def relevance(self, users: Tensor) -> Tensor:
        """Return ``[num_items, len(users)]``: who liked each item, or -1 if the user rated it."""
        rated, user_count = self.ratings.rated, self.ratings.user_count.unsqueeze(1)
        seen = _rows_as_columns(rated, users)
        alike = rated.matmul(seen / (self.ratings.item_count.unsqueeze(1) + 1) ** 0.25)
        alike[users, torch.arange(len(users), device=users.device)] = 0
        alike = _shares((alike / (user_count + 10).sqrt()) ** _SHARPNESS)
        friends = _shares(_rows_as_columns(self.trusted.t(), users) * (user_count > 0))
        friends *= torch.where(self.ratings.user_count[users] > 0, _LINKS, _LINKS_ALONE)
        score = self.liked.t().matmul(alike + friends).clamp_(min=0)
        score += _EVERYONE * self.everyone.unsqueeze(1)
        return score.masked_fill_(seen > 0, -1)


def _shares(x: Tensor) -> Tensor:
    return x / x.abs().sum(dim=0).clamp(min=1e-30)


def _rows_as_columns(matrix: SparseMatrix, rows: Tensor) -> Tensor:
    value, ptr, col = matrix.csr()
    owner, entry = ranges(ptr[rows], (ptr[rows + 1] - ptr[rows]).long())
    out = torch.zeros(matrix.shape[1], len(rows), device=rows.device)
    out[col[entry].long(), owner] = 1.0 if value is None else value[entry]
    return out
