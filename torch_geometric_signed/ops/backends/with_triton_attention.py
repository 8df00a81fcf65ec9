"""The ``triton`` back end, and the attention kernels, which have not yet run on a GPU."""

from torch_geometric_signed.ops.attention import with_triton as attention
from torch_geometric_signed.ops.backends.with_triton import multiply, sampled_dot

__all__ = ["attention", "multiply", "sampled_dot"]
