import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from torch_geometric.data import TemporalData
from torch_geometric.loader import TemporalDataLoader

from torch_geometric_signed.features.history import History, HistoryFeatures, Links, history
from torch_geometric_signed.features.history.history import GIVEN, HALF_LIVES, RECEIVED
from torch_geometric_signed.features.history.index import AsOfIndex
from torch_geometric_signed.features.paths import STEPS
from torch_geometric_signed.nn import PairEncoding
from torch_geometric_signed.nn.models import SignedHistory

SPAN = 50.0
node = st.integers(0, 4)
events = st.lists(
    st.tuples(node, node, st.sampled_from([1, -1]), st.integers(1, 3), st.integers(0, 12)),
    min_size=1,
    max_size=30,
)
ALL_PAIRS = np.indices((6, 6)).reshape(2, -1)


def as_links(rows):
    source, target, sign, weight, time = np.array(rows).reshape(-1, 5).T
    return Links(source, target, sign, weight.astype(float), time.astype(float))


def history_of(*groups):
    out = History(SPAN)
    for rows in groups:
        out.update(as_links(rows))
    return out


def features(of, time):
    return HistoryFeatures(of)(ALL_PAIRS, np.full(36, float(time)))


def random_stream(count, num_nodes=30, seed=0):
    rng = np.random.default_rng(seed)
    ends, sign = rng.integers(num_nodes, size=(2, count)), rng.choice([1, -1], count)
    return np.column_stack([*ends, sign, np.ones(count, int), np.arange(count)])


@given(st.lists(st.lists(node, max_size=9), min_size=1, max_size=9), st.integers(0, 80))
def test_the_index_finds_what_a_search_finds(groups, before):
    index, keys = AsOfIndex(), []
    for group in groups:
        index.append(np.array(group, dtype=np.int64))
        keys += group
    asked = np.arange(6), np.full(6, before)
    entries = [[k for k, own in enumerate(keys[:before]) if own == key][::-1] for key in range(6)]
    assert index.last(*asked).tolist() == [[*own, -1][0] for own in entries]
    latest = [(key, k, rank) for key in range(6) for rank, k in enumerate(entries[key][:3])]
    assert sorted(map(tuple, index.latest(*asked, 3).T.tolist())) == sorted(latest)


@pytest.mark.parametrize("block", [4, 1000])
@given(rows=events, time=st.integers(1, 14))
def test_the_fading_sums_follow_their_formula(block, rows, time):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(history, "_BLOCK", block)
        own = history_of(rows)
    distinct = {(u, v, t): (sign, weight) for u, v, sign, weight, t in rows if t < time}
    now = max((t for *_, t in distinct), default=0)
    expected = np.zeros((2, 6, 3, len(HALF_LIVES)))
    for (u, v, t), (sign, weight) in distinct.items():
        fading = 0.5 ** ((now - t) / (HALF_LIVES * SPAN))
        expected[[GIVEN, RECEIVED], [u, v]] += np.outer(
            [sign > 0, sign < 0, sign * np.arcsinh(weight)], fading
        )
    seen = own.seen_before(np.full(6, float(time)))
    for record in (GIVEN, RECEIVED):
        assert_allclose(own.record(np.arange(6), record, seen)[0], expected[record], atol=1e-12)
        counts = own.counts(np.arange(6), record, seen, 4)
        assert_allclose(counts.T, expected[record, :, :2, 4], atol=1e-12)


@given(events, st.lists(st.integers(0, 30), max_size=5), st.integers(0, 14))
def test_any_grouping_gives_the_same_history_even_with_late_links(rows, cuts, time):
    whole, grouped = history_of(rows), history_of(*np.split(np.array(rows), sorted(cuts)))
    assert sorted(zip(*whole.links, strict=True)) == sorted(zip(*grouped.links, strict=True))
    if len({(u, v, t) for u, v, *_, t in rows}) == len(rows):
        assert_allclose(features(grouped, time), features(whole, time), atol=1e-6)


@given(events)
def test_taking_in_the_same_links_again_changes_nothing(rows):
    once, twice = history_of(rows), history_of(rows, rows)
    assert_array_equal(once.links, twice.links)


@given(events, events, st.integers(0, 12))
def test_links_of_the_same_moment_or_later_are_not_seen(rows, others, time):
    later = [(*row[:4], time + row[4]) for row in others]
    earlier = [row for row in rows if row[4] < time]
    assert_array_equal(
        features(history_of(earlier, later), time), features(history_of(earlier), time)
    )


def test_snapshots_depend_neither_on_later_links_nor_on_the_nodes_numbers():
    rows, renamed = random_stream(900), np.random.default_rng(1).permutation(30)
    pairs, time = rows[:50, :2].T, np.full(50, 600.0)
    expected = HistoryFeatures(history_of(rows[:600]))(pairs, time)
    rows[:, :2] = renamed[rows[:, :2]]
    own = HistoryFeatures(history_of(*np.array_split(rows, 40)))
    assert_allclose(own(rows[:50, :2].T, time), expected, atol=1e-6)
    assert expected[:, own.columns.index("second_standing")].std() > 0


def test_the_triads_are_those_of_the_pair_encoding():
    rows = random_stream(80, 12)
    rows = rows[np.sort(np.unique(rows[:, :2], axis=0, return_index=True)[1])]
    pairs = np.array([(u, v) for u in range(12) for v in range(12) if u != v]).T
    own = HistoryFeatures(history_of(rows))
    first = own.columns.index(f"triads_{STEPS[0]}_{STEPS[0]}")
    actual = np.expm1(own(pairs, np.full(132, 99.0))[:, first : first + 16])
    graph = torch.tensor(rows[:, :2].T), torch.tensor(rows[:, 2])
    assert_allclose(actual, PairEncoding()(*graph, pairs=torch.tensor(pairs))[:, 2:18], atol=1e-4)


def test_the_module_follows_a_temporal_loader_and_keeps_its_state():
    src, dst, sign, _, t = torch.tensor(random_stream(60, 6)).t()
    data, memory = TemporalData(src, dst, t, sign.unsqueeze(1).float()), SignedHistory(SPAN)
    rows = []
    for batch in TemporalDataLoader(data, batch_size=7):
        memory.update_state(batch.src, batch.dst, batch.t, batch.msg)
        rows.append(memory(batch.src, batch.dst, batch.t))
    reopened = SignedHistory(SPAN)
    reopened.load_state_dict(memory.state_dict())
    assert_allclose(torch.cat(rows), reopened(src, dst, t), atol=1e-6)
    assert rows[0].shape == (7, memory.out_channels)
    memory.reset_state()
    assert not memory(src, dst, t)[:, memory.columns.index("reverse_sign")].any()
    with pytest.raises(ValueError, match="'t' must be finite"):
        memory(src, dst, t / 0)
