import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from torch_geometric.data import Data

from torch_geometric_signed import LinkSignClassifier
from torch_geometric_signed.datasets import generate_signed_network
from torch_geometric_signed.estimators.recipes import SIGN_MODELS
from torch_geometric_signed.transforms import RandomSplit, ToUndirectedSigned

DATA = generate_signed_network(150, 3000, within=0.6, inconsistent=0.05)
PAIRS, SIGNS = DATA.edge_index.t().numpy(), DATA.edge_sign.numpy()
TRAIN, TEST = slice(2400), slice(2400, None)


def classifier(steps=8, **options):
    quick = {"steps": steps, "folds": 4, "parts": 1, "eval_every": 10}
    return LinkSignClassifier(**{"train_options": quick, "random_state": 0, **options})


def probabilities(model, pairs=PAIRS, signs=SIGNS, **fit):
    return model.fit(pairs[TRAIN], signs[TRAIN], **fit).predict_proba(pairs[TEST])


@pytest.mark.parametrize("name", [None, "sinp"])
def test_learns_planted_factions(name, device):
    model = classifier(50, model=name, device=device).fit(PAIRS[TRAIN], SIGNS[TRAIN])
    scores = model.evaluate(PAIRS[TEST], SIGNS[TEST])
    assert scores["auc"] > 0.9 and scores["calibration_error"] < 0.06
    assert model.score(PAIRS[TEST], SIGNS[TEST]) == pytest.approx(scores["micro_f1"])
    assert model.validation_scores_["auc"] > 0.9 > model.validation_baseline_["auc"]


@pytest.mark.parametrize("name", [None, "sinp"])
def test_shuffled_signs_give_chance(name):
    shuffled = np.random.default_rng(0).permutation(SIGNS)
    model = classifier(30, model=name).fit(PAIRS[TRAIN], shuffled[TRAIN])
    assert model.evaluate(PAIRS[TEST], shuffled[TEST])["auc"] == pytest.approx(0.5, abs=0.07)
    assert model.validation_scores_["auc"] == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize("name", SIGN_MODELS)
def test_five_edges_and_unseen_ids(name):
    pairs = [["a", "b"], ["b", "c"], ["c", "a"], ["a", "d"], ["b", "d"]]
    model = classifier(3, model=name).fit(pairs, [1, 1, 1, -1, -1])
    p = model.predict_proba([["c", "d"], ["a", "new"], ["new", "newer"]])
    assert ((p > 0) & (p < 1)).all() and model.validation_scores_ == {}
    assert_allclose(p.sum(axis=1), 1)
    assert model.predict([]).shape == (0,)


def test_seeds_repeat_and_leave_the_global_generator_alone():
    state = torch.get_rng_state()
    first, again, other = (
        probabilities(classifier(random_state=s, device="cpu")) for s in (1, 1, 2)
    )
    assert_array_equal(first, again)
    assert not np.allclose(first, other) and torch.equal(state, torch.get_rng_state())


def test_the_kind_of_id_and_label_changes_nothing():
    expected = probabilities(classifier(device="cpu"))
    names = pd.DataFrame({"target": PAIRS[:, 1], "source": PAIRS[:, 0]}).map("user {}".format)
    for pairs, signs in ((names, 7.5 * SIGNS), (PAIRS + 2**62, SIGNS > 0), (PAIRS * 1.0, SIGNS)):
        assert_array_equal(probabilities(classifier(device="cpu"), pairs, signs), expected)


def test_zero_one_labels_come_back_as_given():
    model = classifier().fit(PAIRS, (SIGNS > 0).astype(int))
    assert model.classes_.tolist() == [0, 1] and set(model.predict(PAIRS)) == {0, 1}


def test_the_last_of_conflicting_repeats_counts_and_neutral_links_are_dropped():
    model = classifier(1).fit([[1, 2], [2, 3], [1, 2], [3, 1]], [1, 1, -1, 0])
    assert model.graph_.edge_index.tolist() == [[1, 0], [2, 1]]
    assert model.graph_.edge_sign.tolist() == [1, -1]


def test_a_prediction_does_not_depend_on_the_other_pairs():
    model = classifier().fit(PAIRS[TRAIN], SIGNS[TRAIN])
    assert_allclose(model.predict_proba(PAIRS[-3:]), model.predict_proba(PAIRS)[-3:], atol=1e-5)


def test_undirected_scores_are_symmetric_and_mirrors_do_not_leak():
    data = DATA.clone().update({"edge_sign": DATA.edge_sign[torch.randperm(3000)]})
    detected = classifier(30).fit(ToUndirectedSigned()(data))
    for model in (detected, classifier(30, undirected=True).fit(data)):
        assert model.undirected_ and model.validation_scores_["auc"] < 0.62
        assert_array_equal(model.predict_proba(PAIRS), model.predict_proba(PAIRS[:, ::-1]))


def test_graphs_from_a_split_and_a_graph_of_new_nodes():
    train, _, test = RandomSplit()(DATA)
    model = classifier(50, device="cpu").fit(train)
    assert model.evaluate(test)["auc"] > 0.9
    other = RandomSplit()(generate_signed_network(200, 4000, within=0.6, inconsistent=0.05, seed=1))
    other.test.node_id = torch.arange(200) + 1000
    assert model.evaluate(other.test)["auc"] > 0.88
    pairs = other.test.edge_label_index.t() + 1000
    assert_allclose(model.predict_proba(pairs, graph=other.test), model.predict_proba(other.test))


def test_a_model_tied_to_its_nodes_takes_new_edges_among_them():
    model = classifier(model="sinp").fit(DATA)
    grown = Data(edge_index=torch.cat([DATA.edge_index, torch.tensor([[150], [0]])], dim=1))
    grown.edge_sign, grown.num_nodes = torch.cat([DATA.edge_sign, torch.ones(1)]), 151
    assert_allclose(model.predict_proba(PAIRS, graph=grown), model.predict_proba(PAIRS), atol=1e-6)


def test_node_features_predict_for_nodes_without_links():
    rng = np.random.default_rng(0)
    age, pairs = rng.normal(4000, 1000, 400), rng.integers(300, size=(1500, 2))
    features, new = pd.DataFrame({"age": age}), rng.integers(300, 400, size=(300, 2))
    model = classifier(50).fit(pairs, age[pairs[:, 1]] > 4000, features=features)
    assert model.evaluate(new, age[new[:, 1]] > 4000)["auc"] > 0.9


def test_weights_are_used():
    """A strong link is answered with trust and a weak one with distrust."""
    first, strong = np.arange(800).reshape(-1, 2), np.random.default_rng(0).random(400) < 0.5
    pairs = np.concatenate([first, first[:, ::-1]])
    signs, weight = np.r_[np.ones(400), 2 * strong - 1], np.r_[1 + 9 * strong, np.full(400, 3)]
    model = classifier(60).fit(pairs[:700], signs[:700], weight=weight[:700])
    assert model.evaluate(pairs[700:], signs[700:])["auc"] > 0.95


def test_the_unit_of_the_times_does_not_matter():
    days = np.arange(3000)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, unit="D")
    by_day, by_date = (
        probabilities(classifier(device="cpu"), time=t[TRAIN]) for t in (days, dates)
    )
    assert_array_equal(by_day, by_date)


@pytest.mark.filterwarnings("ignore:.*unknown to the model")
def test_times_predict_the_future_when_reputations_change():
    """Each target is good or bad, and changes sides now and then: only its latest links tell."""
    rng = np.random.default_rng(0)
    is_good = (rng.random((4000, 20)) < 0.001).cumsum(axis=0) % 2 == rng.integers(2, size=20)
    pairs = np.column_stack([rng.permutation(4000) + 20, rng.integers(20, size=4000)])
    signs = np.where(is_good[np.arange(4000), pairs[:, 1]], 1, -1)
    past, future = slice(3900), slice(3900, None)
    timed, timeless = (
        classifier(60)
        .fit(pairs[past], signs[past], time=time)
        .evaluate(pairs[future], signs[future])
        for time in (np.arange(3900), None)
    )
    assert timed["auc"] > 0.95 and timeless["auc"] < 0.8


@pytest.mark.filterwarnings("ignore:.*too coarse")
def test_times_too_coarse_to_order_the_links_are_ignored():
    years = np.where(np.arange(2400) < 200, 2023, 2024)
    timed, timeless = (probabilities(classifier(device="cpu"), time=t) for t in (years, None))
    assert_array_equal(timed, timeless)


def test_scikit_learn_tools():
    model = classifier(4, device="cpu")
    assert cross_val_score(model, PAIRS, SIGNS, cv=2, scoring="roc_auc").min() > 0.6
    search = GridSearchCV(model, {"model_options": [{"paths": False, "rank": 0}, {}]}, cv=2)
    best = search.set_params(scoring="roc_auc").fit(PAIRS, SIGNS).best_estimator_
    assert best.model_options == {}
    assert_allclose(
        pickle.loads(pickle.dumps(best)).predict_proba(PAIRS), best.predict_proba(PAIRS)
    )
    with pytest.raises(NotFittedError):
        clone(best).predict(PAIRS)


@pytest.mark.parametrize(
    ("options", "pairs", "signs", "message"),
    [
        ({}, [[1, 2], [2, 3]], [1, 1], "both classes.*2 positive and 0 negative"),
        ({}, [], [], "both classes"),
        ({}, [[1, 2], [2, 3]], [1, np.nan], "row 1"),
        ({}, [[1, 2], [2, 3]], [1], "each of 2 rows"),
        ({}, [[1, 2], [2, 3]], None, "missing"),
        ({}, [[1, 2, 3]], [1], "2 columns"),
        ({}, [["a", "b"], ["b", None]], [1, -1], "id is missing in row 1"),
        ({}, [[1e17, 2.0], [2.0, 3.0]], [1, -1], "rounded"),
        ({}, Data(edge_index=torch.tensor([[0], [10**12]]), num_nodes=10**12 + 1), None, "limit"),
        ({"model": "sign"}, PAIRS, SIGNS, "choose from 'pair-gnn', .*'sinp'"),
        ({"train_options": {"epochs": 3}}, PAIRS, SIGNS, "choose from 'steps'"),
        ({"model_options": {"width": 3}}, PAIRS, SIGNS, "choose from 'channels'"),
        ({"device": "abacus"}, PAIRS, SIGNS, "device 'abacus'"),
    ],
)
def test_bad_input_is_named(options, pairs, signs, message):
    with pytest.raises(ValueError, match=message):
        classifier(**options).fit(pairs, signs)
