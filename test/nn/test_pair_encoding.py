import copy
import itertools

import pytest
import torch
from helpers import graphs, random_graph
from hypothesis import given
from torch.testing import assert_close
from torch_geometric import EdgeIndex
from torch_geometric.data import Batch, Data
from torch_geometric.nn import Sequential

from torch_geometric_signed import SignedAdjacency
from torch_geometric_signed.nn import PairEncoding
from torch_geometric_signed.ops import paths, sorted_rows


def brute_force(edge_index, edge_sign, n, pairs):
    steps = set()
    for u, v, sign in zip(*edge_index.tolist(), edge_sign.tolist(), strict=True):
        if u != v and sign != 0:
            steps |= {(u, v, int(sign < 0)), (v, u, 2 + (sign < 0))}
    degree = [len({b for a, b, _ in steps if a == node}) for node in range(n)]
    out = torch.zeros(pairs.size(1), 98)
    for row, (u, v) in zip(out, pairs.t().tolist(), strict=True):
        row[0], row[1] = (u, v, 2) in steps, (u, v, 3) in steps
        for (a, w, first), (x, b, last) in itertools.product(steps, steps):
            if (a, b) != (u, v) or w == v or x == u:
                continue
            if w == x:
                row[2 + 4 * first + last] += 1
                row[18 + 4 * first + last] += degree[w] ** -0.5
            for middle in range(4):
                if (w, x, middle) in steps:
                    row[34 + 16 * first + 4 * middle + last] += (degree[w] * degree[x]) ** -0.5
    return out


def all_pairs(n):
    return torch.ones(n, n).nonzero().t()


@pytest.mark.parametrize("budget", [None, 36, 0])
@pytest.mark.parametrize("block", [3, 1000])
@given(graphs(max_edges=25))
def test_matches_brute_force(device, budget, block, monkeypatch, graph):
    monkeypatch.setattr(sorted_rows, "_BLOCK", block)
    monkeypatch.setattr(paths, "_BLOCK", block)
    (edge_index, edge_sign, n), layer = graph, PairEncoding(budget)
    out = layer(*(t.to(device) for t in (edge_index, edge_sign, all_pairs(n))), size=n)
    assert_close(out.cpu(), brute_force(*graph, all_pairs(n))[:, : layer.out_channels])


def test_a_small_budget_estimates_three_steps_and_keeps_the_rest_exact():
    graph, pairs = random_graph(60, num_edges=2500), all_pairs(60)
    exact, sampled = (PairEncoding(budget)(*graph, pairs) for budget in (None, 64))
    assert_close(sampled[:, :34], exact[:, :34])
    assert not torch.equal(sampled, exact)
    ratio = sampled[:, 34:].sum(dim=0) / exact[:, 34:].sum(dim=0)
    assert (ratio - 1).abs().mean() < 0.1 and abs(ratio.mean() - 1) < 0.05
    assert_close(PairEncoding(64)(*graph, pairs[:, 77:80]), sampled[77:80])


def test_two_hubs_are_intersected_in_blocks(monkeypatch):
    n, largest, find = 20000, [], sorted_rows.SortedRows._find_keys
    monkeypatch.setattr(sorted_rows, "_BLOCK", 50000)
    monkeypatch.setattr(
        sorted_rows.SortedRows, "_find_keys", lambda s, k: largest.append(len(k)) or find(s, k)
    )
    edge_index = torch.stack([torch.arange(2 * n) % 2, torch.arange(2 * n) // 2 + 2])
    out = PairEncoding()(edge_index, torch.ones(2 * n), torch.tensor([[0], [1]]).repeat(1, 50))
    assert (out[:, 2 + 4 * 0 + 2] == n).all() and max(largest) <= 50000 + n


def test_drop_in():
    (edge_index, edge_sign), layer, pairs = random_graph(), PairEncoding(None), all_pairs(7)
    expected = brute_force(edge_index, edge_sign, 7, pairs)
    coo = torch.sparse_coo_tensor(edge_index.flip(0), edge_sign, (7, 7))
    forms = [(EdgeIndex(edge_index), edge_sign), (coo,), (SignedAdjacency(edge_index, edge_sign),)]
    for form in forms:
        assert_close(copy.deepcopy(layer)(*form, pairs=pairs), expected)
    flipped = PairEncoding(None, flow="target_to_source")
    assert_close(flipped(edge_index.flip(0), edge_sign, pairs), expected)
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    assert_close(compiled(edge_index, edge_sign, pairs, 7), expected)
    assert_close(
        Sequential("e, s, p", [(layer, "e, s, p -> x")])(edge_index, edge_sign, pairs), expected
    )
    batch = Batch.from_data_list(
        [Data(edge_index=edge_index, edge_sign=edge_sign, num_nodes=7)] * 2
    )
    own_edges = brute_force(edge_index, edge_sign, 7, edge_index)
    assert_close(layer(batch.edge_index, batch.edge_sign), own_edges.repeat(2, 1))
    assert layer.double()(edge_index, edge_sign).dtype == torch.float64
    assert repr(layer) == "PairEncoding(budget=None)"
    with pytest.raises(IndexError, match="'pairs'"):
        layer(edge_index, edge_sign, pairs + 1)
    with pytest.raises(ValueError, match="one set of nodes"):
        layer(edge_index, edge_sign, size=(7, 8))
