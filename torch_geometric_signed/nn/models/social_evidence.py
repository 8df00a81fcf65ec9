"""What links and authorship add to the evidence of the ratings."""

import torch
from torch import Tensor

from torch_geometric_signed.nn.models.rating_evidence import RatingEvidence
from torch_geometric_signed.ops import SignedAdjacency, aggregate, low_rank
from torch_geometric_signed.ops.sorted_rows import SortedRows

# A user's links or an item's raters that one pair looks through.
_LIMIT = 512


class SocialEvidence:
    """How a user's neighbours rate in general, and how they rated one item.

    Args:
        evidence: The ratings.
        links: Links from truster to trustee, with their own signs.
        relation: The reconstructed sign of each link.
    """

    node_channels, pair_channels = 12, 16

    def __init__(self, evidence: RatingEvidence, links: SignedAdjacency, relation: Tensor) -> None:
        self.evidence, self.links, residual = evidence, links, evidence.residual
        self.raters, order = SortedRows.of(residual.col, residual.row, residual.t().shape)
        assert residual.value is not None
        self.residual = residual.value[order]

        # Similar, dissimilar, neutral though trusted, neutral though distrusted; then two kinds
        # of incoming link.
        is_negative = (links.edge_sign < 0).long()
        self.groups = []
        for side, kinds in (
            (links, is_negative + 2 * (relation == 0)),
            (links.flip(), is_negative + 4),
        ):
            rows, order = SortedRows.of(side.source, side.target, links.size)
            self.groups.append((rows, kinds[order]))

        signed = links.pattern().with_value(links.edge_sign.float())
        unit = low_rank.directions(evidence.taste)
        circles = (signed.t().matmul(unit), signed.matmul(unit))
        self.terms = [term for circle in circles for term in low_rank.votes(residual, circle)]

    def of_users(self) -> Tensor:
        """Return, by direction and sign, the degree and the neighbours' offsets and activity."""
        offset, count = self.evidence.offsets[0], self.evidence.ratings.user_count
        x = torch.stack([4 * offset * count / (count + 3), count.log1p() / 2], dim=1)
        columns = []
        for side in (self.links, self.links.flip()):
            degree = side.degree()[:, :2].unsqueeze(2)
            mean = aggregate(x, side, reduce="sum", num_relations=2) / (degree + 2)
            columns += [degree.log1p() / 2, mean]
        return torch.cat(columns, dim=2).flatten(1)

    def of_pairs(self, pairs: Tensor) -> Tensor:
        """Return the mean residual and the number of each kind of neighbour that rated the item."""
        total, count = (self.residual.new_zeros(pairs.size(1) * 6) for _ in range(2))
        limit = pairs.new_tensor(_LIMIT)
        for rows, kind in self.groups:
            for pair, link, rating, _ in rows.intersect(pairs[0], self.raters, pairs[1], limit):
                slot = pair * 6 + kind[link]
                total.scatter_add_(0, slot, self.residual[rating])
                count.scatter_add_(0, slot, count.new_ones(len(slot)))
        direct = [(3 * total / (count + 2)).asinh().view(-1, 6), count.log1p().view(-1, 6)]
        return torch.cat([*direct, low_rank.evaluate(self.terms, pairs)], dim=1)


class AuthorEvidence:
    """How an item's author is rated, by everyone and by one user, and how the two are linked.

    Args:
        evidence: The ratings.
        links: The users' links.
        writes: ``[2, k]`` authors and items; of several authors one counts.
    """

    pair_channels = 10

    def __init__(self, evidence: RatingEvidence, links: SignedAdjacency, writes: Tensor) -> None:
        ratings, self.links = evidence.ratings, links
        self.nobody = num_users = ratings.size[0]
        self.author = writes.new_full((ratings.size[1],), num_users)
        self.author.scatter_reduce_(0, writes[1], writes[0], "amin")
        user, author = ratings.rated.row, self.author.index_select(0, ratings.rated.col)
        excess = ratings.rating - ratings.mean - evidence.offsets[0].index_select(0, user)
        self.count = author.bincount(minlength=num_users + 1).float()
        self.mean = torch.zeros_like(self.count).scatter_add_(0, author, excess) / (self.count + 5)
        history, order = SortedRows.of(user, author, (num_users, num_users + 1))
        self.keys, self.stride = history.keys, num_users + 1
        residual = (excess - self.mean.index_select(0, author))[order].double()
        self.running = torch.cat([residual.new_zeros(1), residual.cumsum(0)])

    def of_pairs(self, pairs: Tensor) -> Tensor:
        user, author = pairs[0], self.author[pairs[1]]
        key = user * self.stride + author
        first, last = (torch.searchsorted(self.keys, key, side=side) for side in ("left", "right"))
        own = ((self.running[last] - self.running[first]) / (last - first + 2)).float()
        columns = [3 * self.mean[author], self.count[author].log1p() / 2, 3 * own]
        columns += [(last - first).log1p(), (user == author).float(), torch.ones_like(own)]

        graph = self.links.neighborhoods()
        link = 2 * graph.kinds_between(user, author.clamp(max=self.nobody - 1))
        has_author = (author != self.nobody).unsqueeze(1)
        return torch.cat([torch.stack(columns, dim=1), link], dim=1) * has_author
