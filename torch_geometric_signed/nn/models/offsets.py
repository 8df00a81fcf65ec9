import math

import torch
from torch import Tensor
from torch.nn import Parameter

from torch_geometric_signed.features.base import pair_rows
from torch_geometric_signed.nn.models.base import Inputs, RatingModel
from torch_geometric_signed.ops import Edges, RatingMatrix


class Offsets(RatingModel):
    r"""The global mean plus shrunk offsets of user and item: :math:`\mu + b_u + b_i`.

    The offsets are solved for on the ratings that each call is given. Only how much to shrink
    them is learned: an offset counts as if it had that many further ratings at the mean.

    Example:
        >>> ratings = RatingMatrix(torch.tensor([[0, 1], [0, 1]]), torch.tensor([4.0, 2.0]), (2, 2))
        >>> Offsets()(torch.tensor([[0], [1]]), ratings).round().tolist()
        [3.0]
    """

    inductive, reads_links = True, False

    def __init__(self) -> None:
        super().__init__()
        self.log_shrinkage = Parameter(torch.empty(2))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        torch.nn.init.constant_(self.log_shrinkage, math.log(5))

    def forward(
        self,
        pairs: Tensor,
        ratings: RatingMatrix,
        links: Edges | None = None,
        offsets: tuple[Tensor, Tensor] | None = None,
    ) -> Tensor:
        user, item = pair_rows(*offsets or self.solve(ratings), pairs)
        return ratings.mean + user + item

    def solve(self, ratings: RatingMatrix) -> tuple[Tensor, Tensor]:
        """Return the users' and the items' offsets."""
        shrinkage = self.log_shrinkage.exp()
        return ratings.offsets(shrinkage[0], shrinkage[1])

    def freeze(self, summary: Inputs) -> Inputs:
        return summary | {"offsets": self.solve(summary["ratings"])}
