"""What the visible ratings say about users, items and pairs before anything is learned."""

import torch
from torch import Tensor

from torch_geometric_signed.nn.models.base import ends
from torch_geometric_signed.ops import RatingMatrix, SparseMatrix, low_rank
from torch_geometric_signed.ops.nearest import NUM_VOTES, NearestRows

_SHRINKAGE = 5.0
_LEVELS = 6


class RatingEvidence:
    """Offsets, residuals, each node's statistics, and collaborative votes for pairs.

    Args:
        ratings: Ratings with a spread of about 1.
        rank: The rank of the factorisations that give ``taste`` and low-rank votes.
        nearest: Whether the most alike users and items vote too.
    """

    node_channels = _LEVELS + 10

    def __init__(self, ratings: RatingMatrix, rank: int, nearest: bool) -> None:
        self.ratings, rated = ratings, ratings.rated
        self.offsets = ratings.offsets(_SHRINKAGE, _SHRINKAGE)
        index = torch.stack([rated.row, rated.col])
        self.residual = rated.with_value(ratings.rating - self.baseline(index))
        factors = [low_rank.factorise([matrix], rank) for matrix in (rated, self.residual)]
        self.taste = factors[1].rows
        self.terms = [t for f in factors for t in low_rank.two_sided_votes(self.residual, f)]
        sides = (self.residual, self.residual.t())
        self.nearest = [NearestRows(side) for side in sides] if nearest else []

    @staticmethod
    def pair_channels(nearest: bool) -> int:
        return 1 + 8 + 2 * NUM_VOTES * nearest

    def baseline(self, pairs: Tensor) -> Tensor:
        user, item = ends(*self.offsets, pairs)
        return self.ratings.mean + user + item

    def of_nodes(self) -> list[Tensor]:
        """Return the users' and the items' statistics."""
        sides = (self.residual, self.residual.t())
        counts = (self.ratings.user_count, self.ratings.item_count)
        own = [self._own(*args) for args in zip(sides, self.offsets, counts, strict=True)]
        out = []
        for side, count, mine, theirs in zip(sides, counts, own, own[::-1], strict=True):
            # How well-rated and popular the other ends are, and how the residuals follow that.
            theirs = theirs[:, :2] - theirs[:, :2].mean(dim=0)
            sums = torch.cat([side.with_value(None).matmul(theirs), side.matmul(theirs)], dim=1)
            out.append(torch.cat([mine, sums / (count.unsqueeze(1) + 2)], dim=1))
        return out

    def _own(self, residual: SparseMatrix, offset: Tensor, count: Tensor) -> Tensor:
        assert residual.value is not None
        rating, node, n = self.ratings.rating, residual.row.long(), count.float()

        def total(values: Tensor) -> Tensor:
            return torch.zeros_like(offset).scatter_add_(0, node, values)

        spread = ((total(residual.value.square()) + 1) / (n + 2)).sqrt()
        skew = (total(residual.value**3) / (n + 3)).asinh()
        mean = total(rating - self.ratings.mean) / (n + 1)
        columns = [2 * offset, n.log1p() / 2, (n + 1).rsqrt(), mean, spread, skew]

        # A histogram in which a rating between two levels counts for both.
        histogram = offset.new_zeros(len(offset) * _LEVELS)
        if len(rating):
            low, high = rating.aminmax()
            level = (rating - low) / (high - low).clamp(min=1e-6) * (_LEVELS - 1)
            below = level.floor().clamp_(max=_LEVELS - 2)
            slot, above = below.long().add_(node, alpha=_LEVELS), level.sub_(below)
            histogram.scatter_add_(0, slot, 1 - above).scatter_add_(0, slot + 1, above)
        histogram, n = histogram.view(-1, _LEVELS), n.unsqueeze(1)
        usual = histogram.sum(dim=0) / max(1, len(rating))
        return torch.cat([torch.stack(columns, dim=1), 3 * (histogram - n * usual) / (n + 2)], 1)

    def of_pairs(self, pairs: Tensor) -> Tensor:
        """Return the baseline's distance from the mean, then the votes."""
        columns = [(self.baseline(pairs) - self.ratings.mean).unsqueeze(1)]
        columns.append(low_rank.evaluate(self.terms, pairs))
        for nearest, oriented in zip(self.nearest, (pairs, pairs.flip(0)), strict=False):
            columns.append(nearest.votes(oriented).asinh())
        return torch.cat(columns, dim=1)
