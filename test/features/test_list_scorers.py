"""The scorers of recommendation lists, against dense formulas."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from torch_geometric.data import HeteroData

from torch_geometric_signed.features.lists import Candidates, Feedback
from torch_geometric_signed.features.lists.rows import row_of, strongest, thinned
from torch_geometric_signed.graph import LINKS, RATES

USERS, ITEMS = 14, 12
lengths = st.lists(st.integers(0, 9), min_size=1, max_size=5)


def generated(seed):
    """Return dense matrices of what was met, of likes and of links, and the scorers on them."""
    rng = np.random.default_rng(seed)
    met = (rng.random((USERS, ITEMS)) < 0.3) & (np.arange(ITEMS) < ITEMS - 1)
    liked = met * rng.choice([0, 0.5, 1], met.shape)
    links = rng.choice([-1, 0, 1], (USERS, USERS), p=[0.05, 0.85, 0.1]) * (1 - np.eye(USERS))
    data = HeteroData(user={"num_nodes": USERS}, item={"num_nodes": ITEMS})
    data[RATES].edge_index = torch.tensor(met).nonzero().t()
    data[RATES].rating = torch.tensor(liked[met])
    data[LINKS].edge_index = torch.tensor(links).nonzero().t()
    data[LINKS].edge_sign = torch.tensor(links[links != 0]).long()
    return met, liked, links, Candidates(Feedback(data, liked[met]))


def described(scorers):
    """Return each column as users by items, with NaN for the items that are in no pool."""
    items, features = scorers(np.arange(USERS), [np.arange(ITEMS) < ITEMS - 1] * USERS)
    dense = np.full((USERS, ITEMS, len(scorers.columns)), np.nan)
    dense[np.arange(USERS)[:, None], items] = features
    dense[:, -1] = np.nan
    return dict(zip(scorers.columns, dense.transpose(2, 0, 1), strict=True))


@pytest.mark.parametrize("seed", range(4))
def test_votes(seed):
    met, liked, links, scorers = generated(seed)
    others, light = 1 - np.eye(USERS), (met.sum(1) + 5) ** -0.5
    by_met, by_liked = (
        others * (x / np.sqrt(met.sum(0) + 1) @ x.T) / np.sqrt(x.sum(1) + 5) for x in (met, liked)
    )
    either = np.sign(links + links.T)
    step = either / np.sqrt(np.abs(either).sum(0) + 3)
    weights = {
        "met": by_met,
        "nearest": by_met**6,
        "liked_light": by_liked**2 * light,
        "friends": (links > 0) * light,
        "alike_friends": (links > 0) * by_met,
        "two_links": (others * (step @ step)).clip(min=0) ** 2 * light,
        "foes": links < 0,
        "followers": links.T * light,
    }
    columns = described(scorers)
    is_candidate = ~met & (np.arange(ITEMS) < ITEMS - 1)
    assert_array_equal(~np.isnan(columns["plain_score"]), is_candidate)
    for panel, weight in weights.items():
        share = weight / (np.abs(weight).sum(1, keepdims=True) + 1e-30) @ liked
        expected = np.sign(share) * np.log1p(100 * np.abs(share)) / 1.5
        found = columns[f"liked_by_{panel}"]
        assert_allclose(found[is_candidate], expected[is_candidate], atol=1e-4, err_msg=panel)


@pytest.mark.parametrize("seed", range(4))
def test_the_low_pass_filter(seed):
    _, liked, _, scorers = generated(seed)
    of_users, of_items = (liked.sum(1, keepdims=True) + 3) ** -0.35, (liked.sum(0) + 3) ** -0.35
    leading = np.linalg.svd(liked * of_users * of_items)[2][:4]
    expected = (liked * of_items) @ leading.T @ leading / of_items
    low_pass = scorers.filters[-1]
    tastes, vectors = low_pass.tastes(csr_array(liked)), low_pass.item_vectors()
    assert_allclose(tastes[:, :4] @ vectors[:, :4].T, expected, atol=1e-3)
    assert_allclose(low_pass.scores(tastes), (tastes @ vectors.T)[:, low_pass.searched], atol=1e-4)

    cosine = low_pass.cosines(np.arange(ITEMS), np.arange(ITEMS))
    own = (liked[:, :, None] * cosine).clip(min=0.01) * (liked[:, :, None] > 0)
    found = described(scorers)["liked_near_items"]
    is_candidate = ~np.isnan(found)
    assert_allclose(found[is_candidate], np.log1p(10 * (own**3).sum(1))[is_candidate], atol=1e-4)


@given(lengths, st.integers(1, 10))
def test_long_rows_are_thinned_evenly(lengths, limit):
    matrix = thinned(csr_array((np.arange(9) < np.c_[lengths]) * np.arange(1, 10)), limit)
    for row, length in enumerate(lengths):
        column, value = row_of(matrix, row)
        assert_array_equal(value, column + 1)
        assert min(length, limit) / 2 <= len(column) <= limit and len(set(np.diff(column))) <= 1


@given(lengths, st.integers(1, 10), st.permutations(range(1, 10)))
def test_the_strongest_entries_are_kept(lengths, count, values):
    dense = (np.arange(9) < np.c_[lengths]) * np.array(values)
    rank = (-dense).argsort(axis=1).argsort(axis=1)
    assert_array_equal(strongest(csr_array(dense), count).toarray(), dense * (rank < count))
