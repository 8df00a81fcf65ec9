import math

import torch
from torch import Tensor
from torch.nn import Parameter

from torch_geometric_signed.nn.models.base import RatingModel, ends
from torch_geometric_signed.ops import Edges, RatingMatrix


class Offsets(RatingModel):
    """The global mean plus a shrunk offset for the user and one for the item.

    The offsets are solved for on the ratings that each call is given. Only how much to shrink
    them is learned: an offset counts as if it had that many further ratings at the mean.
    """

    inductive, reads_links = True, False

    def __init__(self) -> None:
        super().__init__()
        self.log_shrinkage = Parameter(torch.empty(2))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        torch.nn.init.constant_(self.log_shrinkage, math.log(5))

    def forward(self, pairs: Tensor, ratings: RatingMatrix, links: Edges | None = None) -> Tensor:
        shrinkage = self.log_shrinkage.exp()
        user, item = ends(*ratings.offsets(shrinkage[0], shrinkage[1]), pairs)
        return ratings.mean + user + item
