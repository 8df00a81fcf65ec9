import torch
from torch import Tensor

from torch_geometric_signed._checks import check_choice
from torch_geometric_signed.ops.adjacency import SignedAdjacency
from torch_geometric_signed.ops.edges import check_per_edge


def mean_dtype(x: Tensor, reduce: str) -> torch.dtype | None:
    """Return the type in which ``x`` is averaged, or ``None`` if it is summed."""
    check_choice("reduce", reduce, ("sum", "mean"))
    return torch.promote_types(x.dtype, torch.float32) if reduce == "mean" else None


def aggregate(
    x: Tensor,
    adj: SignedAdjacency,
    edge_weight: Tensor | None = None,
    *,
    reduce: str = "mean",
    num_relations: int = 3,
    combine: bool = False,
) -> Tensor:
    """Sum or average the weighted features of each node's in-neighbours, per relation.

    Relations come in the order positive, negative, neutral; an empty one gives zero. As in PyG,
    a mean divides by the number of edges and not by their weight.

    Args:
        x: ``[num_sources, channels]``, or ``[num_sources, num_relations, channels]`` to send
            other features along each relation.
        adj: The graph.
        edge_weight: ``[num_edges]``.
        reduce: ``"sum"`` or ``"mean"``.
        num_relations: 3, or 2 to leave out neutral edges.
        combine: Add the relations' results up, which is faster than doing so afterwards.

    Returns:
        ``[num_targets, num_relations, channels]``, where ``combine`` leaves one relation.

    Example:
        >>> adj = SignedAdjacency(torch.tensor([[0, 1, 2], [2, 2, 2]]), torch.tensor([1, 1, -1]))
        >>> aggregate(torch.tensor([[1.0], [3.0], [8.0]]), adj)[2].flatten()
        tensor([2., 8., 0.])
    """
    if num_relations not in (2, 3):
        raise ValueError(f"'num_relations' must be 2 or 3, got {num_relations}")
    if x.shape[:-1] not in ((adj.size[0],), (adj.size[0], num_relations)):
        raise ValueError(f"Expected features of {adj.size[0]} nodes, got shape {list(x.shape)}")
    matrix = adj.matrix(
        num_relations,
        split_source=x.dim() == 3,
        split_target=not combine,
        mean_dtype=mean_dtype(x, reduce),
    )
    check_per_edge("edge_weight", edge_weight, adj.num_edges)
    out = matrix.scaled(edge_weight).matmul(x.flatten(0, -2))
    return out.view(adj.size[1], 1 if combine else num_relations, x.size(-1))
