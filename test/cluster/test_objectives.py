from itertools import product

import numpy as np
import pytest
import torch
from helpers import graphs
from hypothesis import assume, given
from torch.testing import assert_close

from torch_geometric_signed import cluster
from torch_geometric_signed.cluster import UndirectedLinks
from torch_geometric_signed.cluster.beliefs import BlockModel


def links_and_matrix(graph):
    edge_index, sign, num_nodes = graph
    matrix = np.zeros((num_nodes, num_nodes))
    np.add.at(matrix, tuple(edge_index.numpy()), sign.numpy())
    np.fill_diagonal(matrix, 0)
    links = UndirectedLinks.merged(edge_index, sign.float(), num_nodes)
    assume(len(links))
    return links, matrix + matrix.T


def broken(matrix, labels):
    is_within = np.equal.outer(labels, labels)
    return np.abs(matrix[is_within != (matrix > 0)]).sum() / 2


@pytest.mark.parametrize("num_camps", [2, 3, None])
@given(graphs(max_nodes=5))
def test_frustration_is_the_least_by_brute_force(num_camps, graph):
    links, matrix = links_and_matrix(graph)
    labels = cluster.least_frustrated(links, num_camps)
    every = product(range(num_camps or len(matrix)), repeat=len(matrix))
    least = min(broken(matrix, np.array(own)) for own in every)
    assert broken(matrix, labels.numpy()) == cluster.frustration(links, labels) == least
    assert labels.max() < (num_camps or len(matrix))


@given(graphs())
def test_polarity_is_the_greatest_by_brute_force(graph):
    links, matrix = links_and_matrix(graph)
    labels = cluster.most_polarised(links, 2)
    x = np.array([1, -1, 0])[labels]
    every = np.array([own for own in product((1, -1, 0), repeat=len(matrix)) if any(own)])
    greatest = (((every @ matrix) * every).sum(axis=1) / np.abs(every).sum(axis=1)).max()
    assert x @ matrix @ x / (x @ x) == pytest.approx(greatest)
    assert cluster.polarity(links, labels, 2) == pytest.approx(greatest)


def test_beliefs_on_a_tree_are_the_exact_marginals(monkeypatch):
    ends, sign = torch.tensor([[0, 1, 1, 3], [1, 2, 3, 4]]), torch.tensor([1.0, -1, 1, -1])
    within, between = torch.tensor([0.2, 1.8]), torch.tensor([1.6, 0.4])
    monkeypatch.setattr(BlockModel, "_level_odds", lambda *_: (within, between))
    monkeypatch.setattr("torch_geometric_signed.cluster.beliefs._PRIOR_SIZE", 1e9)
    monkeypatch.setattr("torch_geometric_signed.cluster.beliefs._TOLERANCE", 0)
    allowed = torch.ones(5, 3, dtype=torch.bool)
    allowed[0, 1:] = allowed[4, ::2] = False
    beliefs = BlockModel(UndirectedLinks(ends, sign, 5)).fit(torch.full((5, 3), 1 / 3), allowed)

    expected, level = torch.zeros(5, 3), (sign > 0).long()
    for labels in map(torch.tensor, product([0], range(3), range(3), range(3), [1])):
        is_within = labels[ends[0]] == labels[ends[1]]
        expected[range(5), labels] += torch.where(is_within, within[level], between[level]).prod()
    log_odds, penalty = (expected[0].sum() / 3**5).log(), (2 * np.log(5) + np.log(4)) / 2
    assert_close(beliefs.probabilities, expected / expected[0].sum(), atol=1e-4, rtol=0)
    assert beliefs.evidence == pytest.approx(float(log_odds) - penalty, abs=1e-3)
