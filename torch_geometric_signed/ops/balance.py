"""Balance theory's small maps as block matrices, so that one product serves both halves.

Features are ``[P, N]``: a balanced and an unbalanced half. A pattern is a matrix of blocks, laid
out as a ``Linear``'s weight: it has a row for each part of the output, a column for each part of
the input, and a 1 where the first reads the second.
"""

import torch
from torch import Tensor

from torch_geometric_signed.ops.cache import constant

Pattern = tuple[tuple[int, ...], ...]

DENSE: Pattern = ((1,),)
#: ``[P', N']`` reads ``[P, N]``.
STRAIGHT: Pattern = ((1, 0), (0, 1))
#: ``[P', N']`` reads the friends' ``[P, N]`` straight and the foes' ``[P, N]`` across.
FROM_BOTH_SIGNS: Pattern = ((1, 0, 0, 1), (0, 1, 1, 0))
#: ``[P', N']`` for friends reads ``[P, N]`` straight, and ``[P', N']`` for foes reads it across.
TO_BOTH_SIGNS: Pattern = ((1, 0), (0, 1), (0, 1), (1, 0))


def block_matrix(weights: list[Tensor], pattern: Pattern) -> Tensor:
    """Return the matrix that has one weight in the marked blocks of each of the pattern's rows.

    Example:
        >>> block_matrix([torch.tensor([[1, 2]]), torch.tensor([[3, 4]])], FROM_BOTH_SIGNS)
        tensor([[1, 0, 0, 2],
                [0, 3, 4, 0]])
    """
    # One scatter, as every further operator counts on a small graph or a GPU.
    stacked = torch.stack(weights)
    width = stacked.size(2) // sum(pattern[0])
    out = stacked.new_zeros(*stacked.shape[:2], width * len(pattern[0]))
    columns = _marked_columns(pattern, width, stacked.device).expand_as(stacked)
    return out.scatter_(2, columns, stacked).flatten(0, 1)


@constant
def _marked_columns(pattern: Pattern, width: int, device: torch.device) -> Tensor:
    blocks = torch.arange(width * len(pattern[0]), device=device).split(width)
    marked = [block for row in pattern for block, mark in zip(blocks, row, strict=True) if mark]
    return torch.cat(marked).view(len(pattern), 1, -1)
