"""The evidence of camps, on generated graphs whose camps are known."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from torch_geometric.data import Data

from torch_geometric_signed import LinkSignClassifier, features
from torch_geometric_signed.train.mapping import memory_mapped
from torch_geometric_signed.transforms import RandomSplit


def planted(num_nodes, num_edges, num_camps, flipped=0.1, seed=0):
    """Return random links, positive within a camp and negative between two, and the camps."""
    generator = torch.Generator().manual_seed(seed)
    camp = torch.arange(num_nodes) % num_camps
    edge_index = torch.randint(num_nodes, (2, num_edges), generator=generator).unique(dim=1)
    source, target = edge_index = edge_index[:, edge_index[0] < edge_index[1]]
    is_flipped = torch.rand(len(source), generator=generator) < flipped
    sign = torch.where((camp[source] == camp[target]) != is_flipped, 1, -1)
    return Data(edge_index=edge_index, edge_sign=sign, num_nodes=num_nodes), camp


def aucs(data, camp):
    """Return how well each column tells which of some random pairs share a camp."""
    pairs = torch.randint(len(camp), (2, 4000), generator=torch.Generator().manual_seed(1))
    shared = camp[pairs[0]] == camp[pairs[1]]
    return [roc_auc_score(shared, column) for column in features.Camps()(data)(pairs).t()]


@pytest.mark.parametrize(("num_camps", "degree"), [(2, 8), (3, 14), (6, 60)])
def test_planted_camps_are_found(num_camps, degree):
    assert min(aucs(*planted(2000, 2000 * degree, num_camps))) > 0.9


def test_random_signs_show_no_camps():
    assert aucs(*planted(2000, 20_000, 2, flipped=0.5)) == pytest.approx([0.5] * 4, abs=0.04)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.sampled_from([1, -1]))))
def test_any_small_graph_gives_finite_and_symmetric_evidence(edges):
    table = torch.tensor(edges, dtype=torch.long).view(-1, 3).t()
    lookup = features.Camps()(Data(edge_index=table[:2], edge_sign=table[2], num_nodes=6))
    pairs = torch.cartesian_prod(torch.arange(6), torch.arange(6)).t()
    assert lookup(pairs).isfinite().all() and lookup(pairs).equal(lookup(pairs.flip(0)))


def test_a_graph_of_one_sign_has_no_camps_and_can_be_mapped(tmp_path):
    data, _ = planted(200, 2000, 1, flipped=0)
    lookup = memory_mapped(lambda: features.Camps()(data), tmp_path)
    assert not lookup(data.edge_index).any()


def test_fewer_than_two_camps_are_refused():
    with pytest.raises(ValueError, match="at least 2"):
        features.Camps(1)


def test_the_fast_model_needs_no_triangles():
    """A tenth of the signs are flipped, so no model can pass an AUC of 0.9."""
    train, _, test = RandomSplit(0, 0.2)(planted(3000, 30_000, 2)[0])
    assert LinkSignClassifier("pair-gnn-fast").fit(train).evaluate(test)["auc"] > 0.85
