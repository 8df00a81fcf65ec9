"""The ``torch`` back end, and Numba kernels for attention on a CPU."""

from torch_geometric_signed.ops.attention import with_numba as attention
from torch_geometric_signed.ops.backends.with_torch import multiply, sampled_dot

__all__ = ["attention", "multiply", "sampled_dot"]
