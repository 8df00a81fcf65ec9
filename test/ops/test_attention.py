import os

import pytest
import torch
from helpers import assert_same_function, leaf
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import leaky_relu
from torch.testing import assert_close

from torch_geometric_signed.nn import BalancedSignedConv
from torch_geometric_signed.ops import SparseMatrix, use_backend
from torch_geometric_signed.ops.attention import attend


@pytest.fixture(params=["torch", "numba", "triton_attention"])
def kernels(request, device):
    if request.param == "numba":
        pytest.importorskip("numba")
    if request.param == "triton_attention":
        pytest.importorskip("triton")
        if device == "cpu" and os.getenv("TRITON_INTERPRET") != "1":
            pytest.skip("Triton runs on a CPU only in its interpreter")
    with use_backend(request.param):
        yield device


def dense_attention(row, col, counted, value, sender, receiver, scale):
    rows = []
    for k in range(len(receiver)):
        own = (row == k) & (counted != 0)
        alpha = leaky_relu(sender[col[own]] + receiver[k], 0.2).softmax(dim=0) * scale[own, None]
        by_head = value[col[own]].unflatten(1, (sender.size(1), -1))
        rows.append((alpha.unsqueeze(2) * by_head).sum(dim=0).flatten())
    return torch.stack(rows)


@pytest.mark.parametrize(("heads", "width"), [(1, 1), (3, 15), (2, 130)])
@pytest.mark.parametrize(("size", "weighted"), [(1, False), (1, True), (300, False)])
def test_hubs_odd_widths_and_large_logits(kernels, heads, width, size, weighted):
    # Rows that end just before, on and after the places where Triton's segments are cut.
    row = torch.repeat_interleave(torch.tensor([0, 63, 1, 0, 64, 1, 140, 0, 3, 0]))
    row = row[torch.randperm(len(row))]
    col = torch.randint(12, row.shape) * (torch.rand(len(row)) < 0.5)  # Column 0 is a hub too.
    counted = (torch.rand(len(row)) < 0.9).float() * (row != 8)
    value, sender, receiver = leaves = [leaf(12, width), leaf(12, heads), leaf(10, heads)]
    scale = torch.rand(len(row)).double() if weighted else torch.ones(len(row))
    inputs = value, size * sender, size * receiver
    matrix = SparseMatrix(row.to(kernels), col.to(kernels), (10, 12), counted.to(kernels))
    out = attend(matrix, *(t.to(kernels) for t in inputs), scale.to(kernels) if weighted else None)
    assert_same_function(out, dense_attention(row, col, counted, *inputs, scale), leaves)


@given(st.integers(1, 9), st.integers(1, 40), st.sampled_from([0, 1, 4]), st.booleans())
def test_numba_gives_one_result_on_any_number_of_threads(monkeypatch, threads, count, size, wide):
    pytest.importorskip("numba")
    from torch_geometric_signed.ops.attention import with_numba

    monkeypatch.setattr(with_numba, "_THREAD_WORK", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    monkeypatch.setattr("torch_geometric_signed.ops.matrix._INT32_LIMIT", 0 if wide else 2**31)
    row, col, ones = torch.randint(10, (count,)), torch.randint(12, (count,)), torch.ones(count)
    value, sender, receiver = leaves = [leaf(12, 6), leaf(12, 2), leaf(10, 2)]
    inputs = value, size * sender, size * receiver
    with use_backend("numba"):
        out = attend(SparseMatrix(row, col, (10, 12)), *inputs, None)
        assert_same_function(out, dense_attention(row, col, ones, *inputs, ones), leaves)


@pytest.mark.parametrize("first_aggr", [True, False])
def test_the_layer_agrees_with_its_scatter_path(kernels, first_aggr):
    conv = BalancedSignedConv(4, 6, first_aggr, form="attention", heads=2).to(kernels)
    x = torch.randn(9, 4 if first_aggr else 8, device=kernels, requires_grad=True)
    graph = torch.randint(9, (2, 80), device=kernels), torch.randint(-1, 2, (80,), device=kernels)
    weight, results = torch.rand(80, device=kernels, requires_grad=first_aggr), []
    for conv.fuse in (True, False):
        out = conv(x, *graph, weight)
        leaves = [x, *conv.parameters(), *[weight] * first_aggr]
        results.append([out, *torch.autograd.grad(out.square().sum(), leaves)])
    assert_close(*results, rtol=1e-4, atol=1e-4)
