import dense
import pytest
import torch
from helpers import assert_same_function, graphs, leaf, random_graph
from hypothesis import given
from torch.testing import assert_close

from torch_geometric_signed.features.spectral import truncated_svd
from torch_geometric_signed.ops import SignedAdjacency, SparseMatrix, aggregate


def test_worked_example():
    edge_index = torch.tensor([[0, 1, 2, 2, 3], [3, 3, 3, 0, 3]])
    adj = SignedAdjacency(edge_index, torch.tensor([1, 1, -1, -1, 0]))
    x, weight = torch.tensor([[1.0], [2.0], [4.0], [8.0]]), torch.tensor([1.0, 3.0, 0.5, 1.0, 1.0])
    assert aggregate(x, adj, weight)[:, :, 0].tolist() == [
        [0, 4, 0],
        [0, 0, 0],
        [0, 0, 0],
        [(1 + 3 * 2) / 2, 2, 8],
    ]


@pytest.mark.parametrize("reduce", ["sum", "mean"])
@pytest.mark.parametrize("num_relations", [2, 3])
@pytest.mark.parametrize("per_relation", [False, True])
@pytest.mark.parametrize("combine", [False, True])
@given(graphs())
def test_matches_dense_matrices(backend, reduce, num_relations, per_relation, combine, graph):
    edge_index, edge_sign, n = graph
    x, weight = leaf(n, num_relations, 3) if per_relation else leaf(n, 3), leaf(len(edge_sign))
    adj = SignedAdjacency(edge_index, edge_sign, n).to(backend)
    options = {"reduce": reduce, "num_relations": num_relations, "combine": combine}
    out = aggregate(x.to(backend), adj, weight.to(backend), **options)
    parts = [
        dense.adjacency(edge_index, edge_sign, sign, (n, n), weight, reduce == "mean")
        @ (x[:, k] if per_relation else x)
        for k, sign in enumerate((1, -1, 0)[:num_relations])
    ]
    expected = sum(parts).unsqueeze(1) if combine else torch.stack(parts, dim=1)
    assert_same_function(out, expected, [x, weight])


@pytest.mark.parametrize("num_entries", [0, 6, 50])  # 50 is more than the matrix has cells.
def test_sampled_dot(backend, num_entries):
    (row, col), _ = random_graph(4, 3, num_entries)
    matrix, a, b = SparseMatrix(row.to(backend), col.to(backend), (4, 3)), leaf(4, 5), leaf(3, 5)

    def dot(a, b):
        return matrix.sampled_dot(a.to(backend), b.to(backend))

    assert_same_function(dot(a, b), (a @ b.t())[row, col], [a, b])
    rounding = 0 if backend == "cpu" else 1e-12  # A GPU's scatter adds in any order.
    assert num_entries == 0 or torch.autograd.gradgradcheck(
        dot, (a, b), fast_mode=True, nondet_tol=rounding
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_accumulates_in_float32(backend, dtype):
    edge_index = torch.stack([torch.arange(4096) % 2, torch.zeros(4096, dtype=torch.long)])
    adj = SignedAdjacency(edge_index, torch.ones(4096), 2).to(backend)
    out = aggregate(torch.ones(2, 3, dtype=dtype, device=backend), adj, reduce="sum")
    assert out.dtype == dtype and out[0, 0].tolist() == [4096] * 3


def test_deterministic_mode_repeats_exactly(backend):
    adj = SignedAdjacency(*random_graph(20, num_edges=3000), 20).to(backend)
    x, weight = (torch.randn(s, device=backend, requires_grad=True) for s in ((20, 9), 3000))
    torch.use_deterministic_algorithms(True)
    try:
        outs = [aggregate(x, adj, weight) for _ in range(2)]
        runs = [(out, *torch.autograd.grad(out.square().sum(), (x, weight))) for out in outs]
    finally:
        torch.use_deterministic_algorithms(False)
    assert_close(*runs, rtol=0, atol=0)


def test_wrong_shapes_never_reach_a_kernel():
    adj = SignedAdjacency(*random_graph(), 7)
    with pytest.raises(ValueError, match="features of 7 nodes"):
        aggregate(torch.ones(6, 2), adj)
    with pytest.raises(ValueError, match="'sum', 'mean'"):
        aggregate(torch.ones(7, 2), adj, reduce="max")
    with pytest.raises(ValueError, match="rows of equal width"):
        adj.pattern().sampled_dot(torch.ones(7, 2), torch.ones(6, 2))
    with pytest.raises(ValueError, match="booleans"):
        adj.with_sign(adj.edge_sign > 0)


@pytest.mark.parametrize("true_rank", [2, 30])
def test_truncated_svd_matches_the_exact_one(true_rank):
    factors = [torch.linalg.qr(torch.randn(n, true_rank).double()).Q for n in (40, 30)]
    matrix = factors[0] * 0.7 ** torch.arange(true_rank) @ factors[1].t()
    row, col = torch.ones(40, 30).nonzero().t()
    left, right = truncated_svd(SparseMatrix(row, col, (40, 30), matrix.flatten()), 4, like=matrix)
    u, s, vt = torch.linalg.svd(matrix)
    assert_close(left @ right.t(), u[:, :4] * s[:4] @ vt[:4], atol=1e-5, rtol=0)


@pytest.mark.parametrize("few", [-1, 100])
@given(graphs())
def test_a_layout_is_the_stable_sort_by_row(device, few, monkeypatch, graph):
    monkeypatch.setattr("torch_geometric_signed.ops.kernels._FEW_ENTRIES", few)
    (row, col), _, n = graph
    ptr, sorted_col, order = SparseMatrix(row.to(device), col.to(device), (n, n)).layout()
    assert order.tolist() == sorted(range(len(row)), key=row.__getitem__)
    assert ptr.diff().tolist() == row.bincount(minlength=n).tolist()
    assert sorted_col.tolist() == col[order.cpu()].tolist()
