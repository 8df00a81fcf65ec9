"""Each baseline's objective, against loops over a dense graph or against a peer."""

import math

import pytest
import torch
from helpers import assert_same_function
from sklearn.linear_model import LogisticRegression
from torch.nn.functional import cross_entropy, leaky_relu, logsigmoid
from torch.testing import assert_close
from torch_geometric.nn import GATConv, SignedGCN
from torch_geometric.nn.models import signed_gcn

from torch_geometric_signed import LinkSignClassifier, SocialRecommender
from torch_geometric_signed.datasets import generate_signed_network, generate_social_ratings
from torch_geometric_signed.graph import LINKS, RATES, labelled_edges
from torch_geometric_signed.nn.models import baselines
from torch_geometric_signed.ops import SparseMatrix
from torch_geometric_signed.transforms import RandomSplit, RatingSplit

N, ITEMS = 12, 7
NETWORK = generate_signed_network(N, 50, within=0.7)
RATINGS = generate_social_ratings(N, ITEMS, 40, 25)
EDGES = list(zip(*NETWORK.edge_index.tolist(), NETWORK.edge_sign.tolist(), strict=True))
RATED = list(zip(*RATINGS[RATES].edge_index.tolist(), RATINGS[RATES].rating.tolist(), strict=True))


def dense(store):
    out = torch.zeros(N, N)
    out[tuple(store.edge_index)] = store.edge_sign.float()
    return out


SIGNS, TRUST = dense(NETWORK), dense(RATINGS[LINKS])


def mean(terms):
    return torch.stack(list(terms)).mean(dim=0)


def prepared(model, data):
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    pairs, target = labelled_edges(data)
    return model.prepare(model.summarise(data), pairs), target


@pytest.fixture
def draws(monkeypatch):
    """Record what each call of random_entries returns."""
    log, original = [], SparseMatrix.random_entries
    monkeypatch.setattr(
        SparseMatrix, "random_entries", lambda *args: log.append(original(*args)) or log[-1]
    )
    return log


def test_random_entries_are_uniform_and_empty_rows_give_zero():
    matrix = SparseMatrix(torch.tensor([0, 0, 0]), torch.tensor([1, 2, 4]), (2, 5))
    col, value = matrix.random_entries(torch.arange(2).repeat(3000))
    assert_close(col[::2].bincount() / 1000, torch.tensor([0.0, 1, 1, 0, 1]), atol=0.1, rtol=0)
    assert value[::2].all() and not value[1::2].any()


def test_sgcn_is_pygs_signed_gcn(monkeypatch):
    model, peer = baselines.SGCN(8, spectral_channels=4, balance_weight=5), SignedGCN(4, 8, 2)
    inputs, sign = prepared(model, NETWORK)
    for theirs, ours in zip([peer.conv1, *peer.convs], model.convs, strict=True):
        theirs.load_state_dict(ours.state_dict())
    peer.lin = model.classifier
    pos, neg = (NETWORK.edge_index[:, mask] for mask in (sign > 0, sign < 0))
    both = [torch.cat([edges, edges.flip(0)], dim=1) for edges in (pos, neg)]
    z = peer.convs[0](peer.conv1(inputs["x"], *both).tanh(), *both).tanh()  # The paper has tanh.
    assert_close(model.embeddings(inputs), z)

    third = torch.randint(N, sign.shape)
    monkeypatch.setattr(torch, "randint_like", lambda *_: third)
    unlinked = torch.stack([NETWORK.edge_index[0], third])
    monkeypatch.setattr(signed_gcn, "negative_sampling", lambda *_: unlinked)
    monkeypatch.setattr(
        signed_gcn,
        "structured_negative_sampling",
        lambda edges, _: (*edges, third[sign > 0 if edges is pos else sign < 0]),
    )
    assert_close(model.loss(inputs, sign), peer.loss(z, pos, neg))


def test_snea_attends_over_signed_neighbours_and_has_sgcns_objective(monkeypatch):
    model = baselines.SNEA(8, spectral_channels=4, num_layers=1, balance_weight=2)
    inputs, sign = prepared(model, NETWORK)
    conv, halves = model.convs[0], []
    for side, (lin, s) in enumerate(((conv.lin_pos_l, 1), (conv.lin_neg_l, -1))):
        h, count = lin(inputs["x"]), (s == SIGNS).float() + (s == SIGNS.t()) + torch.eye(N)
        logit = (h @ conv.att_receiver[side])[:, None] + h @ conv.att_sender[side]
        halves.append((leaky_relu(logit, 0.2) + count.log()).softmax(dim=1) @ h)
    z = (torch.cat(halves, dim=1) + conv.bias).tanh()
    monkeypatch.setattr(torch, "randint_like", lambda like, _: torch.full_like(like, 3))
    classes, hinges = [[], [], []], [[], []]
    for u, v, s in EDGES:
        for other, label in ((v, int(s < 0)), (3, 2)):
            logits = model.classifier(torch.cat([z[u], z[other]]))
            classes[label].append(cross_entropy(logits, torch.tensor(label)))
        hinges[s < 0].append((s * (z[u].dist(z[v]) ** 2 - (z[u] - z[3]).square().sum())).relu())
    expected = mean(map(mean, classes)) + 2 * sum(map(mean, hinges))
    assert_same_function(model.loss(inputs, sign), expected, list(model.parameters()))


def test_sdgnn_is_four_gat_layers_and_three_losses():
    model = baselines.SDGNN(N, 4, num_layers=1, direction_weight=5, triangle_weight=2)
    inputs, sign = prepared(model, NETWORK)
    x, layer, parts = inputs["x"] + model.embedding.weight, model.layers[0], []
    for conv, edges in (
        (layer.incoming, NETWORK.edge_index),
        (layer.outgoing, NETWORK.edge_index.flip(0)),
    ):
        for side, lin in enumerate((conv.lin_pos_l, conv.lin_neg_l)):
            gat = GATConv(4, 4)
            state = {"att_src": conv.att_sender[side], "att_dst": conv.att_receiver[side]}
            state = {name: value.view(1, 1, 4) for name, value in state.items()}
            gat.load_state_dict(
                state | {"lin.weight": lin.weight, "bias": conv.bias.chunk(2)[side]}
            )
            parts.append(gat(x, edges[:, sign == 1 - 2 * side]))
    z, terms = layer.mlp(torch.cat([x, *parts], dim=1)), []

    def steps(a, b):
        """(sign, rise in status) of each edge between two nodes."""
        return [(s, s * way) for s, way in ((SIGNS[a, b], 1), (SIGNS[b, a], -1)) if s]

    for u, v, s in EDGES:
        paths = [(p, q) for w in range(N) for p in steps(u, w) for q in steps(w, v)]
        triangles = sum(p[0] * q[0] == s and (p[1] + q[1]) * s >= 0 for p, q in paths)
        gap = model.source_status(z[u]).sigmoid() - model.target_status(z[v]).sigmoid()
        direction = ((gap.clamp(max=-0.5) if s > 0 else gap.clamp(min=0.5)) - gap) ** 2
        triangle = -triangles * logsigmoid(s * model.triangle(torch.cat([z[u], z[v]])))
        terms.append(-logsigmoid(s * z[u] @ z[v]) + 5 * direction + 2 * triangle)
    assert_close(model.loss(inputs, sign), mean(terms)[0])


def test_sdgnn_has_the_loss_of_its_peer():
    peers = pytest.importorskip("torch_geometric_signed_directed.nn.signed")
    model = baselines.SDGNN(N, 4, triangle_weight=1)
    inputs, sign = prepared(model, NETWORK)
    peer = peers.SDGNN(N, torch.tensor(EDGES), 4, 4)
    peer.forward, peer.loss_tri.lin = lambda: model.embeddings(inputs), model.triangle
    peer.loss_direction.score_function1[0] = model.source_status
    peer.loss_direction.score_function2[0] = model.target_status
    assert_close(model.loss(inputs, sign) * len(EDGES), peer.loss().float())


def test_sine(draws):
    model = baselines.SiNE(N, 4, margin=1.0, virtual_margin=0.3)
    inputs, sign = prepared(model, NETWORK)
    loss, x, terms = model.loss(inputs, sign), model.embedding.weight, []
    for (u, v, s), drawn in zip(EDGES + [(v, u, s) for u, v, s in EDGES], draws[0][0], strict=True):
        opposite = (-s == SIGNS[u]) | (-s == SIGNS[:, u])
        assert opposite[drawn] or not opposite.any()
        third, margin = (drawn, 1.0) if opposite.any() else (N, 0.3)
        friend, foe = (model.score(torch.cat([x[u], x[k]])) for k in (v, third)[::s])
        terms.append((foe + margin - friend).relu() * (s > 0 or bool(opposite.any())))
    assert_same_function(loss, mean(terms)[0], list(model.parameters()))


def test_sign2vec(draws):
    model = baselines.Sign2vec(N, 4, walk_length=2, walk_weight=3.0, l2=0.7)
    inputs, sign = prepared(model, NETWORK)
    loss, z = model.loss(inputs, sign), model.embedding.weight
    total = 0.7 * z.square().sum()
    for k, (u, v, s) in enumerate(EDGES):
        total = total - logsigmoid(s * z[u, :2] @ z[v, 2:])
        for nodes, _ in draws:
            if not SIGNS[v].any():
                break
            s, v = s * SIGNS[v, nodes[k]], nodes[k]
            assert s != 0
            total = total - 1.5 * logsigmoid(s * z[u, :2] @ z[v, 2:])
    assert_same_function(loss, total / len(EDGES), [z])


def test_the_regression_converges_to_scikit_learns():
    model = baselines.Sign2vec(N, 4)
    inputs, sign = prepared(model, NETWORK)
    for _ in range(100):
        model.training_step(inputs, sign)
    z = model.embedding.weight.detach()
    z = (z - z.mean(dim=0)) / z.std(dim=0, correction=0)
    x = torch.cat([*z[NETWORK.edge_index], torch.ones(len(sign), 1)], dim=1).numpy()
    expected = LogisticRegression(fit_intercept=False, tol=1e-6).fit(x, sign).decision_function(x)
    assert_close(model(**inputs), torch.tensor(expected).float(), atol=1e-3, rtol=0)


def circle(user, u, sign):
    """The squared distance to the mean of those whom u links to with this sign."""
    members = TRUST[u] == sign
    return (user[u] - user[members].mean(dim=0)).square().sum() if members.any() else 0


def squared_errors(user, item, logistic):
    low, high = RATINGS[RATES].rating.aminmax()
    product = user @ item.t()
    rated = low + (high - low) * product.sigmoid() if logistic else product
    return torch.stack([(rated[u, i] - r) ** 2 for u, i, r in RATED])


def socialmf(m):
    return squared_errors(m.user, m.item, True).sum(), sum(circle(m.user, u, 1) for u in range(N))


def trustmf(m):
    errors = squared_errors(m.user, m.item, True) + squared_errors(
        m.second_user, m.second_item, True
    )
    trust = torch.stack([m.user @ m.trustee.t(), m.truster @ m.second_user.t()]).sigmoid()
    return errors.sum(), (trust[:, TRUST > 0] - 1).square().sum()


def tdrec(m):
    distance = (m.user[:, None] - m.user).square().sum(dim=2)
    trust = ((m.user @ m.trustee.t())[TRUST > 0] - 1).square().sum()
    return squared_errors(m.user, m.item, False).sum(), trust + (
        1 - distance[TRUST < 0]
    ).relu().sum()


def recssn(m):
    standing = TRUST.sum(dim=0)
    ranks = [1 + int((standing > standing[u]).sum()) for u, _, _ in RATED]
    weight = torch.tensor([1 / (1 + math.log(rank)) for rank in ranks])
    hinges = sum(max(0, circle(m.user, u, 1) - circle(m.user, u, -1)) for u in range(N))
    return (weight / weight.mean()) @ squared_errors(m.user, m.item, False), hinges


@pytest.mark.parametrize(
    ("kind", "reference"),
    [
        (baselines.SocialMF, socialmf),
        (baselines.TrustMF, trustmf),
        (baselines.TDRec, tdrec),
        (baselines.RecSSN, recssn),
    ],
)
def test_factorisations(kind, reference):
    model = kind(N, ITEMS, 3, l2=0.3, social_weight=2.0, offsets=False)
    loss, parameters = model.loss(*prepared(model, RATINGS)), list(model.parameters())
    error, social = reference(model)
    expected = error + 2 * social + 0.3 * sum(p.square().sum() for p in parameters)
    assert_same_function(loss, expected / len(RATED), parameters)


def test_graphrec():
    m = baselines.GraphRec(N, ITEMS, 4, offsets=False)
    inputs, target = prepared(m, RATINGS)
    p, q, (low, high) = m.user.weight, m.item.weight, map(float, target.aminmax())

    def level(rating):
        return m.level.weight[round((rating - low) / (high - low) * 4)]

    def attend(layer, messages, node):
        if not messages:
            return layer.lin.bias.relu()
        x = torch.stack(messages)
        weight = layer.score((layer.of_message(x) + layer.of_node(node)).relu()).softmax(dim=0)
        return layer.lin((weight * x).sum(dim=0)).relu()

    def in_item_space(user):
        opinions = [m.item_opinion(torch.cat([q[i], level(r)])) for u, i, r in RATED if u == user]
        return attend(m.over_items, opinions, p[user])

    def error(user, item, rating):
        friends = [in_item_space(v) for v in range(N) if TRUST[user, v] > 0]
        h = m.combine(torch.cat([in_item_space(user), attend(m.over_friends, friends, p[user])]))
        opinions = [m.user_opinion(torch.cat([p[u], level(r)])) for u, i, r in RATED if i == item]
        return (
            m.predict(torch.cat([h, attend(m.over_raters, opinions, q[item])]))[0] - rating
        ) ** 2

    expected = mean(error(*rated) for rated in RATED)
    assert_same_function(m.loss(inputs, target), expected, list(m.parameters()))


@pytest.mark.parametrize("name", ["sgcn", "snea", "sdgnn", "sine", "sign2vec"])
def test_sign_baselines_find_the_distrusted_nodes(name, device):
    data = generate_signed_network(100, 2000)
    data.edge_sign = torch.where(data.edge_index[1] % 4 == 0, -1, 1)
    train, _, test = RandomSplit(0, 0.2)(data)
    model = LinkSignClassifier(name, train_options={"steps": 30}, device=device, random_state=0)
    assert model.fit(train).evaluate(test)["auc"] > 0.95


@pytest.mark.parametrize("name", ["socialmf", "trustmf", "tdrec", "recssn", "graphrec"])
def test_rating_baselines_beat_the_mean(name, device):
    train, _, test = RatingSplit(0, 0.2)(generate_social_ratings(100, 50, 2000, 500))
    model = SocialRecommender(name, train_options={"steps": 30}, device=device, random_state=0)
    assert model.fit(train).evaluate(test)["rmse"] < model.baseline(test)["rmse"] - 0.03
