"""Multi-head attention over the entries of a sparse matrix."""

from torch_geometric_signed.ops.attention.formula import (
    NEGATIVE_SLOPE,
    attention_weights,
    per_channel,
)
from torch_geometric_signed.ops.attention.fused import attend

__all__ = ["NEGATIVE_SLOPE", "attend", "attention_weights", "per_channel"]
