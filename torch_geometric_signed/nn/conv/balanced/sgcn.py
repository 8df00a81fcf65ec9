"""The form of PyG's ``SignedConv``: linear maps of each sign's mean and of the node itself."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import Linear

from torch_geometric_signed.nn.conv.signed_message_passing import weight_of
from torch_geometric_signed.ops import SignedAdjacency
from torch_geometric_signed.ops.balance import FROM_BOTH_SIGNS, STRAIGHT, block_matrix
from torch_geometric_signed.ops.convolve import RelationalLinear


def add_parameters(conv: Any, sender: int, receiver: int, bias: bool) -> None:
    """Name the maps as ``SignedConv`` does, so that either layer loads the other's state."""
    width = sender if conv.first_aggr or sender < 0 else 2 * sender
    for side in ("pos", "neg"):
        of_neighbors = Linear(width, conv.out_channels, bias=bias and not conv.self_term)
        of_node = Linear(receiver, conv.out_channels, bias=bias) if conv.self_term else None
        setattr(conv, f"lin_{side}_l", of_neighbors)
        setattr(conv, f"lin_{side}_r", of_node)


def forward(
    conv: Any, x: Tensor, x_root: Tensor | None, adj: SignedAdjacency, edge_weight: Tensor | None
) -> Tensor:
    of_neighbors, of_node = (conv.lin_pos_l, conv.lin_neg_l), (conv.lin_pos_r, conv.lin_neg_r)
    neighbors, own = [weight_of(lin, x.size(1)) for lin in of_neighbors], None
    x_root = x_root if conv.self_term else None
    if x_root is not None:
        width = x_root.size(1) if conv.first_aggr else x_root.size(1) // 2
        own = [weight_of(lin, width) for lin in of_node]
    biased = of_node if conv.self_term else of_neighbors
    bias = None if biased[0].bias is None else torch.cat([lin.bias for lin in biased])

    if conv.first_aggr:  # P' = W [m+(x), x] and N' = W [m-(x), x]
        root = None if own is None else torch.cat(own)
        maps = RelationalLinear(block_matrix(neighbors, STRAIGHT), root, bias, "first")
    else:  # P' = W [m+(P), m-(N), P] and N' = W [m+(N), m-(P), N]
        root = None if own is None else block_matrix(own, STRAIGHT)
        maps = RelationalLinear(block_matrix(neighbors, FROM_BOTH_SIGNS), root, bias, "deeper")
    return conv.propagate_linear(adj, x, x_root, edge_weight, maps)
