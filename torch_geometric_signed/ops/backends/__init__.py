"""Interchangeable kernels for the two sparse products, and the one place that chooses among them.

A back end is a module with ``multiply(x, value, ptr, index)`` and ``sampled_dot(a, b, ptr, index)``
for CSR patterns. Both accumulate in at least 32 bits and return their input's type.
It may also have ``attention``, a module with the two passes of that.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from subprocess import SubprocessError
from types import ModuleType

import torch
from torch import Tensor

from torch_geometric_signed._checks import check_choice
from torch_geometric_signed._optional import require

BACKENDS = ("torch", "numba", "triton", "triton_attention", "torch_scatter", "gather")

# A module variable and not a context variable, as CUDA's backward passes run in other threads.
_chosen = os.environ.get("PYG_SIGNED_BACKEND")


@cache
def _load(name: str) -> ModuleType:
    check_choice("back end", name, BACKENDS)
    return import_module(f"{__name__}.with_{name}")


@cache
def _default_on_cuda() -> str:
    """Triton, which is the fastest there, unless it, a C compiler or libcuda is missing."""
    try:
        require("triton").runtime.driver.active.get_current_target()
    except (AssertionError, ImportError, OSError, RuntimeError, SubprocessError):
        return "torch"
    return "triton" if torch.version.cuda else "torch"


@cache
def _attention_on_cpu() -> str:
    """Numba, unless it is missing, is switched off, or has no folder to keep its kernels in."""
    try:
        _load("numba")
    except (ImportError, RuntimeError):
        return "torch"
    return "numba"


def attention_kernels(x: Tensor) -> ModuleType | None:
    """Return the back end's passes of attention, if it has any. Only this imports Numba."""
    backend = _load(_attention_on_cpu()) if x.is_cpu and not _chosen else current(x)
    return getattr(backend, "attention", None)


def current(x: Tensor) -> ModuleType:
    """Return the chosen back end, or else the default for a tensor's device."""
    return _load(_chosen or (_default_on_cuda() if x.is_cuda else "torch"))


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Run all forward and backward passes within the block on one back end.

    Args:
        name: ``"torch"``, ``"numba"`` (the default on a CPU, if it is installed), ``"triton"`` (on
            CUDA), ``"triton_attention"``, which adds kernels for attention, ``"torch_scatter"``,
            or ``"gather"``: the plain path with one row for each edge, for comparisons.
    """
    global _chosen
    _load(name)
    before, _chosen = _chosen, name
    try:
        yield
    finally:
        _chosen = before
