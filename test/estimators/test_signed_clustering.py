import re

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from helpers import REAL_DATA, graphs, needs_real_data
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal, assert_series_equal
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score as ari
from torch_geometric.data import Data

from torch_geometric_signed import LinkSignClassifier, SignedClustering, datasets
from torch_geometric_signed.datasets import generate_polarized_blocks, generate_signed_blocks
from torch_geometric_signed.datasets.download import MIRROR_VARIABLE
from torch_geometric_signed.estimators.signed_clustering import OBJECTIVES
from torch_geometric_signed.io import ModelFileError, to_scipy

THREE = generate_signed_blocks(150, 3, 0.25, flip=0.05, size_ratio=2)
PAIRS, SIGNS = THREE.edge_index.t().numpy(), THREE.edge_sign.numpy()


def found(*inputs, seeds=None, **options):
    return SignedClustering(random_state=0, **options).fit(*inputs, seeds=seeds)


def shuffled(data):
    half = data.edge_sign[: data.num_edges // 2]
    return data.clone().update({"edge_sign": half[torch.randperm(len(half))].repeat(2)})


@pytest.mark.parametrize("num_camps", [2, 3, 5, 8])
def test_the_number_of_camps_is_found(num_camps, device):
    data = generate_signed_blocks(400, num_camps, 0.2, flip=0.05, size_ratio=1.5, seed=num_camps)
    camps = found(data, device=device)
    assert camps.n_clusters_ == num_camps and ari(data.y, camps.labels_) > 0.97
    assert camps.labels_.value_counts().sort_index().is_monotonic_decreasing
    assert found(shuffled(data), device=device).n_clusters_ == 1


def test_a_large_graph_goes_by_its_eigenvalues():
    data = generate_signed_blocks(4000, 4, 0.008, size_ratio=2)
    camps = found(data)
    assert camps.n_clusters_ == 4 and ari(data.y, camps.labels_) > 0.97
    assert found(shuffled(data)).n_clusters_ == 1
    with pytest.warns(UserWarning, match="more camps than 'max_clusters'"):
        assert found(data, max_clusters=3).n_clusters_ == 3


def test_probabilities_are_calibrated_on_a_sparse_graph():
    data = generate_signed_blocks(4000, 2, 6 / 4000, flip=0.2)
    camps = found(data, n_clusters=2)
    is_linked = camps.labels_.to_numpy() >= 0
    right = (camps.labels_ == data.y.numpy())[is_linked].mean()
    assert max(right, 1 - right) == pytest.approx(camps.probabilities_.max(axis=1).mean(), abs=0.02)
    assert max(right, 1 - right) > 0.87


def test_every_form_of_input_gives_the_same_camps():
    matrix, names = to_scipy(THREE), np.array([f"n{k}" for k in range(150)])
    frame = pd.DataFrame(matrix.toarray() + np.eye(150), names, names).replace(0, np.nan)
    half = len(SIGNS) // 2
    for inputs in [
        (THREE,),
        (PAIRS, SIGNS),
        (PAIRS[:half], SIGNS[:half] > 0),
        (PAIRS[:half], (SIGNS[:half] > 0).astype(int)),
        (names[PAIRS], 7.5 * SIGNS),
        (matrix,),
        (scipy.sparse.csr_matrix(matrix),),
        (torch.tensor(matrix.toarray()),),
        (frame[names[::-1]],),
    ]:
        labels = SignedClustering(random_state=0).fit_predict(*inputs)
        assert ari(THREE.y, labels[names if "n0" in labels.index else range(150)]) == 1


def test_directions_add_up_and_the_last_repeat_counts():
    rows = [("a", "b", 9), ("a", "b", 1), ("b", "a", -3), ("b", "c", 1), ("c", "a", 1)]
    rows += [("c", "d", 1), ("d", "e", 1), ("e", "e", -5)]
    camps = found([row[:2] for row in rows], [row[2] for row in rows], objective="frustration")
    assert camps.score_ == 1 and camps.labels_["a"] != camps.labels_["b"]


def test_two_sides_stay_apart():
    votes = pd.DataFrame([(u, i) for u in range(8) for i in range(8)], columns=["user", "item"])
    labels = found(votes, (votes["user"] < 4) == (votes["item"] % 2 == 0)).labels_
    assert labels["source:1"] == labels["target:6"] != labels["target:1"] == labels["source:6"]


@pytest.mark.parametrize("num_sectors", [1, 2, 5])
def test_correlations_give_sectors_and_not_the_market(num_sectors, device):
    rng, sector = np.random.default_rng(0), np.arange(100) % num_sectors
    returns = rng.normal(size=(300, 100)) + rng.normal(size=(300, 1)) * rng.uniform(0.3, 2, 100)
    returns += 0.7 * (num_sectors > 1) * rng.normal(size=(300, num_sectors))[:, sector]
    camps = found(pd.DataFrame(returns).corr(), n_clusters=None, device=device)
    assert ari(sector, camps.labels_) > 0.95
    assert np.allclose(camps.probabilities_.sum(axis=1), 1)
    for seeds in (dict(enumerate(sector[:10] + 7)), {0: 7}):
        labels = found(np.corrcoef(returns.T), seeds=seeds, n_clusters=num_sectors).labels_
        assert ari(sector, labels) > 0.95 and (labels[sector == 0] == 7).mean() > 0.95


def test_seeds_fix_nodes_and_name_their_camps():
    first = [int((THREE.y == camp).nonzero()[0]) for camp in range(3)]
    labels = found(THREE, seeds={first[0]: "left", first[2]: "right"}).labels_
    assert labels.tolist() == np.array(["left", 0, "right"], dtype=object)[THREE.y].tolist()
    against_the_links = pd.Series(THREE.y.numpy())[:60] + 5
    against_the_links[0] = 5 + (THREE.y[0].item() + 1) % 3
    camps = found(THREE, seeds=against_the_links)
    assert camps.probabilities_.loc[0, against_the_links[0]] == 1
    assert (camps.labels_[1:] == THREE.y[1:].numpy() + 5).all()


def test_polarity_finds_a_core_among_random_signs(device):
    data = generate_polarized_blocks(300, 1, 100, 0.5, flip=0.02)
    camps = found(data, objective="polarity", device=device)
    x = np.array([1, -1, 0])[data.y]
    assert camps.score_ >= x @ to_scipy(data) @ x / 100 and ari(data.y, camps.labels_) > 0.97


def test_frustration_finds_many_camps(device):
    data = generate_signed_blocks(600, 30, 0.7, 0.03, flip=0.02)
    camps = found(data, objective="frustration", device=device)
    planted = ((data.y[data.edge_index].diff(dim=0)[0] == 0) != (data.edge_sign > 0)).sum() / 2
    assert camps.score_ <= planted and ari(data.y, camps.labels_) > 0.97


def test_camp_links_and_shuffled_scores():
    camps = found(THREE)
    table = camps.camp_links().set_index(["camp", "other"])
    ends = camps.labels_.to_numpy()[PAIRS]
    assert table.loc[(0, 2), "negative"] == ((ends == [0, 2]).all(axis=1) & (SIGNS < 0)).sum()
    assert table.to_numpy().sum() == len(SIGNS) // 2
    assert camps.score_ == pytest.approx(np.corrcoef(SIGNS, ends[:, 0] == ends[:, 1])[0, 1] ** 2)
    assert camps.shuffled_scores(2).max() < 0.1 < camps.score_


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_components_and_isolated_nodes(objective):
    two = generate_signed_blocks(60, 2, 0.4, flip=0)
    pair = torch.tensor([[120, 121], [121, 120]])
    edge_index = torch.cat([two.edge_index, two.edge_index + 60, pair], dim=1)
    sign = torch.cat([two.edge_sign, two.edge_sign, torch.tensor([-1, -1])])
    camps = found(Data(edge_index=edge_index, edge_sign=sign, num_nodes=123), objective=objective)
    labels = camps.labels_.to_numpy()
    assert labels[122] == -1
    if objective != "polarity":
        assert ((labels[edge_index[0]] == labels[edge_index[1]]) == (sign > 0).numpy()).all()
    assert camps.n_clusters_ == (6 if objective == "frustration" else 2)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("objective", OBJECTIVES)
@given(graphs(max_nodes=8, max_edges=30), st.sampled_from([None, 2, 3]))
def test_any_small_graph_gets_camps_or_a_named_refusal(objective, graph, count):
    data = Data(edge_index=graph[0], edge_sign=graph[1], num_nodes=graph[2])
    try:
        camps = found(data, objective=objective, n_clusters=count)
    except ValueError as error:
        assert re.search("no positive or negative link|equally strong|nodes with links", str(error))
        return
    assert set(camps.labels_) - {-1} == set(range(camps.n_clusters_))
    assert camps.n_clusters_ <= (count or 8) and np.isfinite(camps.score_)
    assert objective != "blocks" or np.allclose(camps.probabilities_.sum(axis=1), 1)


@pytest.mark.parametrize("objective", ["blocks", "frustration"])
@pytest.mark.parametrize("unit", [1e-25, 1e25])
def test_the_unit_of_the_weights_does_not_matter(objective, unit):
    assert ari(THREE.y, found(PAIRS, unit * SIGNS, objective=objective).labels_[range(150)]) == 1


def test_weak_links_between_camps_of_strong_ones():
    data = generate_signed_blocks(200, 2, 0.4, 0.04, flip=0)
    labels = found(data.edge_index.t(), 3 + data.edge_sign, n_clusters=2).labels_
    assert ari(data.y, labels[range(200)]) > 0.9


def test_one_sign_alone():
    ring = [(k, (k + 1) % 6) for k in range(6)]
    for objective in OBJECTIVES:
        assert found(ring, [1] * 6, objective=objective).labels_.tolist() == [0] * 6
    assert found(ring, [-1] * 6, objective="frustration").n_clusters_ == 6
    for objective in ("frustration", "polarity"):
        labels = found(ring, [-1] * 6, n_clusters=2, objective=objective).labels_
        assert ari([0, 1] * 3, labels) == 1
    with pytest.raises(ValueError, match="All links are negative"):
        found(ring, [-1] * 6)
    with pytest.raises(ValueError, match="All links are positive"):
        found(ring, [1] * 6, n_clusters=2)


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ((THREE,), {"n_clusters": 151}, "more than the 150 nodes"),
        ((THREE,), {"n_clusters": 0}, "whole number"),
        ((THREE,), {"n_clusters": 1, "objective": "polarity"}, "from 2 up"),
        ((THREE,), {"objective": "modularity"}, "frustration"),
        ((THREE,), {"n_clusters": 2, "max_clusters": 3}, "'max_clusters' is for"),
        ((THREE,), {"objective": "frustration", "seeds": {0: 0}}, "'seeds' are for"),
        ((THREE,), {"seeds": {"nobody": 0}}, "'nobody' is not in the network"),
        ((THREE,), {"seeds": [0, 1]}, "must map ids"),
        ((THREE,), {"seeds": {0: 0, 1: 1, 2: 2}, "n_clusters": 2}, "name 3 camps"),
        ((THREE, SIGNS), {}, "without 'y'"),
        ((PAIRS,), {}, "square matrix"),
        ((np.eye(3),), {}, "no positive or negative link"),
        ((np.full((3, 3), np.inf),), {}, "finite"),
        ((pd.DataFrame(np.ones((2, 2)), ["a", "b"], ["a", "c"]),), {}, "same labels"),
    ],
)
def test_refusals(inputs, options, message):
    with pytest.raises(ValueError, match=message):
        found(*inputs, **options)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_repeating_saving_and_global_seeds(objective, tmp_path):
    before = torch.get_rng_state()
    camps = found(PAIRS.astype(str), SIGNS, objective=objective)
    assert torch.equal(before, torch.get_rng_state())
    assert_series_equal(clone(camps).fit_predict(PAIRS.astype(str), SIGNS), camps.labels_)
    camps.save(tmp_path / "camps")
    loaded = SignedClustering.load(tmp_path / "camps")
    assert_series_equal(loaded.labels_, camps.labels_)
    assert_frame_equal(loaded.camp_links(), camps.camp_links())
    assert loaded.score_ == camps.score_
    assert hasattr(loaded, "probabilities_") == (objective == "blocks")
    with pytest.raises(ModelFileError, match="model of camps"):
        LinkSignClassifier.load(tmp_path / "camps")


@needs_real_data
def test_the_classic_networks(tmp_path, monkeypatch):
    monkeypatch.setenv(MIRROR_VARIABLE, str(REAL_DATA / "communities"))
    for cls, least in ((datasets.HighlandTribes, 7), (datasets.Cloister, 34)):
        assert found(cls(tmp_path)[0], n_clusters=2, objective="frustration").score_ == least
    tribes = found(datasets.HighlandTribes(tmp_path)[0])
    assert tribes.labels_.value_counts().tolist() == [7, 5, 4]
    monks = datasets.Sampson(tmp_path)[0]
    assert (monks.num_edges, monks.y.bincount().tolist()) == (330, [7, 7, 5, 3, 3])
    monkeypatch.setenv(MIRROR_VARIABLE, str(REAL_DATA / "communities" / "fin-ynet"))
    stocks = datasets.Stocks(tmp_path, 2009)[0]
    assert len(stocks.y.bincount()) == 10 and not stocks.has_self_loops()
