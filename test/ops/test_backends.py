import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import MagicMock

import pytest
import torch
import torch_geometric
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
    with pytest.raises(ValueError, match="'numba', 'triton'"), use_backend("cupy"):
        pass


@pytest.mark.parametrize("error", [AssertionError("libcuda.so cannot found!"), FileNotFoundError()])
def test_cuda_falls_back_to_torch_where_triton_cannot_start(error, monkeypatch):
    triton = MagicMock()
    triton.runtime.driver.active.get_current_target.side_effect = error
    monkeypatch.setattr(backends, "require", lambda name: triton)
    monkeypatch.setattr(torch.version, "cuda", "12.4")
    assert backends._default_on_cuda.__wrapped__() == "torch"


def test_attention_on_a_cpu_takes_numba_unless_another_backend_is_chosen():
    pytest.importorskip("numba")
    assert backends.attention_kernels(torch.ones(1)).__name__.endswith("with_numba")
    with use_backend("torch"):
        assert backends.attention_kernels(torch.ones(1)) is None


@pytest.mark.parametrize("error", [ImportError("NumPy is too new"), RuntimeError("cannot cache")])
def test_a_cpu_falls_back_to_torch_where_numba_cannot_start(error, monkeypatch):
    monkeypatch.setattr(backends, "_load", MagicMock(side_effect=error))
    assert backends._attention_on_cpu.__wrapped__() == "torch"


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


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_edge_tensors_wait_for_cuda_once():
    graph, conv = [t.cuda() for t in random_graph()], BalancedSignedConv(4, 4, False).cuda()
    x = torch.randn(7, 8, device="cuda", requires_grad=True)
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with pytest.warns(UserWarning, match="synchronizing") as waits:
            conv(x, *graph).sum().backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert sum("synchronizing" in str(wait.message) for wait in waits) == 1


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
@pytest.mark.parametrize("form", ["sgcn", "attention"])
def test_a_prepared_layer_can_be_captured_in_a_cuda_graph(form):
    adj, conv = (
        SignedAdjacency(*random_graph(), 7).to("cuda"),
        BalancedSignedConv(4, 4, False, form=form),
    )
    model = torch_geometric.nn.Sequential(
        "x", [(lambda x: (x, adj), "x -> x, adj"), (conv.cuda(), "x, adj -> x")]
    )
    x, other = (torch.randn(7, 8, device="cuda", requires_grad=True) for _ in range(2))
    graphed = torch.cuda.make_graphed_callables(model, (other,))
    assert_same_function(graphed(x), conv(x, adj), [x, *conv.parameters()])


@pytest.mark.parametrize("architecture", [80, 90])
def test_the_triton_kernels_compile(architecture, tmp_path):
    pytest.importorskip("triton")
    env = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, Path(__file__).with_name("compile_kernels.py"), str(architecture)]
    run = subprocess.run(command, env=env, capture_output=True, text=True)
    assert run.stdout.split() == ["True"] * 24, run.stderr
