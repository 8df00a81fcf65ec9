import numpy as np
import pytest
import torch
from helpers import graphs
from hypothesis import given
from sklearn.metrics import roc_auc_score
from torch.testing import assert_close
from torch_geometric.data import Data

from torch_geometric_signed import features
from torch_geometric_signed.datasets import generate_signed_network
from torch_geometric_signed.features import factors, weights
from torch_geometric_signed.ops import SparseMatrix


def weighted(num_nodes=12, num_edges=70):
    data = generate_signed_network(num_nodes, num_edges)
    data.edge_weight = torch.arange(num_edges) % 7 + 1.0
    return data


def dense(data, values):
    return torch.zeros(data.num_nodes, data.num_nodes).index_put(tuple(data.edge_index), values)


@given(graphs())
def test_neighbor_means_against_a_loop(graph):
    edge_index, sign, num_nodes = graph
    x = torch.arange(2.0 * num_nodes).view(-1, 2)
    data = Data(edge_index=edge_index, edge_sign=sign, x=x, num_nodes=num_nodes)
    expected = [
        [
            x[other[(own == node) & (sign == s)], 1].sum()
            / (((own == node) & (sign == s)).sum() + 0.5)
            for own, other in (edge_index.flip(0), edge_index)
            for s in (1, -1)
        ]
        for node in range(num_nodes)
    ]
    actual = features.NeighborMeans(features.NodeAttributes(2), ("x_1",))(data)
    assert_close(actual, torch.tensor(expected))


@pytest.mark.parametrize("block", [1000, 9])
def test_the_factors_steps_reach_the_ridge_logistic_optimum(block, monkeypatch):
    monkeypatch.setattr(factors, "_BLOCK", block)
    data, inputs, vectors = weighted(), torch.randn(12, 3), torch.zeros(12, 3)
    (source, target), (first, second) = data.edge_index, torch.randn(2, 12)
    edges = SparseMatrix(source, target, (12, 12))
    sides = factors._sides(edges, (first, second), data.edge_sign > 0)
    for _ in range(40):
        vectors += factors._descend(vectors, inputs, sides)
    vectors.requires_grad_()
    products = vectors[source] * inputs[target], vectors[target] * inputs[source]
    logit = first[source] + second[target] + torch.stack(products).sum(dim=2)
    loss = torch.nn.functional.softplus(-data.edge_sign * logit).sum()
    (loss + factors._RIDGE / 2 * vectors.square().sum()).backward()
    assert vectors.grad.abs().max() < 1e-3 < vectors.abs().mean()


def test_the_factors_find_generated_ideal_points():
    voters, bills = torch.randn(80, 2), 3 * torch.randn(120, 2)
    cells = torch.randperm(80 * 120)[:6000]
    pairs = torch.stack([cells // 120, 80 + cells % 120])
    truth = (voters @ bills.t()).flatten()[cells]
    sign = 2 * truth.sigmoid().bernoulli() - 1
    data = Data(edge_index=pairs[:, :5000], edge_sign=sign[:5000], num_nodes=200)
    found = features.SignFactors()(data)(pairs[:, 5000:])[:, 0]
    assert roc_auc_score(sign[5000:], found) > roc_auc_score(sign[5000:], truth[5000:]) - 0.04


def test_the_weight_baseline_is_a_ridge_regression(monkeypatch):
    monkeypatch.setattr(weights, "_SWEEPS", 100)
    data = weighted()
    value = data.edge_sign * data.edge_weight
    value = (value / value.square().mean().sqrt()).numpy()
    design = np.hstack([np.eye(12)[end] for end in data.edge_index])
    effects = np.linalg.solve(design.T @ design + 2 * np.eye(24), design.T @ (value - value.mean()))
    actual = features.WeightBaseline()(data)(data.edge_index).flatten()
    assert np.allclose(actual, value.mean() + design @ effects, atol=1e-4)


def test_weight_paths_against_dense_products():
    data, feature = weighted(), features.WeightPaths()
    fit = features.VisibleGraph(data).shared(weights.fit_weights)
    residual, linked = dense(data, fit.residual), dense(data, torch.ones(70))
    damping = ((linked + linked.t()) > 0).sum(dim=1) ** -0.25
    pairs = torch.cartesian_prod(torch.arange(12), torch.arange(12)).t()
    actual = dict(zip(feature.columns, feature(data)(pairs).t(), strict=True))
    expected = (2 * (residual * damping) @ residual).asinh()
    assert_close(actual["residual_sum_given_received"], expected.flatten(), atol=1e-5, rtol=1e-4)
    assert_close(
        actual["reverse_weight"], 4 * (1.5 * dense(data, fit.value).t().flatten() / 4).asinh()
    )


def test_degrees_do_not_depend_on_the_blocks(monkeypatch):
    whole = features.Degrees()(weighted())
    monkeypatch.setattr("torch_geometric_signed.ops.paths._BLOCK", 7)
    assert_close(features.Degrees()(weighted()), whole)
