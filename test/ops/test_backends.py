import os
import subprocess
import sys
from unittest.mock import MagicMock

import pytest
import torch
from helpers import assert_same_function, leaf, random_graph
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from torch_geometric_signed import ops
from torch_geometric_signed.nn import BalancedSignedConv, ConsistencyReconstruct
from torch_geometric_signed.ops import SignedAdjacency, SparseMatrix, backends, use_backend
from torch_geometric_signed.ops.backends import with_torch


@pytest.mark.parametrize("width", [1, 17, 130])
@pytest.mark.parametrize("index_type", [torch.int32, torch.int64])
def test_hubs_and_odd_widths(backend, width, index_type, monkeypatch):
    # Rows that end just before, on and after the places where Triton's segments are cut.
    row = torch.repeat_interleave(torch.tensor([0, 63, 1, 0, 64, 1, 200, 0, 3, 0]))
    col, x, value = torch.randint(40, row.shape), leaf(40, width), leaf(len(row))
    monkeypatch.setattr(ops.matrix, "_INT32_LIMIT", 2**31 if index_type == torch.int32 else 0)
    matrix = SparseMatrix(row.to(backend), col.to(backend), (10, 40), value.to(backend))
    assert matrix.t().layout().col.dtype == index_type
    dense = torch.zeros(10, 40, dtype=torch.float64).index_put((row, col), value, accumulate=True)
    assert_same_function(matrix.matmul(x.to(backend)), dense @ x, [x, value])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_narrow_types_agree_with_float64(backend, dtype):
    (row, col), _ = random_graph(9, num_edges=300)
    a, b = (torch.randn(9, 20).to(backend, dtype) for _ in range(2))
    matrix = SparseMatrix(row.to(backend), col.to(backend), (9, 9))
    tolerance = {"rtol": 2 * torch.finfo(dtype).eps, "atol": 1e-4}
    expected = torch.zeros_like(a).double().index_add(0, row.to(backend), b.double()[col])
    assert_close(matrix.matmul(b).double(), expected, **tolerance)
    assert_close(
        matrix.sampled_dot(a, b).double(), (a.double() @ b.double().t())[row, col], **tolerance
    )


@given(st.lists(st.integers(0, 9), min_size=1, max_size=8).filter(any))
def test_rows_summed_in_pieces(monkeypatch, lengths):
    monkeypatch.setattr(with_torch, "_PIECE", 3)
    ptr, x = torch.tensor([0, *lengths]).cumsum(0), torch.randn(sum(lengths), 2)
    expected = torch.stack([rows.sum(dim=0) for rows in x.split(lengths)])
    assert_close(with_torch._sums_in_pieces(x, None, ptr, torch.arange(len(x))), expected)


def test_choosing_a_backend(device):
    x = torch.ones(1, device=device)
    with use_backend("gather"):
        assert backends.current(x).__name__.endswith("with_gather")
    assert backends.current(x).__name__.endswith("with_torch" if x.is_cpu else "with_triton")
    with pytest.raises(ValueError, match="'torch', 'triton'"), use_backend("numba"):
        pass


@pytest.mark.parametrize("error", [AssertionError("libcuda.so cannot found!"), FileNotFoundError()])
def test_cuda_falls_back_to_torch_where_triton_cannot_start(error, monkeypatch):
    triton = MagicMock()
    triton.runtime.driver.active.get_current_target.side_effect = error
    monkeypatch.setattr(backends, "require", lambda name: triton)
    monkeypatch.setattr(torch.version, "cuda", "12.4")
    assert backends._default_on_cuda.__wrapped__() == "torch"


def test_a_step_on_a_prepared_graph_does_not_wait_for_the_gpu(backend):
    if backend != "cuda":
        pytest.skip("only a GPU can be waited for")
    adj, x = SignedAdjacency(*random_graph(), 7).to("cuda"), torch.randn(7, 8, device="cuda")
    conv, reconstruct = BalancedSignedConv(4, 4, False).cuda(), ConsistencyReconstruct()
    torch.cuda.set_sync_debug_mode("error")
    try:
        conv(x.requires_grad_(), adj, reconstruct(x, adj)).sum().backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert x.grad.isfinite().all()


COMPILE = """
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from torch_geometric_signed.ops.backends import with_triton as kernels

cases = (("fp32", "i32", 1, 16), ("fp16", "i64", 0, 32), ("bf16", "i32", 1, 64))
for floats, integers, weighted, width in cases:
    for kernel in (kernels.segment_kernel, kernels.row_kernel, kernels.dot_kernel):
        constants = {"SEGMENT": 64, "ROWS": 1024 // width, "CHANNELS": width}
        constants |= {} if weighted else {"value": None}
        types = dict.fromkeys(("x", "a", "b", "out"), f"*{floats}")
        types |= dict.fromkeys(("partial", "value"), "*fp32")
        types |= dict.fromkeys(("index", "ptr", "row", "col"), f"*{integers}")
        if kernel is kernels.dot_kernel:
            types["out"] = "*fp32"
        types |= dict.fromkeys(constants, "constexpr")
        signature = {name: types.get(name, integers) for name in kernel.arg_names}
        used = {name: value for name, value in constants.items() if name in signature}
        # As at a launch, where aligned pointers and widths select other code.
        aligned = [k for k, n in enumerate(signature) if n == "width" or "*" in signature[n]]
        hints = {(k,): [["tt.divisibility", 16]] for k in aligned}
        if descriptor := getattr(triton.backends.compiler, "AttrsDescriptor", None):  # Triton 3.2
            properties = {"tt.divisibility": aligned, "tt.equal_to": []}
            hints = descriptor.from_dict({"cls": "AttrsDescriptor", "arg_properties": properties})
            signature = {name: kind for name, kind in signature.items() if name not in used}
        source = ASTSource(kernel, signature, used, hints)
        compiled = triton.compile(source, target=GPUTarget("cuda", 90, 32))
        print("sm_90" in compiled.asm["ptx"] and len(compiled.asm["cubin"]) > 0)
"""


def test_the_triton_kernels_compile_for_sm_90(tmp_path):
    pytest.importorskip("triton")
    env = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    run = subprocess.run([sys.executable, "-c", COMPILE], env=env, capture_output=True, text=True)
    assert run.stdout.split() == ["True"] * 9, run.stderr
