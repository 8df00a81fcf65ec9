from typing import Any

import torch
from torch import Tensor

from torch_geometric_signed.nn.conv.signed_message_passing import SignedMessagePassing
from torch_geometric_signed.ops import Edges
from torch_geometric_signed.ops.edges import check_edge_index, checked_nodes
from torch_geometric_signed.ops.paths import pair_counts


class PairEncoding(SignedMessagePassing):
    """Describe each pair (u, v) by the short signed paths from u to v. It has no parameters.

    A step's kind is 0 along a positive edge, 1 along a negative one, and 2 and 3 against them.
    The columns are:

    ======= ====================================================================================
    0, 1    Whether there is a positive, and a negative, edge from v to u.
    2-17    The 16 triad counts: paths of two steps, of kinds a and b, at ``2 + 4a + b``.
    18-33   The same, with each path divided by the root of its inner node's degree.
    34-97   Paths of three steps at ``34 + 16a + 4b + c``, divided so for both inner nodes.
    ======= ====================================================================================

    An edge from u to v is never a step, nor are neutral edges and self-loops. Repeated edges
    count once, and a degree counts distinct neighbours. The first 34 columns are exact. The
    others are exact for a pair with few candidates; otherwise they are scaled up from evenly
    spaced neighbours of its smaller end, and evenly spaced neighbours of those. That choice is
    not random and does not depend on the other pairs. Memory does not grow with the degrees.

    Args:
        budget: The candidates for three-step paths that one pair may look at. ``None`` counts
            them all, and 0 leaves those columns out.
        **kwargs: Arguments of ``MessagePassing``; ``flow="target_to_source"`` flips the graph.

    Shapes:
        - **input:** the graph; ``edge_sign`` ``[E]``; ``pairs`` ``[2, P]``, by default the edges
        - **output:** ``[P, out_channels]``

    Example:
        >>> edge_index, edge_sign = torch.tensor([[0, 1], [1, 2]]), torch.tensor([1, -1])
        >>> out = PairEncoding()(edge_index, edge_sign, pairs=torch.tensor([[0], [2]]))
        >>> out[0, 2:18].nonzero()  # 0 trusts someone who distrusts 2.
        tensor([[1]])
    """

    like: Tensor

    def __init__(self, budget: int | None = 256, **kwargs: Any) -> None:
        if budget is not None and budget < 0:
            raise ValueError(f"'budget' must not be negative, got {budget}")
        super().__init__(**kwargs)
        self.budget, self.out_channels = budget, 34 if budget == 0 else 98
        self.register_buffer("like", torch.empty(0), persistent=False)  # Follows .to(dtype).

    def forward(
        self,
        edge_index: Edges,
        edge_sign: Tensor | None = None,
        pairs: Tensor | None = None,
        size: int | None = None,
    ) -> Tensor:
        _, _, adj = self.orient(None, edge_index, edge_sign, size)
        if adj.size[0] != adj.size[1]:
            raise ValueError(f"Paths need one set of nodes, but the graph has size {adj.size}")
        if pairs is None:
            pairs = adj.edge_index
        check_edge_index(pairs, "pairs")
        pairs = checked_nodes(pairs, adj.size[0], "pairs")
        if torch.compiler.is_compiling():
            out = pair_counts(adj.edge_index, adj.edge_sign, adj.size[0], pairs, self.budget)
        else:
            out = adj.neighborhoods().pair_counts(pairs, self.budget)
        return out.to(self.like.dtype)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(budget={self.budget})"
