import itertools
import math

import pandas as pd
import pytest
from helpers import graphs
from hypothesis import given
from torch_geometric.data import Data

from torch_geometric_signed.analysis import describe, pair_evidence
from torch_geometric_signed.io import read_edges

ROWS = ["a b 1", "b a 1", "a c 1", "a c -1", "b c -1", "c b 1", "d c -1", "a d 1", "d d 1", "b d 0"]
DATA = read_edges(pd.DataFrame([row.split() for row in ROWS]))


def test_worked_example():
    summary = describe(DATA)
    assert summary[:4] == (4, 5, 3, (1, 1, 1, 1))
    assert (summary.reciprocity, summary.reciprocal_agreement) == (4 / 7, 1 / 2)
    assert (summary.triangles, summary.balanced, summary.balanced_by_chance) == (1, 1, 0.5)
    assert summary.most_distrusted.to_numpy().tolist() == [["c", 3, 0]]


@given(graphs(max_nodes=5, max_edges=30))
def test_triangles_match_brute_force(graph):
    edge_index, edge_sign, n = graph
    last = dict(zip(map(tuple, edge_index.t().tolist()), edge_sign.tolist(), strict=True))
    products = [
        math.prod(
            last.get((u, v), 0) + last.get((v, u), 0) for u, v in itertools.combinations(t, 2)
        )
        for t in itertools.combinations(range(n), 3)
    ]
    summary = describe(Data(edge_index=edge_index, edge_sign=edge_sign, num_nodes=n))
    assert summary.triangles == sum(p != 0 for p in products)
    if summary.triangles:
        assert summary.balanced == sum(p > 0 for p in products) / summary.triangles


def test_pair_evidence():
    rows = pair_evidence(DATA, "b", "d").to_numpy().tolist()
    assert rows == [["a", 1, 1, 1, 0, 1], ["c", -1, 1, 0, -1, 0]]
    with pytest.raises(ValueError, match="'e' is not in the network"):
        pair_evidence(DATA, "a", "e")
