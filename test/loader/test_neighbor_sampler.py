from collections import Counter

import pandas as pd
import pytest
import torch
from helpers import graphs
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from torch_geometric.data import Data
from torch_geometric.loader import LinkLoader, NodeLoader
from torch_geometric.transforms import ToUndirected

from torch_geometric_signed import SignedAdjacency
from torch_geometric_signed.datasets import generate_signed_network, generate_social_ratings
from torch_geometric_signed.graph import EDGE, LINKS, RATES, keep_edges, pair_keys
from torch_geometric_signed.io import read_edges
from torch_geometric_signed.loader import (
    SignedLinkLoader,
    SignedNeighborSampler,
    WholeGraphFeatures,
)
from torch_geometric_signed.nn import DirectedSignedConv, PairEncoding, PolarityEncoding
from torch_geometric_signed.transforms import ToUndirectedSigned


def as_data(graph):
    return Data(edge_index=graph[0], edge_sign=graph[1], num_nodes=graph[2])


def without(data, pairs, undirected=False):
    keys = (pair_keys(edges, ordered=not undirected) for edges in (data.edge_index, pairs))
    return keep_edges(data, ~torch.isin(*keys))


def adjacency(data):
    return SignedAdjacency(data.edge_index, data.edge_sign, data.num_nodes)


@given(graphs(max_nodes=8, max_edges=30), st.booleans(), st.integers(1, 4))
def test_without_limits_a_batch_equals_the_whole_graph_less_its_targets(graph, undirected, size):
    data, paths = as_data(graph), PairEncoding(budget=None)
    data.x = torch.randn(data.num_nodes, 3)
    conv, polarity = DirectedSignedConv(3, 3), PolarityEncoding(3)

    def embed(x, adj):
        return conv(x + conv(x, adj) + polarity(adj) - polarity(adj.flip()), adj)

    options = {"undirected": undirected, "pair_encoding": paths, "batch_size": size}
    for batch in SignedLinkLoader(data, [-1, -1], **options):
        pairs = batch.n_id[batch.edge_label_index]
        assert_close(pairs, data.edge_index[:, batch.input_id])
        assert_close(batch.edge_label, data.edge_sign[batch.input_id])
        assert_close(batch.n_id[batch.edge_index], data.edge_index[:, batch.e_id])
        rest = adjacency(without(data, pairs, undirected))
        assert_close(embed(batch.x, batch.adj)[batch.edge_label_index], embed(data.x, rest)[pairs])
        assert_close(batch.pair_features, paths(rest, pairs=pairs))


@given(graphs(max_nodes=4, max_edges=40), st.integers(1, 3), st.integers(0, 99))
def test_hidden_edges_leave_no_trace_in_a_limited_draw(graph, limit, seed):
    data = as_data(graph)
    pairs = data.edge_index[:, :2]
    hiding = SignedNeighborSampler(data, [limit] * 2, undirected=False)
    plain = SignedNeighborSampler(without(data, pairs), [limit] * 2, hide_targets=False)
    first, second = (sampler.sample(pairs, EDGE, seed) for sampler in (hiding, plain))
    assert_close(first.nodes, second.nodes)
    for side in ("incoming", "outgoing"):
        assert_close(getattr(first, side)[EDGE][:2], getattr(second, side)[EDGE][:2])


def test_degrees_are_the_whole_graphs_and_mirrors_are_hidden(device):
    data = ToUndirectedSigned()(generate_signed_network(50, 600)).to(device)
    batch = next(iter(SignedLinkLoader(data, [1], batch_size=20, shuffle=True)))
    pairs = batch.n_id[batch.edge_label_index]
    rest = adjacency(without(data, pairs, undirected=True))
    assert rest.num_edges < data.num_edges - 30
    assert_close(batch.in_degree, rest.degree()[batch.n_id])
    assert_close(batch.adj.flip().degree(), rest.flip().degree()[batch.n_id])
    assert not torch.isin(
        *(pair_keys(e, False) for e in (batch.n_id[batch.edge_index], pairs))
    ).any()


def test_each_sign_and_direction_has_its_own_limit_and_every_edge_its_chance():
    # Node 0 is trusted by 20, distrusted by one, and trusts three.
    source = torch.cat([torch.arange(1, 22), torch.zeros(3, dtype=torch.long)])
    target = torch.cat([torch.zeros(21, dtype=torch.long), torch.arange(22, 25)])
    sign = torch.ones(24).index_fill(0, torch.tensor(20), -1)
    data = Data(edge_index=torch.stack([source, target]), edge_sign=sign, num_nodes=25)
    seeds = torch.zeros(500, dtype=torch.long)
    drawn = Counter()
    for batch in NodeLoader(data, SignedNeighborSampler(data, [4]), input_nodes=seeds):
        assert batch.n_id[0] == 0 and len(batch.e_id.unique()) == len(batch.e_id) == 4 + 1 + 3
        drawn.update(batch.e_id.tolist())
    assert all(drawn[edge] == 500 for edge in range(20, 24))
    assert all(65 < drawn[edge] < 135 for edge in range(20))


@pytest.mark.parametrize(("direction", "end"), [("in", 1), ("out", 0)])
def test_one_direction_with_a_loader_of_nodes(direction, end):
    data, nodes = generate_signed_network(50, 400), torch.tensor([7, 3, 9])
    sampler = SignedNeighborSampler(data, [-1], direction=direction)
    transform = WholeGraphFeatures(data, sampler)
    batch = next(iter(NodeLoader(data, sampler, nodes, transform=transform, batch_size=3)))
    assert_close(batch.n_id[:3], nodes)
    assert_close(batch.e_id.sort().values, torch.isin(data.edge_index[end], nodes).nonzero()[:, 0])
    assert_close(batch.in_degree, adjacency(data).degree()[batch.n_id])


def test_ratings_with_links():
    data = generate_social_ratings(30, 20, 300, 100)
    loader = SignedLinkLoader(data, {RATES: [-1, -1], LINKS: [-1]}, batch_size=4, shuffle=True)
    batch, (user, item) = next(iter(loader)), data[RATES].edge_index
    targets = batch[RATES].input_id
    assert_close(batch[RATES].edge_label, data[RATES].rating[targets])
    seen = torch.ones(300, dtype=torch.bool).index_fill(0, targets, False)
    near = torch.isin(user, user[targets]) | torch.isin(item, item[targets])
    drawn = torch.zeros_like(seen).index_fill(0, batch[RATES].e_id, True)
    assert drawn[near & seen].all() and not drawn[~seen].any()
    assert_close(batch["item"].n_id[batch[RATES].edge_index[1]], item[batch[RATES].e_id])
    assert_close(batch[RATES].out_degree[:, 0], user[seen].bincount()[batch["user"].n_id])
    touching = torch.isin(data[LINKS].edge_index, user[targets]).any(dim=0)
    assert_close(batch[LINKS].e_id.sort().values, touching.nonzero()[:, 0])


def test_workers_draw_anew_and_a_seed_repeats_them():
    data = generate_signed_network(50, 1000)
    pairs = data.edge_index[:, :1].repeat(1, 4)
    loader = SignedLinkLoader(data, [1], edge_label_index=pairs, num_workers=2)

    def epoch():
        torch.manual_seed(1)
        return [tuple(batch.e_id.tolist()) for batch in loader]

    first = epoch()
    assert first == epoch() and len(set(first)) == 4


def test_bad_input_is_named():
    data = generate_signed_network(10, 20)
    with pytest.raises(ValueError, match="num_neighbors"):
        SignedNeighborSampler(data, [2, -2])
    with pytest.raises(ValueError, match="direction"):
        SignedNeighborSampler(data, [2], direction="up")
    with pytest.raises(ValueError, match="edge_sign"):
        SignedNeighborSampler(Data(edge_index=data.edge_index, num_nodes=10), [2])
    with pytest.raises(IndexError, match="edge_label_index"):
        next(iter(SignedLinkLoader(data, [2], edge_label_index=torch.tensor([[0], [10]]))))
    with pytest.raises(ValueError, match="neg_sampling"):
        next(iter(LinkLoader(data, SignedNeighborSampler(data, [2]), neg_sampling="binary")))


@given(graphs(max_nodes=8, max_edges=30), st.booleans())
def test_without_a_sample_a_batch_is_the_whole_graph_less_its_targets(graph, undirected):
    data = as_data(graph)
    batches = list(SignedLinkLoader(data, undirected=undirected, batch_size=4))
    assert [sign for batch in batches for sign in batch.edge_label] == list(data.edge_sign)
    for batch in batches:
        assert_close(batch.edge_index, without(data, batch.edge_label_index, undirected).edge_index)


def test_a_batch_has_the_text_ids_of_its_nodes():
    table = pd.DataFrame({"source": list("abcd"), "target": list("bcda"), "sign": [1, -1, -1, 1]})
    seen = []
    for batch in SignedLinkLoader(read_edges(table), [1], batch_size=2):
        seen += batch.node_id[batch.edge_label_index.t()].tolist()
    assert seen == table[["source", "target"]].to_numpy().tolist()


def test_target_ratings_are_hidden_in_the_reverse_relation_too():
    data = ToUndirected(merge=False)(generate_social_ratings(20, 15, 100, 40))
    batch = next(iter(SignedLinkLoader(data, [-1, -1], batch_size=10)))
    reverse = batch["item", "rev_rates", "user"]
    assert len(reverse.e_id) > 50 and reverse.e_id.min() == 10
    assert torch.equal(reverse.in_degree, batch[RATES].out_degree)
