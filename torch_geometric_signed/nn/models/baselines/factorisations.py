"""Matrix factorisations whose user factors are shaped by links."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter

from torch_geometric_signed.features.base import pair_rows
from torch_geometric_signed.graph import Graph
from torch_geometric_signed.nn.models.base import Inputs, RatingModel
from torch_geometric_signed.nn.models.offsets import Offsets
from torch_geometric_signed.ops import RatingMatrix, SignedAdjacency, aggregate


def _factors(*shape: int) -> Parameter:
    return Parameter(0.1 * torch.randn(shape))


class Factorisation(RatingModel):
    r"""Squared error of user and item factors, plus an L2 term and a model's own social term.

    The prediction is :math:`\mu + b_u + b_i + p_u^\top q_i`, one for each of ``pairs`` ``[2, P]``.
    The two terms are divided by the number of ratings, as the error is. Like ESSRec, these models
    get global, user and item offsets that their papers lack, so that the comparison is fair.

    Args:
        num_users: The number of users.
        num_items: The number of items.
        channels: The length of the factors.
        l2: The weight of the factors' squared norms.
        social_weight: The weight of the social term.
        offsets: ``False`` gives the paper's own prediction.

    Example:
        >>> ratings = RatingMatrix(torch.tensor([[0, 1], [0, 1]]), torch.tensor([4.0, 2.0]), (2, 2))
        >>> SocialMF(2, 2)(torch.tensor([[0], [1]]), ratings).shape
        torch.Size([1])
    """

    #: Whether the inner product is squashed into the range of the ratings.
    logistic = False
    needs_links = True

    def __init__(
        self,
        num_users: int,
        num_items: int,
        channels: int = 16,
        *,
        l2: float = 10.0,
        social_weight: float = 1.0,
        offsets: bool = True,
    ) -> None:
        super().__init__()
        self.l2, self.social_weight = l2, social_weight
        self.user, self.item = _factors(num_users, channels), _factors(num_items, channels)
        self.offsets = Offsets() if offsets else None
        self.add_factors()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for factors in self.parameters(recurse=False):
            torch.nn.init.normal_(factors, std=0.1)

    def add_factors(self) -> None:
        """Create any further parameters."""

    def social(self, links: SignedAdjacency) -> Tensor:
        """Return the social term, summed over the users or the links."""
        raise NotImplementedError

    def rate(self, user: Tensor, item: Tensor, pairs: Tensor, ratings: RatingMatrix) -> Tensor:
        product = torch.mul(*pair_rows(user, item, pairs)).sum(dim=1)
        baseline = None if self.offsets is None else self.offsets(pairs, ratings)
        if not self.logistic:
            return product if baseline is None else baseline + product
        low, high = ratings.bounds()
        if baseline is not None:
            product = product + ((baseline - low) / (high - low).clamp(min=1e-6)).logit(0.01)
        return low + (high - low) * product.sigmoid()

    def forward(self, pairs: Tensor, ratings: RatingMatrix, **_: Any) -> Tensor:
        """Predict the rating of each (user, item) in ``pairs`` ``[2, P]``."""
        return self.rate(self.user, self.item, pairs, ratings)

    def error(self, inputs: Inputs, target: Tensor) -> Tensor:
        return (self(**inputs) - target).square().mean()

    def loss(self, inputs: Inputs, target: Tensor) -> Tensor:
        norms = sum(factors.square().sum() for factors in self.parameters(recurse=False))
        penalty = self.l2 * norms + self.social_weight * self.social(inputs["links"])
        return self.error(inputs, target) + penalty / max(1, len(inputs["ratings"].rating))


def _circles(user: Tensor, links: SignedAdjacency) -> tuple[Tensor, Tensor]:
    """Return each user's squared distances to the mean friend and mean foe, and which exist."""
    mean = aggregate(user, links.flip(), num_relations=2)
    return (user.unsqueeze(1) - mean).square().sum(dim=2), links.flip().degree()[:, :2] > 0


def _trust_error(
    truster: Tensor, trustee: Tensor, links: SignedAdjacency, logistic: bool
) -> Tensor:
    product = links.pattern().sampled_dot(trustee, truster)
    return (
        ((product.sigmoid() if logistic else product) - 1).square() * (links.edge_sign > 0)
    ).sum()


class SocialMF(Factorisation):
    """A user's factors are pulled to the mean of those they trust (Jamali and Ester, RecSys 2010).

    Distrust is ignored, and users who trust nobody are not pulled. The objective is from the
    literature's descriptions, not from the paper. Arguments are those of :class:`Factorisation`.
    """

    logistic = True

    def social(self, links: SignedAdjacency) -> Tensor:
        distance, exists = _circles(self.user, links)
        return (distance * exists)[:, 0].sum()


class TrustMF(Factorisation):
    """Ratings and trust factorised together, in two ways (Yang et al., IJCAI 2013).

    The truster model rates with a user's factors as a truster, and the trustee model with those as
    a trustee. They are trained apart, and a prediction averages their factors. Distrust is
    ignored. The structure follows descriptions of LibRec's version; the L2 term is not weighted
    by each node's count. Arguments are those of :class:`Factorisation`.
    """

    logistic = True

    def add_factors(self) -> None:
        self.trustee, self.second_user, self.truster = (_factors(*self.user.shape) for _ in "123")
        self.second_item = _factors(*self.item.shape)

    def forward(self, pairs: Tensor, ratings: RatingMatrix, **_: Any) -> Tensor:
        user, item = (self.user + self.second_user) / 2, (self.item + self.second_item) / 2
        return self.rate(user, item, pairs, ratings)

    def error(self, inputs: Inputs, target: Tensor) -> Tensor:
        models = ((self.user, self.item), (self.second_user, self.second_item))
        rated = [self.rate(*factors, inputs["pairs"], inputs["ratings"]) for factors in models]
        return (torch.stack(rated) - target).square().mean(dim=1).sum()

    def social(self, links: SignedAdjacency) -> Tensor:
        models = ((self.user, self.trustee), (self.truster, self.second_user))
        return torch.stack(
            [_trust_error(*factors, links, logistic=True) for factors in models]
        ).sum()


class TDRec(Factorisation):
    """Trust is factorised with the user factors, and distrust regularises them (Bai et al., 2015).

    The paper could not be consulted, so the distrust term's form is ours: a hinge that keeps a
    user's factors at a squared distance of at least 1 from each foe's. Arguments are those of
    :class:`Factorisation`.
    """

    def add_factors(self) -> None:
        self.trustee = _factors(*self.user.shape)

    def social(self, links: SignedAdjacency) -> Tensor:
        foes = links.derived("foes", lambda: links.edge_index[:, links.edge_sign < 0])
        distance = torch.sub(*pair_rows(self.user, self.user, foes)).square().sum(dim=1)
        trust = _trust_error(self.user, self.trustee, links, logistic=False)
        return trust + (1 - distance).relu().sum()


class RecSSN(Factorisation):
    """A user must lie nearer to the mean friend than to the mean foe (Tang et al., WWW 2016).

    A user with friends alone is pulled to their mean. Each error is weighted by the rater's
    reputation, ``1 / (1 + ln rank)``, scaled to a mean of 1. Users are ranked by trust received
    less distrust received; the paper's ranking and weighting could not be confirmed. Arguments are
    those of :class:`Factorisation`.
    """

    def summarise(self, data: Graph) -> Inputs:
        summary = super().summarise(data)
        degree = summary["links"].degree()
        standing = degree[:, 0] - degree[:, 1]
        better = len(standing) - torch.searchsorted(standing.sort().values, standing, right=True)
        return summary | {"reputation": 1 / (1 + better.log1p())}

    def error(self, inputs: Inputs, target: Tensor) -> Tensor:
        weight = inputs["reputation"][inputs["pairs"][0]]
        return (weight * (self(**inputs) - target).square()).sum() / weight.sum()

    def social(self, links: SignedAdjacency) -> Tensor:
        distance, exists = _circles(self.user, links)
        friend, foe = (distance * exists).unbind(1)
        return (friend - foe).relu().sum()
