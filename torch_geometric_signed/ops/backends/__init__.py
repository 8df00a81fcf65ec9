"""Interchangeable kernels for the two sparse products, and the one place that chooses among them.

A back end is a module with ``multiply(x, value, ptr, index)`` and ``sampled_dot(a, b, ptr, index)``
for CSR patterns. Both accumulate in at least 32 bits and return their input's type.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from types import ModuleType

from torch_geometric_signed._checks import check_choice

BACKENDS = ("torch", "triton", "torch_scatter", "gather")

# A module variable and not a context variable, as CUDA's backward passes run in other threads.
# Another back end becomes a device's default once it has passed the tests and won on that device.
_chosen = os.environ.get("PYG_SIGNED_BACKEND") or "torch"


@cache
def _load(name: str) -> ModuleType:
    check_choice("back end", name, BACKENDS)
    return import_module(f"{__name__}.with_{name}")


def current() -> ModuleType:
    return _load(_chosen)


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Run all forward and backward passes within the block on one back end.

    Args:
        name: ``"torch"`` (the default), ``"triton"``, ``"torch_scatter"``, or ``"gather"``: the
            plain path with one row for each edge, for comparisons.
    """
    global _chosen
    _load(name)
    before, _chosen = _chosen, name
    try:
        yield
    finally:
        _chosen = before
