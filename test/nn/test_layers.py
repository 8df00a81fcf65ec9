"""What is particular to each layer; test_drop_in.py has what they share."""

import math

import dense
import pytest
import torch
from helpers import assert_same_function, graphs, leaf, random_graph
from hypothesis import given
from torch.testing import assert_close
from torch_geometric.nn import SignedConv

from torch_geometric_signed import SignedAdjacency
from torch_geometric_signed.nn import (
    BalancedSignedConv,
    ConsistencyReconstruct,
    NeutralConv,
    PolarityEncoding,
)


@pytest.mark.parametrize("first_aggr", [True, False])
@pytest.mark.parametrize(
    "options", [{}, {"bias": False}, {"aggr": "max"}, {"flow": "target_to_source"}]
)
@pytest.mark.parametrize("num_nodes", [7, 20000])
def test_from_signed_conv_matches_pyg(first_aggr, options, num_nodes):
    edge_index, sign = random_graph(num_nodes, num_edges=4 * num_nodes)
    theirs = SignedConv(32, 5, first_aggr, **options)
    x = torch.randn(num_nodes, 32 if first_aggr else 64, requires_grad=True)
    ours = BalancedSignedConv.from_signed_conv(theirs)
    out, expected = (
        ours(x, edge_index, sign),
        theirs(x, edge_index[:, sign > 0], edge_index[:, sign < 0]),
    )
    assert_close(out, expected, atol=1e-5, rtol=0)
    assert_close(
        *(torch.autograd.grad(t.square().sum(), x) for t in (out, expected)), atol=1e-4, rtol=0
    )
    theirs.load_state_dict(ours.state_dict())
    assert ours.lin_pos_l.weight is not theirs.lin_pos_l.weight


def test_a_foes_foe_is_a_friend():
    conv = BalancedSignedConv(1, 1, first_aggr=False, form="essrec", self_term=False)
    graph, x = (torch.tensor([[0, 1], [1, 2]]), torch.tensor([-1, -1])), torch.zeros(3, 2)
    x[0, 0] = 8
    assert conv(x, *graph).tolist() == [[0, 0], [0, 4], [0, 0]]
    assert conv(conv(x, *graph), *graph).tolist() == [[0, 0], [0, 0], [2, 0]]


@pytest.mark.parametrize("fuse", [True, False])
def test_attention_survives_huge_logits(fuse):
    conv = BalancedSignedConv(4, 4, True, form="attention", heads=2)
    conv.fuse = fuse
    out = conv(1e4 * torch.randn(7, 4), *random_graph())
    out.sum().backward()
    assert out.isfinite().all() and all(p.grad.isfinite().all() for p in conv.parameters())


def test_a_subclass_keeps_its_own_message():
    class Negated(NeutralConv):
        def message(self, x_j, edge_weight):
            return -super().message(x_j, edge_weight)

    x, graph = torch.randn(7, 6), random_graph()
    plain, negated = (cls(2, 2, False, self_term=False) for cls in (NeutralConv, Negated))
    assert_close(negated(x, *graph), -plain(x, *graph))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: BalancedSignedConv(4, 4, True, form="gat"), "'sgcn', 'essrec', 'attention'"),
        (lambda: BalancedSignedConv(4, 4, True, heads=2), "form='attention'"),
        (lambda: BalancedSignedConv(4, 4, True, form="attention", heads=3), "equally"),
        (lambda: BalancedSignedConv(4, 8, False, form="essrec"), "keeps its width"),
        (lambda: BalancedSignedConv(4, 4, False)(torch.ones(7, 4), *random_graph()), "wrong width"),
        (lambda: NeutralConv(4, 4, False)(torch.ones(7, 4), *random_graph()), r"3 \* 4"),
        (lambda: PolarityEncoding(4, smoothing=0), "positive"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_zero_vector_has_similarity_zero_which_counts_as_high():
    x, edge_index = torch.tensor([[0.0, 0.0], [3.0, 4.0]]), torch.tensor([[0, 0], [1, 1]])
    assert ConsistencyReconstruct(0.0)(x, edge_index, torch.tensor([1, -1])).tolist() == [1, 0]
    assert ConsistencyReconstruct(0.1)(x, edge_index, torch.tensor([1, -1])).tolist() == [0, -1]


@pytest.mark.parametrize("fuse", [True, False])
@given(graphs())
def test_similarity(fuse, graph):
    edge_index, edge_sign, num_nodes = graph
    layer, x = ConsistencyReconstruct(), leaf(num_nodes, 3)
    layer.fuse = fuse
    out = layer.similarity(x, edge_index, edge_sign)
    assert_same_function(out, dense.cosine(x, x, edge_index), [x])


def test_polarity_worked_example():
    adj = SignedAdjacency(torch.tensor([[1, 2, 3], [0, 0, 0]]), torch.tensor([1, 1, 1]))
    expected = [[math.log(5 / 4), math.log(5)], *[[math.log(2)] * 2] * 3]
    assert_close(PolarityEncoding(2).polarity(adj), torch.tensor(expected))


@pytest.mark.parametrize("aggr", ["sum", "mean"])
@given(graphs())
def test_polarity_against_a_node_set_and_against_pairs(aggr, graph):
    edge_index, edge_sign, n = graph
    layer = PolarityEncoding(3, aggr=aggr, act="tanh", max_distance=2.0).double()
    p, (nodes, first, second) = (
        dense.polarities(edge_index, edge_sign, n, 1),
        torch.randint(n, (3, 5)),
    )

    def check(rows, **targets):
        expected = [dense.encode_distances(layer, p[i], [(1, p[j]) for j in js]) for i, js in rows]
        out = layer(edge_index, edge_sign, size=n, **targets)
        assert_same_function(out, torch.stack(expected), layer.parameters())

    pairs = torch.stack([first, second])
    check([(i, nodes) for i in range(n)], target=nodes)
    check(zip(first, pairs.t(), strict=True), target=pairs)
    check(zip(nodes, pairs.t(), strict=True), target=pairs, node=nodes)


def test_polarity_against_all_of_200000_nodes_builds_no_square_matrix():
    layer, n = PolarityEncoding(1, aggr="sum", act=None), 200_000
    layer.lin.weight.data.fill_(1), layer.lin.bias.data.zero_()
    out = layer(*random_graph(n, num_edges=n), size=n, target=torch.arange(n))
    assert (out == n).all()


@pytest.mark.parametrize("first_aggr", [True, False])
@pytest.mark.parametrize("flow", ["source_to_target", "target_to_source"])
def test_the_attention_weights_give_the_output(first_aggr, flow):
    conv = BalancedSignedConv(4, 4, first_aggr, False, form="attention", heads=2, flow=flow)
    x, (edge_index, sign) = torch.randn(7, 4 if first_aggr else 8), random_graph()
    out, (edges, alpha) = conv(x, edge_index, sign, return_attention_weights=True)
    assert_close(edges, torch.cat([edge_index, torch.arange(7).repeat(2, 1)], dim=1))

    expected, total = torch.zeros(7, 8), torch.zeros(7, 4)
    senders, receivers = conv.along_flow(tuple(edges))
    for j, i, s, weights in zip(senders, receivers, [*sign, *[1] * 7], alpha, strict=True):
        P, N = (x[j], x[j]) if first_aggr else x[j].chunk(2)[:: 1 if s > 0 else -1]
        expected[i] += weights.repeat_interleave(2) * torch.cat(
            [conv.lin_pos_l(P), conv.lin_neg_l(N)]
        )
        total[i] += weights
    assert_close(out, expected)
    assert_close(total, torch.ones(7, 4))
