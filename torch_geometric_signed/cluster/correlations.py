"""The camps of a dense matrix of graded values, such as correlations.

Such values are not independent, as a block model takes them to be: each node follows its camp by
a degree of its own, and all may follow something in common, as stocks follow their market. So here
a camp is a factor, the mean of its members, and a node belongs to the one that it loads on most.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from torch_geometric_signed.cluster.links import UndirectedLinks
from torch_geometric_signed.cluster.starts import allowed_camps, first_beliefs

_ROUNDS = 10
# Keeps the loadings steady where factors are alike.
_RIDGE = 1.0
# Eigenvectors beyond the number of camps that the start sees, as other factors take some.
_EXTRA = 4
# Seeds spread to each node from so many nearest ones.
_NEIGHBORS = 10


def is_dense_and_graded(links: UndirectedLinks) -> bool:
    """Whether most pairs have a value, and the values are more than a few grades."""
    num_nodes = int((links.degree > 0).sum())
    is_dense = len(links) >= 0.4 * num_nodes * (num_nodes - 1)
    return is_dense and len(links.value[:: 1 + len(links) // 1000].unique()) >= 22


class FactorModel:
    """The factor model of some links, for any number of camps."""

    def __init__(self, links: UndirectedLinks) -> None:
        self.is_linked, links = links.degree > 0, links.among_linked()
        first, second = links.ends
        self.matrix = links.value.new_zeros(links.num_nodes, links.num_nodes)
        self.matrix[first, second] = self.matrix[second, first] = links.value / links.value.std()
        value, self.vectors = torch.linalg.eigh(self.matrix)
        # The least diagonal with which the values could be covariances.
        self.diagonal, self.value = -value[0], value - value[0]
        total = self.matrix.sum(dim=1).clamp(min=0)
        level = total.outer(total) / total.sum().clamp(min=1e-30)
        #: What is left without the level that all nodes share.
        self.residual = (self.matrix - level).fill_diagonal_(0)
        self.residual_spectrum = torch.linalg.eigh(self.residual)

    def choose(self, possible: range, seeds: Tensor) -> Tensor:
        """Return :meth:`fit` for as many camps as the eigenvalues suggest, if all differ."""
        count = max(possible[0], min(self._num_camps(possible[-1]), possible[-1]))
        while True:
            probabilities = self.fit(count, seeds)
            if count == possible[0] or self._are_distinct(probabilities[self.is_linked]):
                return probabilities
            count -= 1

    def _are_distinct(self, belief: Tensor) -> bool:
        """Whether any two camps have less than half as much in common as their own members."""
        member = _members(belief)
        shared = member.t() @ self.residual @ member
        own = shared.diagonal().clamp(min=0).sqrt()
        return bool((shared < own.outer(own) / 2).fill_diagonal_(True).all())

    def _num_camps(self, max_camps: int) -> int:
        """Count the eigenvalues beyond the edge that the moments of all smaller ones imply.

        The edge is that of a Marchenko-Pastur law, of which the semicircle is the unskewed case.
        """
        value, size = self.value.double(), len(self.value)
        count = torch.arange(1, size + 1, device=value.device)
        mean, squares, cubes = (value.pow(power).cumsum(dim=0) / count for power in (1, 2, 3))
        spread = (squares - mean**2).clamp(min=1e-12).sqrt()
        skew = (cubes - 3 * mean * squares + 2 * mean**3) / spread**3
        margin = 1 + 3 * size ** (-2 / 3)  # The edge of a small matrix varies more.
        edge = mean + margin * spread * (2 + skew.clamp(min=0))
        # Correlations of few observations have few eigenvalues that are not zero.
        most = min(max_camps, (int((value > value.mean() / 100).sum()) + 1) // 2)
        is_factor = (value[1:] > edge[:-1])[-most:]
        # Equal factors hide each other, so all count from the smallest that stands out.
        num_factors = int(is_factor.cummax(dim=0).values.sum())
        # Factors that pull both ways, and so share no level, make one camp more.
        has_level = self.vectors[:, size - num_factors :].sum(dim=0).square().sum() > 0.7 * size
        return num_factors + (not has_level)

    def fit(self, num_camps: int, seeds: Tensor) -> Tensor:
        """Return each node's chance of each camp."""
        if num_camps == 1:
            return self.matrix.new_ones(len(seeds), 1)
        own = seeds[self.is_linked]
        value, vectors = (part[..., -num_camps - _EXTRA :] for part in self.residual_spectrum)
        embedding, allowed = vectors * value.clamp(min=0) ** 0.3, allowed_camps(own, num_camps)
        barred = allowed.float().log()
        if len(own[own >= 0].unique()) == num_camps:
            # Factors would drift from the camps that the seeds mean to the strongest ones.
            score = _spread(embedding, (allowed & (own >= 0).unsqueeze(1)).to(embedding))
        else:
            score = first_beliefs(embedding, num_camps, own, torch.ones_like(allowed[:, 0]))
            for _ in range(_ROUNDS):
                score = self._loadings(_members(score + barred))
        # The log-odds of two normal laws: of scores for the own camp, and for the others.
        member = _members(score + barred)
        inside, outside = score[member > 0], score[member == 0]
        sharpness = (inside.mean() - outside.mean()).clamp(min=1e-3) / (outside.var() + 1e-6)
        belief = (sharpness * score + barred).softmax(dim=1)
        out = allowed_camps(seeds, num_camps) * (belief.mean(dim=0) + 1e-9)
        out[self.is_linked] = belief
        return out / out.sum(dim=1, keepdim=True)

    def _loadings(self, member: Tensor) -> Tensor:
        """Regress each node on the camps' factors, with no say for its own variance."""
        covariance = self.matrix @ member
        among_factors = member.t() @ (covariance + self.diagonal * member)
        spread = among_factors.diagonal().clamp(min=1e-6).sqrt()
        correlation = among_factors / spread.outer(spread)
        correlation.diagonal().add_(_RIDGE)
        return torch.linalg.solve(correlation, covariance / spread, left=False)


def _members(score: Tensor) -> Tensor:
    return one_hot(score.argmax(dim=1), score.size(1)).to(score)


def _spread(embedding: Tensor, seeds: Tensor) -> Tensor:
    """Spread one-hot seeds over the graph of nearest neighbours (Zhou et al., NeurIPS 2003)."""
    place = normalize(embedding, dim=1)
    cosine = (place @ place.t()).fill_diagonal_(0)
    nearest = cosine.topk(min(_NEIGHBORS, len(place) - 1), dim=1)
    weight = torch.zeros_like(cosine).scatter_(1, nearest.indices, nearest.values.clamp(min=0) ** 3)
    weight = weight + weight.t()
    scale = weight.sum(dim=1).clamp(min=1e-12).rsqrt()
    score = torch.linalg.solve((-0.9 * weight * scale.outer(scale)).fill_diagonal_(1), seeds)
    # A camp with many seeds should not flood the others.
    return normalize(score / score.sum(dim=0) * seeds.sum(dim=0).sqrt(), p=1, dim=1)
