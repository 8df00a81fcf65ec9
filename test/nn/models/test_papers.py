import math

import dense
import pytest
import torch
from helpers import assert_same_function, graphs, leaf, random_graph
from hypothesis import given
from torch.testing import assert_close
from torch_geometric.explain import Explainer, GNNExplainer

from torch_geometric_signed.datasets import generate_signed_network
from torch_geometric_signed.graph import keep_edges
from torch_geometric_signed.nn.models import ESSRec, SiNP
from torch_geometric_signed.nn.models.objectives import balance_loss
from torch_geometric_signed.ops import RatingMatrix
from torch_geometric_signed.transforms import AddSpectralFeatures, ToUndirectedSigned


def dense_offsets(rating_index, rating, size, shrinkage, sweeps=4):
    (user, item), mean = rating_index, rating.mean()
    of_user = torch.zeros(size[0], dtype=rating.dtype)
    for _ in range(sweeps):
        rest = rating - mean - of_user[user]
        of_item = torch.stack(
            [rest[item == j].sum() / ((item == j).sum() + shrinkage[1]) for j in range(size[1])]
        )
        rest = rating - mean - of_item[item]
        of_user = torch.stack(
            [rest[user == i].sum() / ((user == i).sum() + shrinkage[0]) for i in range(size[0])]
        )
    return mean + of_user[:, None] + of_item


def dense_essrec(model, rating_index, rating, edge_index, sign, options):
    """Return every user's rating of every item, by eq. 1 to 13."""
    p, q = model.user_embedding.weight, model.item_embedding.weight
    n, m, ones = len(p), len(q), torch.ones_like(rating)
    over_items = dense.adjacency(rating_index.flip(0), ones, 1, (n, m))
    over_users = dense.adjacency(rating_index, ones, 1, (m, n))
    for _ in range(options.get("rating_layers", 2)):
        p, q = over_items @ q, over_users @ p
    h = torch.cat([over_items @ q, p], dim=1) @ model.lin_item_space.weight.t()
    if options.get("reconstruct", True):
        sign = dense.reconstruct(model.reconstruct, h, h, edge_index, sign)
    # Row i averages those whom i links to.
    pos, neg, zero = (dense.adjacency(edge_index.flip(0), sign, s, (n, n)) for s in (1, -1, 0))
    first, has_neutral = model.balanced_convs[0], options.get("neutral", True)
    P = dense.affine(first.lin_pos_l, first.lin_pos_r, pos @ h, h)
    N = dense.affine(first.lin_neg_l, first.lin_neg_r, neg @ h, h)
    Z = 0 * h
    if has_neutral:
        Z = dense.affine(model.neutral_convs[0].lin_l, model.neutral_convs[0].lin_r, zero @ h, h)
    own = options.get("self_term", True)
    for _ in range(options.get("social_layers", 1)):
        P, N, Z = (
            own * P + (pos @ P + neg @ N) / 2,
            own * N + (neg @ P + pos @ N) / 2,
            own * Z + (pos @ Z + neg @ Z + zero @ P + zero @ N + zero @ Z) / 5,
        )
    user = torch.cat([P, N], dim=1) @ model.lin_consistent.weight.t()
    if has_neutral:
        user = torch.cat([user, Z], dim=1) @ model.lin_user.weight.t()
    out = user @ q.t()
    if options.get("offsets", True):
        out = out + dense_offsets(rating_index, rating, (n, m), model.offsets.log_shrinkage.exp())
    return out


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"reconstruct": False},
        {"neutral": False},
        {"self_term": False, "offsets": False},
        {"rating_layers": 0, "social_layers": 3, "beta": 0.3},
    ],
    ids=["repaired", "A", "B", "literal", "deep"],
)
@given(graphs())
def test_essrec_matches_its_equations(device, options, graph):
    edge_index, sign, n = graph
    rating_index, rating = random_graph(n, 4, 9)[0], torch.rand(9).double() * 5
    model, pairs = ESSRec(n, 4, 3, **options).double(), torch.ones(n, 4).nonzero().t()
    for embedding in (model.user_embedding, model.item_embedding):
        embedding.weight.data *= 10
    expected = dense_essrec(model, rating_index, rating, edge_index, sign, options).flatten()
    ratings = RatingMatrix(rating_index.to(device), rating.to(device), (n, 4))
    state = {name: value.to(device) for name, value in model.named_parameters()}
    inputs = (pairs.to(device), ratings, edge_index.to(device), sign.to(device))
    out = torch.func.functional_call(model, state, inputs)
    assert_same_function(out, expected, model.parameters())


def test_literal_essrec_worked_example():
    """User 0 trusts user 1, each rated one item, and every weight is 1."""
    model = ESSRec(2, 2, 1, self_term=False, offsets=False)
    for parameter in model.parameters():
        parameter.data.fill_(1)
    model.user_embedding.weight.data = torch.tensor([[1.0], [2.0]])
    model.item_embedding.weight.data = torch.tensor([[3.0], [4.0]])
    ratings = RatingMatrix(torch.tensor([[0, 1], [0, 1]]), torch.tensor([5.0, 1.0]), (2, 2))
    out = model(torch.tensor([[0, 1], [1, 0]]), ratings, torch.tensor([[0], [1]]), torch.ones(1))
    # User 1 has h = P = N = O = 4 + 2, and trusts nobody, so eq. 8 to 10 leave it nothing.
    assert_close(out, torch.tensor([(6 / 2 + 6 / 2 + 6 / 5) * 4, 0]))


def test_offsets_approach_the_ridge_solution():
    (user, item), rating = random_graph(5, 4, 30)[0], torch.rand(30).double()
    design = torch.cat([torch.eye(5)[user], torch.eye(4)[item]], dim=1).double()
    penalty = torch.tensor([2.0] * 5 + [3.0] * 4).diag()
    exact = torch.linalg.solve(design.t() @ design + penalty, design.t() @ (rating - rating.mean()))
    ratings = RatingMatrix(torch.stack([user, item]), rating, (5, 4))
    assert_close(torch.cat(ratings.offsets(2.0, 3.0, sweeps=50)), exact)


@pytest.mark.parametrize("as_printed", [False, True])
@given(graphs(max_nodes=4, max_edges=8))
def test_sinp_matches_its_equations(device, as_printed, graph):
    edge_index, sign, n = graph
    sizes = {"spectral_channels": 3, "encoding_channels": 2, "heads": 2}
    model, x = (
        SiNP(8, linear_head=as_printed, directed=not as_printed, **sizes).double(),
        leaf(n, 3),
    )
    pairs = torch.ones(n, n).nonzero().t()
    both_ways = torch.cat([edge_index, edge_index.flip(0)], dim=1)
    as_sets = torch.tensor(list({*zip(*both_ways.tolist(), sign.tolist() * 2, strict=True)}))
    neighbors = as_sets.long().view(-1, 3).t()[:2], as_sets.long().view(-1, 3)[:, 2]
    polarity = dense.polarity(model.polarity, x, x, *neighbors)
    for edges in () if as_printed else (edge_index, edge_index.flip(0)):
        own = x.new_tensor(dense.polarities(edges, sign, n, 1)) - math.log(2)
        polarity = torch.cat([polarity, own], dim=1)
    h = torch.cat([x, polarity], dim=1)
    for conv in model.convs:
        h = dense.attention(conv, h, h, *neighbors, None).tanh()
    z = torch.cat([h, polarity], dim=1)
    expected = torch.cat([model.head(torch.cat([z[u], z[v]])) for u, v in pairs.t()])
    state = {name: value.to(device) for name, value in model.named_parameters()}
    inputs = tuple(t.to(device) for t in (pairs, x, edge_index, sign))
    out = torch.func.functional_call(model, state, inputs)
    assert_same_function(out, expected, [x, *model.parameters()])


def test_balance_loss_worked_example_and_without_negative_edges():
    z, pairs = torch.tensor([[0.0], [2.0], [1.0], [3.0]]), torch.tensor([[0, 0], [1, 2]])
    others = torch.tensor([2, 3])
    assert balance_loss(z, pairs, torch.tensor([1, -1]), others) == (4 - 1) + (9 - 1)
    assert balance_loss(z, pairs, torch.tensor([1, 1]), others) == (4 - 1) / 2


def test_pygs_explainer_masks_each_edge_of_sinp_in_both_directions():
    class Pair(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.sinp = SiNP(16, spectral_channels=4)

        def forward(self, x, edge_index, edge_sign):
            return self.sinp(torch.tensor([[1], [2]]), x, edge_index, edge_sign)

    # Node 1 hears node 0 only against the first edge. The last edge is out of the pair's reach.
    edge_index, edge_sign = torch.tensor([[1, 3, 4], [0, 2, 5]]), torch.tensor([1, -1, 1])
    config = {"mode": "binary_classification", "task_level": "edge", "return_type": "raw"}
    explainer = Explainer(Pair(), GNNExplainer(epochs=3), "model", config, edge_mask_type="object")
    mask = explainer(torch.randn(6, 4), edge_index, edge_sign=edge_sign).edge_mask
    assert (mask > 0).tolist() == [True, True, False]


def test_sinp_takes_default_spectral_features_and_sees_no_difference_in_a_mirror():
    data, model = AddSpectralFeatures()(generate_signed_network(30, 25)), SiNP(directed=False)
    mirrored, calls = ToUndirectedSigned()(data), []
    model.polarity.register_forward_hook(lambda *_: calls.append(1))
    one_way = keep_edges(mirrored, mirrored.edge_index[0] < mirrored.edge_index[1])
    assert_close(*(model.embed(data.x, g.edge_index, g.edge_sign) for g in (one_way, mirrored)))
    assert len(calls) == 2
