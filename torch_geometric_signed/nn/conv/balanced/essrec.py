"""ESSRec's form: the first layer of ``SignedConv``, and deeper layers without parameters."""

from typing import Any

import torch
from torch import Tensor

from torch_geometric_signed.nn.conv.balanced import sgcn
from torch_geometric_signed.ops import SignedAdjacency


def add_parameters(conv: Any, sender: int, receiver: int, bias: bool) -> None:
    if conv.first_aggr:
        sgcn.add_parameters(conv, sender, receiver, bias)
    elif {sender, receiver} - {-1, conv.out_channels}:
        raise ValueError("A deeper 'essrec' layer has no weights, so it keeps its width")


def forward(
    conv: Any, x: Tensor, x_root: Tensor | None, adj: SignedAdjacency, edge_weight: Tensor | None
) -> Tensor:
    if conv.first_aggr:  # eq. 5 and 7
        return sgcn.forward(conv, x, x_root, adj, edge_weight)
    # eq. 8 and 9: a node sends [P, N] to its friends, and [N, P] to its foes.
    by_sign = torch.stack([x, x.roll(x.size(1) // 2, dims=1)], dim=1)
    total = conv.propagate_relations(adj, by_sign, edge_weight, 2, combine=True).squeeze(1)
    return x_root.add(total, alpha=0.5) if conv.self_term and x_root is not None else total / 2
