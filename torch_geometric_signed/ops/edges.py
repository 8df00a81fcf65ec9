"""Turn each of PyG's graph forms into checked edge tensors."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric import EdgeIndex

from torch_geometric_signed._optional import SparseTensor
from torch_geometric_signed.ops.backends.common import expand_rows
from torch_geometric_signed.ops.opaque import opaque

Shape = tuple[int | None, int | None]
NumNodes = int | Shape | None


def as_shape(size: NumNodes) -> Shape:
    """Return the numbers of source and target nodes, as far as ``size`` gives them."""
    return (size[0], size[1]) if isinstance(size, (tuple, list)) else (size, size)


def unpack(edges: Tensor | SparseTensor) -> tuple[Tensor, Tensor | None, Shape]:
    """Return the edge index of any graph form, with the values and the shape that it carries."""
    if isinstance(edges, EdgeIndex):
        return edges.as_tensor(), None, edges.sparse_size()
    if isinstance(edges, SparseTensor):
        target, source, value = edges.coo()
    elif not isinstance(edges, Tensor):
        raise TypeError(f"'edge_index' must be a tensor or an adjacency, got {type(edges)}")
    elif edges.layout == torch.strided:
        return edges, None, (None, None)
    elif edges.layout == torch.sparse_coo:
        # Not coalesced, which would add a repeated edge's +1 and -1 up to 0.
        (target, source), value = edges._indices(), edges._values()
    elif edges.layout == torch.sparse_csr:
        source, value = edges.col_indices(), edges.values()
        target = expand_rows(edges.crow_indices(), source.numel())
    else:
        raise ValueError(f"A sparse 'edge_index' must be COO or CSR, got {edges.layout}")
    return torch.stack([source, target]), value, (edges.size(1), edges.size(0))


def check_edge_index(edge_index: Tensor, name: str = "edge_index") -> None:
    """Raise an error unless this is an integer tensor of shape ``[2, num_edges]``."""
    is_integer = not edge_index.is_floating_point() and edge_index.dtype != torch.bool
    if edge_index.dim() != 2 or edge_index.size(0) != 2 or not is_integer:
        raise ValueError(
            f"'{name}' must hold integers and have shape [2, n], "
            f"got {edge_index.dtype} of shape {list(edge_index.shape)}"
        )


def check_per_edge(name: str, values: Tensor | None, num_edges: int) -> None:
    """Raise an error unless ``values`` is absent or has one number for each edge."""
    if values is not None and (values.dim() != 1 or values.size(0) != num_edges):
        raise ValueError(
            f"'{name}' must have one value for each of the {num_edges} edges, "
            f"got shape {list(values.shape)}"
        )


def check_values_are_signs(values: Tensor) -> None:
    """Refuse the values of a sparse matrix if they are weights, as ``ToSparseTensor`` stores."""
    if values.is_floating_point() and values.numel() > 0 and values.min() >= 0:
        raise ValueError(
            "The sparse matrix holds floats of which none is negative, so they are taken for "
            "weights and not signs. Pass 'edge_sign' with it, or build it with "
            "ToSparseTensor(attr='edge_sign') or from integers"
        )


def check_range(index: Tensor, num_nodes: int, name: str) -> None:
    """Raise an error if a node index is out of range."""
    if index.numel() > 0:
        low, high = torch.stack(index.aminmax()).tolist()
        _check_bounds(low, high, num_nodes, name)


def _check_bounds(low: int, high: int, num_nodes: int, name: str) -> None:
    if low < 0 or high >= num_nodes:
        raise IndexError(
            f"'{name}' holds the index {low if low < 0 else high}, "
            f"which is out of range for {num_nodes} nodes"
        )


def _copy_nodes(index: Tensor) -> Tensor:
    return index.to(torch.long, copy=True, memory_format=torch.contiguous_format)


def _has_nan(edge_sign: Tensor) -> Tensor:
    if edge_sign.dtype == torch.bool:
        raise ValueError("'edge_sign' must hold +1, -1 or 0, not booleans: use 2 * mask - 1")
    return edge_sign.isnan().any() if edge_sign.is_floating_point() else edge_sign.new_zeros(())


def _signs(edge_sign: Tensor, has_nan: bool) -> Tensor:
    if has_nan:
        raise ValueError(f"'edge_sign' is NaN at edge {int(edge_sign.isnan().nonzero()[0])}")
    return edge_sign.sign().to(torch.int8)


# These are operators so that their checks also run inside compiled graphs.


@opaque(lambda index, *_: index.new_empty(index.shape, dtype=torch.long))
def checked_nodes(index: Tensor, num_nodes: int, name: str) -> Tensor:
    """Return a 64-bit copy of node indices, or raise an error if one is out of range."""
    check_range(index, num_nodes, name)
    return _copy_nodes(index)


@opaque(lambda sign: sign.new_empty(sign.shape, dtype=torch.int8))
def checked_signs(edge_sign: Tensor) -> Tensor:
    """Return the signs of numbers as 8-bit integers, or raise an error if one is NaN."""
    has_nan = _has_nan(edge_sign)
    return _signs(edge_sign, edge_sign.is_floating_point() and bool(has_nan))


def _empty_edges(edge_index: Tensor, *_: Any) -> tuple[Tensor, ...]:
    types = torch.long, torch.long, torch.int8
    return tuple(edge_index.new_empty(edge_index.size(1), dtype=dtype) for dtype in types)


@opaque(_empty_edges)
def checked_edges(
    edge_index: Tensor, edge_sign: Tensor, num_sources: int, num_targets: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the checked sources, targets and signs, after only one wait for a GPU."""
    ends, has_nan = (_copy_nodes(edge_index[0]), _copy_nodes(edge_index[1])), _has_nan(edge_sign)
    if edge_index.numel() == 0:
        return *ends, _signs(edge_sign, False)
    facts = [*ends[0].aminmax(), *ends[1].aminmax(), has_nan.long()]
    numbers = torch.stack(facts).tolist()
    _check_bounds(numbers[0], numbers[1], num_sources, "edge_index")
    _check_bounds(numbers[2], numbers[3], num_targets, "edge_index")
    return *ends, _signs(edge_sign, numbers[4])
