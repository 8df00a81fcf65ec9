"""torch-scatter's segment kernel, on a few channels at a time to bound the gathered rows."""

import torch
from torch import Tensor

from torch_geometric_signed._optional import require
from torch_geometric_signed.ops.backends.common import messages
from torch_geometric_signed.ops.backends.with_torch import sampled_dot

__all__ = ["multiply", "sampled_dot"]

_CHANNELS = 8
segment_csr = require("torch_scatter").segment_csr


def multiply(x: Tensor, value: Tensor | None, ptr: Tensor, index: Tensor) -> Tensor:
    ptr, blocks = ptr.long(), x.split(_CHANNELS, dim=1)
    sums = [segment_csr(messages(block.contiguous(), value, index), ptr) for block in blocks]
    return torch.cat(sums, dim=1).to(x.dtype)
