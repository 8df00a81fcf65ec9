"""Attention's two passes as Numba kernels for a CPU, which keep nothing for each entry and head.

Numba cannot vectorise ``exp``, so torch takes it once for each node: with ``t = exp(slope * a) *
exp(slope * b)``, an entry's weight is the larger of ``t`` and ``t ** (1 / slope)``. Logits that
would overflow there go to :mod:`in_blocks`.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torch_geometric_signed._optional import require
from torch_geometric_signed.ops.attention import in_blocks
from torch_geometric_signed.ops.attention.formula import NEGATIVE_SLOPE
from torch_geometric_signed.ops.blocks import row_blocks
from torch_geometric_signed.ops.matrix import CSRPattern

Array = NDArray[Any]

_POWER = round(1 / NEGATIVE_SLOPE)
# Fewer numbers are not worth a thread, which competes at first with the idle ones of torch.
_THREAD_WORK = 1 << 22
# Each thread needs its own copy of the receivers' gradient.
_MOST_THREADS = 8
# What an entry reads is asked for so many entries earlier, which saves a fifth on large graphs.
_AHEAD, _CACHE_LINE = 4, 64

numba, ir = require("numba"), require("llvmlite.ir")
if numba.config.DISABLE_JIT:
    raise RuntimeError("The 'numba' back end cannot run while NUMBA_DISABLE_JIT is set")
_kernel = numba.njit(
    nogil=True, cache=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz", "arcp"}
)


@numba.extending.intrinsic
def _prefetch(typing_context: Any, address: Any) -> Any:
    """LLVM's hint that an address will be read soon, for which Numba has no function."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = builder.inttoptr(arguments[0], ir.IntType(8).as_pointer())
        operands = [pointer, *map(ir.IntType(32), (0, 3, 1))]  # To read; to keep; as data.
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind)
        builder.call(hint, operands)

    return numba.void(numba.intp), generate


@_kernel
def _prefetch_row(x: Array, row: int) -> None:
    start = np.intp(x.ctypes.data) + np.intp(row) * x.strides[0]
    for address in range(start, start + x.strides[0], _CACHE_LINE):
        _prefetch(address)


@_kernel
def _forward_rows(
    start: int,
    stop: int,
    out: Array,
    total: Array,
    value: Array,
    sender: Array,
    receiver: Array,
    factor: Array,
    counted: Array,
    ptr: Array,
    index: Array,
    order: Array,
) -> None:
    _, heads, width = value.shape
    weight = np.empty(heads, out.dtype)
    for row in range(start, stop):
        out[row], total[row] = 0, 1e-30
        for entry in range(ptr[row], ptr[row + 1]):
            soon = index[min(int(entry) + _AHEAD, len(index) - 1)]
            _prefetch_row(value, soon)
            _prefetch_row(sender, soon)
            col, position = index[entry], order[entry]
            if counted[position] == 0:
                continue
            for head in range(heads):
                root = sender[col, head] * receiver[row, head]
                own = root**_POWER if root > 1 else root
                total[row, head] += own
                weight[head] = own * factor[position]
            for head in range(heads):
                own = weight[head]
                for k in range(width):
                    out[row, head, k] += own * value[col, head, k]
        for head in range(heads):
            own = np.reciprocal(total[row, head])
            for k in range(width):
                out[row, head, k] *= own


@_kernel
def _backward_cols(
    start: int,
    stop: int,
    grad_receiver: Array,
    grad_value: Array,
    grad_sender: Array,
    grad: Array,
    shared: Array,
    inverse_total: Array,
    value: Array,
    sender: Array,
    receiver: Array,
    factor: Array,
    counted: Array,
    ptr: Array,
    index: Array,
    order: Array,
) -> None:
    _, heads, width = value.shape
    number = value.dtype.type
    weight, steepness, dots = np.empty((3, heads), value.dtype)
    for col in range(start, stop):
        grad_value[col], grad_sender[col] = 0, 0
        for entry in range(ptr[col], ptr[col + 1]):
            soon = index[min(int(entry) + _AHEAD, len(index) - 1)]
            _prefetch_row(grad, soon)
            for table in (receiver, inverse_total, shared, grad_receiver):
                _prefetch_row(table, soon)
            row, position = index[entry], order[entry]
            if counted[position] == 0:
                continue
            scale = factor[position]
            for head in range(heads):
                root = sender[col, head] * receiver[row, head]
                own = (root**_POWER if root > 1 else root) * inverse_total[row, head]
                weight[head] = own * scale
                steepness[head] = own if root > 1 else own * number(NEGATIVE_SLOPE)
            for head in range(heads):
                own, dot = weight[head], number(0)
                for k in range(width):
                    incoming = grad[row, head, k]
                    dot += incoming * value[col, head, k]
                    grad_value[col, head, k] += own * incoming
                dots[head] = dot
            for head in range(heads):
                change = steepness[head] * (scale * dots[head] - shared[row, head])
                grad_sender[col, head] += change
                grad_receiver[row, head] += change


def _arrays(
    value: Tensor,
    sender: Tensor,
    receiver: Tensor,
    scale: Tensor | None,
    counted: Tensor,
    pattern: CSRPattern,
) -> list[Array]:
    """Return the arguments that both kernels end in."""
    roots = [(score * NEGATIVE_SLOPE).exp_() for score in (sender, receiver)]
    numbers = [*roots, counted if scale is None else scale, counted]
    floats = [_by_head(value, sender), *(_array(t.to(value.dtype)) for t in numbers)]
    # Unsigned, or every read would check for an index from the end.
    return floats + [_array(t).view(f"u{t.element_size()}") for t in pattern]


def _array(x: Tensor) -> Array:
    return x.detach().contiguous().numpy()


def _by_head(x: Tensor, score: Tensor) -> Array:
    return _array(x.unflatten(1, (score.size(1), -1)))


def _shares(pattern: CSRPattern, width: int) -> list[tuple[int, int]]:
    """Return each thread's range of rows."""
    threads = min(torch.get_num_threads(), _MOST_THREADS)
    size = max((len(pattern.col) + len(pattern.ptr)) // threads + 1, _THREAD_WORK // width)
    return [rows.indices(len(pattern.ptr) - 1)[:2] for rows in row_blocks(size, pattern)]


def _run(kernel: Callable[..., None], shares: list[Any], *common: Array) -> None:
    # Not Numba's own threads, which end the process after a fork or a concurrent call.
    with ThreadPoolExecutor(len(shares)) as pool:
        others = [pool.submit(kernel, *share, *common) for share in shares[1:]]
        kernel(*shares[0], *common)
        for other in others:
            other.result()


def forward(out: Tensor, log_total: Tensor, *inputs: Any) -> None:
    """Take the arguments of ``in_blocks.forward``."""
    _, sender, receiver, *_, by_row = inputs
    if not in_blocks.are_moderate(sender, receiver):
        return in_blocks.forward(out, log_total, *inputs)
    results = _by_head(out, sender), _array(log_total)
    _run(_forward_rows, _shares(by_row, out.size(1)), *results, *_arrays(*inputs))
    log_total.log_()


def backward(
    grad_value: Tensor, grad_sender: Tensor, grad_receiver: Tensor, _: None, *inputs: Any
) -> None:
    """Take the arguments of ``in_blocks.backward``, without a ``grad_scale``."""
    grad, out, log_total, value, sender, receiver, scale, counted, _, by_col = inputs
    if not in_blocks.are_moderate(sender, receiver):
        return in_blocks.backward(grad_value, grad_sender, grad_receiver, None, *inputs)
    ranges = _shares(by_col, out.size(1))
    copies = grad_receiver.new_zeros(len(ranges), *grad_receiver.shape)
    _run(
        _backward_cols,
        [(*cols, _array(copy)) for cols, copy in zip(ranges, copies, strict=True)],
        _by_head(grad_value, sender),
        _array(grad_sender),
        _by_head(grad, sender),
        _array(in_blocks.shared_gradient(grad, out, sender.size(1))),
        _array(log_total.neg().exp_()),
        *_arrays(value, sender, receiver, scale, counted, by_col),
    )
    torch.sum(copies, dim=0, out=grad_receiver)
