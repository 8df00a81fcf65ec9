import pytest
import torch
from helpers import assert_same_function, graphs, leaf
from hypothesis import given
from sklearn.metrics import adjusted_rand_score
from torch.nn.functional import normalize

from torch_geometric_signed.datasets import generate_signed_blocks
from torch_geometric_signed.nn import signed_cut_loss
from torch_geometric_signed.nn.models import SSSNET
from torch_geometric_signed.transforms import AddSpectralFeatures


def dense_sides(edge_index, sign, weight, size):
    """Return targets by sources, for the positive and for the negative edges."""
    empty, ends = weight.new_zeros(size, size), tuple(edge_index.flip(0))
    return [empty.index_put(ends, weight * (sign == s), accumulate=True) for s in (1, -1)]


@given(graphs())
def test_the_cut_loss_follows_its_formula(graph):
    edge_index, sign, size = graph
    logits, weight = leaf(size, 3), (torch.rand(len(sign)).double() + 0.1).requires_grad_()
    s = logits.softmax(dim=1)
    positive, negative = ((a + a.t()) / 2 for a in dense_sides(edge_index, sign, weight, size))
    cut = s.t() @ (positive.sum(1).diag() - positive + negative) @ s
    volume = s.t() @ (positive + negative).sum(1).diag() @ s
    expected = (cut.diag() / (volume.diag() + 1e-6)).sum()
    assert_same_function(signed_cut_loss(s, edge_index, sign, weight), expected, [logits, weight])


@pytest.mark.parametrize("directed", [False, True])
@given(graphs())
def test_sssnet_follows_its_formula(directed, graph):
    edge_index, sign, size = graph
    x, weight = leaf(size, 3), torch.rand(len(sign)).double() + 0.1
    model, parts = SSSNET(3, 4, 2, directed=directed).double().eval(), []
    for paths, edges in zip(model.paths, (edge_index, edge_index.flip(0)), strict=False):
        w, v = (torch.nn.init.normal_(p) for p in (paths.weight_friends, paths.weight_foes))
        (p, n), eye = dense_sides(edges, sign, weight, size), torch.eye(size).double()
        p, n = normalize(p + 0.5 * eye, p=1), normalize(n, p=1)
        parts.append((w[0] * eye + w[1] * p + w[2] * p @ p) @ paths.mlp_friends(x))
        parts.append((v[0] * n + v[1] * p @ n + v[2] * n @ p) @ paths.mlp_foes(x))
    expected = model.lin(torch.cat(parts, dim=1))
    assert_same_function(model(x, edge_index, sign, weight), expected, [x, *model.parameters()])


def test_sssnet_learns_camps_from_the_cut_alone():
    data = AddSpectralFeatures(8)(generate_signed_blocks(200, 3, 0.2))
    model, graph = SSSNET(8, 16, 3), (data.edge_index, data.edge_sign)
    model.reset_parameters()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(80):
        optimizer.zero_grad()
        signed_cut_loss(model(data.x, *graph).softmax(dim=1), *graph).backward()
        optimizer.step()
    assert adjusted_rand_score(data.y, model.eval()(data.x, *graph).argmax(dim=1)) > 0.9
