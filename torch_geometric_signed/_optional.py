"""The one place that imports optional dependencies."""

from importlib import import_module
from types import ModuleType

# PyG puts a placeholder class here when torch-sparse is absent.
from torch_geometric.typing import SparseTensor

__all__ = ["SparseTensor", "require"]

_EXTRA_OF = {
    "llvmlite": "numba",
    "matplotlib": "plot",
    "networkx": "networkx",
    "numba": "numba",
    "torch_scatter": "sparse",
    "triton": "triton",
}


def require(name: str) -> ModuleType:
    """Import an optional module, or say which extra provides it."""
    try:
        return import_module(name)
    except ImportError as error:
        extra = _EXTRA_OF[name.partition(".")[0]]
        raise ImportError(
            f"This needs {name}, which comes with the '{extra}' extra of torch_geometric_signed"
        ) from error
