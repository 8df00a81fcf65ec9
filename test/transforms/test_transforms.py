import pytest
import torch
from helpers import REAL_DATA, graphs, needs_real_data
from hypothesis import given
from torch.testing import assert_close
from torch_geometric.data import Data
from torch_geometric.transforms import ToSparseTensor, ToUndirected

from torch_geometric_signed.datasets import generate_signed_network, generate_social_ratings
from torch_geometric_signed.graph import LINKS, RATES, WRITES, keep_edges, seems_undirected
from torch_geometric_signed.io import read_edges
from torch_geometric_signed.transforms import (
    AddSpectralFeatures,
    CoalesceSigned,
    PairDisjointSplit,
    RandomSplit,
    RatingSplit,
    TemporalSplit,
    ToUndirectedSigned,
)


def rows(edge_index, value):
    return sorted(zip(*edge_index.tolist(), value.tolist(), strict=True))


def unordered(edge_index):
    return {frozenset(pair) for pair in edge_index.t().tolist()}


def timed(data):
    data.edge_time = torch.randint(50, (data.num_edges,))
    return data


@pytest.mark.parametrize("split", [RandomSplit, PairDisjointSplit, TemporalSplit])
@given(graphs(max_edges=30))
def test_every_edge_is_a_target_once_with_its_own_label(split, graph):
    data = timed(Data(edge_index=graph[0], edge_sign=graph[1], num_nodes=graph[2]))
    options = {"is_undirected": False} if split is TemporalSplit else {}
    train, val, test = parts = split(0.2, 0.3, **options)(data)
    targets = [rows(part.edge_label_index, part.edge_label) for part in parts]
    assert sorted(row for part in targets for row in part) == rows(*graph[:2])
    assert (
        rows(train.edge_index, train.edge_sign) == rows(val.edge_index, val.edge_sign) == targets[0]
    )
    assert rows(test.edge_index, test.edge_sign) == sorted(targets[0] + targets[1])
    for part, held_out in ((val, targets[1]), (test, targets[2])):
        if split is TemporalSplit:  # A repeat may be held out, but only a later one.
            assert (part.edge_label_time.unsqueeze(1) > part.edge_time).all()
        else:
            assert not {row[:2] for row in held_out} & set(map(tuple, part.edge_index.t().tolist()))
        assert part.num_nodes == data.num_nodes


@pytest.mark.parametrize("split", [RandomSplit, PairDisjointSplit, TemporalSplit])
def test_no_mirror_of_an_undirected_edge_stays_behind(split):
    data = timed(ToUndirectedSigned()(generate_signed_network(50, 600)))
    for part in split()(data)[1:]:
        assert part.edge_label.numel() > 10
        assert not unordered(part.edge_label_index) & unordered(part.edge_index)


@pytest.mark.parametrize("share_missing", [0.001, 0.05, 0.3])
def test_no_mirror_stays_behind_when_some_are_missing(share_missing):
    data = ToUndirectedSigned()(generate_signed_network(100, 1000))
    data = keep_edges(data, torch.randperm(data.num_edges)[round(share_missing * data.num_edges) :])
    test = RandomSplit()(data).test
    assert not unordered(test.edge_label_index) & unordered(test.edge_index)


def test_mutual_trust_does_not_make_a_network_undirected():
    """Every positive link is answered, and no negative one."""
    data = ToUndirectedSigned()(generate_signed_network(100, 1000, within=1, inconsistent=0.08))
    data = keep_edges(data, (data.edge_sign > 0) | (data.edge_index[0] < data.edge_index[1]))
    assert (data.edge_sign > 0).float().mean() > 0.9 and not seems_undirected(data)


@needs_real_data
@pytest.mark.parametrize("market", ["alpha", "otc"])
def test_the_bitcoin_networks_are_directed_at_every_age(market):
    data = read_edges(REAL_DATA / "snap" / f"soc-sign-bitcoin{market}.csv.gz")
    for count in (3000, 6000, data.num_edges):
        assert not seems_undirected(keep_edges(data, data.edge_time.argsort()[:count]))


@pytest.mark.parametrize("undirected", [False, True])
def test_a_late_repeat_is_held_out_at_its_own_time(undirected):
    edge_index, time = torch.tensor([[0, 1, 2, 0], [1, 2, 3, 1]]), torch.tensor([1, 2, 3, 9])
    if undirected:
        edge_index, time = torch.cat([edge_index, edge_index.flip(0)], dim=1), time.repeat(2)
    data = Data(edge_index=edge_index, edge_sign=torch.ones_like(time), num_nodes=4, edge_time=time)
    train, _, test = TemporalSplit(0, 0.25)(data)
    assert set(train.edge_time.tolist()) == {1, 2, 3} and set(test.edge_label_time.tolist()) == {9}


def test_a_random_split_keeps_the_latest_repeat_last():
    data = Data(edge_index=torch.tensor([[0, 0], [1, 1]]), edge_sign=torch.tensor([1, -1]))
    data.edge_time, data.num_nodes = torch.tensor([5, 2]), 2
    assert CoalesceSigned()(RandomSplit(0, 0)(data).train).edge_sign.tolist() == [1]


@pytest.mark.parametrize("reverse", ["rev_rates", "rated_by"])
def test_held_out_ratings_leave_the_reverse_relation(reverse):
    data = generate_social_ratings(50, 40, 500, 200)
    data[WRITES].edge_index = data[RATES].edge_index[:, :100]
    data = ToUndirected(merge=False)(data)
    if reverse == "rated_by":  # Without the ratings, and in another order.
        data["item", reverse, "user"].edge_index = data[RATES].edge_index.flip(0, 1)
    for part in RatingSplit()(data):
        reversed_pairs = part["item", reverse, "user"].edge_index.flip(0).t().tolist()
        assert sorted(reversed_pairs) == sorted(part[RATES].edge_index.t().tolist())
        assert part["item", "rev_writes", "user"].num_edges == 100
        assert_close(part["item", "rev_rates", "user"].rating, part[RATES].rating)


def test_a_sparse_copy_of_the_edges_is_refused():
    with pytest.raises(ValueError, match="split before ToSparseTensor"):
        RandomSplit()(ToSparseTensor(remove_edge_index=False)(generate_signed_network(9, 20)))


def test_only_the_pair_disjoint_split_separates_reverse_edges():
    data = generate_signed_network(50, 600)
    for split, overlaps in ((RandomSplit(), True), (PairDisjointSplit(), False)):
        test = split(data).test
        assert bool(unordered(test.edge_label_index) & unordered(test.edge_index)) == overlaps


def test_a_split_depends_on_its_seed_and_not_on_signs():
    data = generate_signed_network(50, 600)
    flipped = data.clone().update({"edge_sign": data.edge_sign[torch.randperm(600)]})
    assert_close(RandomSplit().assign(data), RandomSplit().assign(flipped))
    assert not torch.equal(RandomSplit().assign(data), RandomSplit(seed=1).assign(data))


def test_temporal_split_keeps_order_and_ties():
    data = Data(edge_index=torch.stack([torch.arange(10), torch.arange(10) + 1]), num_nodes=11)
    data.edge_sign = torch.ones(10)
    with pytest.raises(ValueError, match="edge_time"):
        TemporalSplit()(data)
    data.edge_time = torch.tensor([9, 8, 8, 6, 5, 4, 3, 2, 1, 0])
    assert TemporalSplit(0.2, 0.2).assign(data).tolist() == [2, 2, 2, 1, 0, 0, 0, 0, 0, 0]
    assert (
        "edge_time" in TemporalSplit()(data).train and "edge_time" not in RandomSplit()(data).train
    )


def test_rating_split():
    data = generate_social_ratings(50, 40, 500, 200)
    parts = RatingSplit()(data)
    assert [part[RATES].edge_label.numel() for part in parts] == [400, 50, 50]
    assert [part[RATES].num_edges for part in parts] == [400, 400, 450]
    assert all(part[LINKS].num_edges == 200 for part in parts)
    assert "edge_label" not in data[RATES]


@given(graphs())
def test_coalescing_and_mirroring_keep_the_last_sign(graph):
    data = Data(edge_index=graph[0], edge_sign=graph[1], num_nodes=graph[2])
    directed, undirected = {}, {}
    for u, v, sign in zip(*graph[0].tolist(), graph[1].tolist(), strict=True):
        directed[u, v] = undirected[u, v] = undirected[v, u] = sign
    for transform, expected in ((CoalesceSigned(), directed), (ToUndirectedSigned(), undirected)):
        out = transform(data)
        assert rows(out.edge_index, out.edge_sign) == sorted((*k, s) for k, s in expected.items())


def test_the_latest_repeat_wins():
    data = Data(edge_index=torch.tensor([[0, 0], [1, 1]]), edge_sign=torch.tensor([1, -1]))
    data.edge_time, data.num_nodes = torch.tensor([5, 2]), 2
    assert CoalesceSigned()(data).edge_sign.tolist() == [1]


def test_spectral_features_are_seeded_even_handed_and_blind_to_held_out_edges():
    part, transform = RandomSplit()(generate_signed_network(60, 500)).test, AddSpectralFeatures(4)
    x = transform(part).x
    assert x.shape == (60, 4) and x.std() > 0.05
    assert_close(transform(part.clone().update({"edge_label": -part.edge_label})).x, x)
    assert_close(transform(part.clone().update({"edge_sign": -part.edge_sign})).x, -x)
