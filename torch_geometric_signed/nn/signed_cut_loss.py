import torch
from torch import Tensor

from torch_geometric_signed.ops import Edges, aggregate, as_adjacency


def signed_cut_loss(
    s: Tensor, edge_index: Edges, edge_sign: Tensor | None = None, edge_weight: Tensor | None = None
) -> Tensor:
    r"""Return the balanced normalised cut of soft camps, which is 0 if no link breaks them.

    It is from `"SSSNET: Semi-Supervised Signed Network Clustering"
    <https://arxiv.org/abs/2110.06623>`_. With the signed matrix :math:`A`, made symmetric, the
    positive degrees :math:`D^+` and the degrees :math:`\bar D` of both signs:

    .. math::
        \sum_k \frac{s_k^\top (D^+ - A) s_k}{s_k^\top \bar D s_k}

    Args:
        s: ``[num_nodes, num_camps]``, each node's chance of each camp.
        edge_index: The graph, in any form that the layers take.
        edge_sign: ``[num_edges]``; neutral edges are ignored.
        edge_weight: ``[num_edges]``.

    Example:
        >>> s, edge_index = torch.eye(2)[[0, 0, 1]], torch.tensor([[0, 1], [1, 2]])
        >>> float(signed_cut_loss(s, edge_index, torch.tensor([1, -1])))
        0.0
    """
    adj = as_adjacency(edge_index, edge_sign, len(s))

    def sums(x: Tensor, flipped: bool = False) -> Tensor:
        return aggregate(
            x, adj.flip() if flipped else adj, edge_weight, reduce="sum", num_relations=2
        )

    ones = torch.ones_like(s[:, :1])
    positive, negative = ((sums(ones) + sums(ones, flipped=True)) / 2).unbind(dim=1)
    friends, foes = sums(s).unbind(dim=1)
    cut = (s * (positive * s - friends + foes)).sum(dim=0)
    volume = ((positive + negative) * s.square()).sum(dim=0)
    return (cut / (volume + 1e-6)).sum()
