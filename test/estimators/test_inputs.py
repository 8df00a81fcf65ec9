"""Labels, headings, ids and rows that would give a confident wrong number if taken as they come."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_score, cross_validate
from torch_geometric.transforms import RandomLinkSplit

from torch_geometric_signed import LinkSignClassifier, SocialRecommender
from torch_geometric_signed.datasets import generate_signed_network, generate_social_ratings
from torch_geometric_signed.graph import LINKS, RATES, keep_edges
from torch_geometric_signed.transforms import (
    RandomSplit,
    RatingSplit,
    TemporalSplit,
    ToUndirectedSigned,
)

QUICK = {"train_options": {"steps": 6, "folds": 3}, "random_state": 0, "device": "cpu"}
NETWORK = generate_signed_network(60, 900)
PAIRS, SIGNS = NETWORK.edge_index.t().numpy(), NETWORK.edge_sign.numpy()
SOCIAL = generate_social_ratings(60, 40, 900, 300)
SEEN, RATINGS = SOCIAL[RATES].edge_index.t().numpy(), SOCIAL[RATES].rating.numpy()
TRUST = np.column_stack([*SOCIAL[LINKS].edge_index, SOCIAL[LINKS].edge_sign])
TRAIN, TEST = slice(700), slice(700, None)


def classifier(model="pair-gnn-fast", **options):
    return LinkSignClassifier(model, **QUICK | options)


def recommender(model=None):
    return SocialRecommender(model, **QUICK)


@pytest.fixture(scope="module")
def signed():
    return classifier().fit(PAIRS[TRAIN], SIGNS[TRAIN])


@pytest.fixture(scope="module")
def rated():
    return recommender().fit(SEEN[TRAIN], RATINGS[TRAIN], links=TRUST)


def test_the_score_of_signed_weights_is_that_of_their_signs():
    weights = SIGNS * np.random.default_rng(0).integers(1, 11, 900)
    by_sign, by_weight = (
        cross_val_score(classifier(), PAIRS, y, cv=KFold(2)) for y in (SIGNS, weights)
    )
    assert_array_equal(by_sign, by_weight)


def test_zero_is_negative_for_a_model_that_learned_so():
    model, test = (
        classifier().fit(PAIRS[TRAIN], SIGNS[TRAIN] > 0),
        keep_edges(NETWORK, torch.arange(700)),
    )
    test.edge_label_index, test.edge_label = (
        NETWORK.edge_index[:, TEST],
        NETWORK.edge_sign[TEST] > 0,
    )
    test.edge_label = test.edge_label.long()
    expected = roc_auc_score(SIGNS[TEST], model.predict_proba(test)[:, 1])
    assert model.evaluate(test)["auc"] == pytest.approx(expected)
    with pytest.raises(ValueError, match="learned 0 as negative"):
        model.evaluate(PAIRS[-3:], [1, 0, -1])


def test_zero_is_neutral_for_a_model_that_learned_so(tmp_path):
    classifier().fit(PAIRS[TRAIN], np.r_[0, SIGNS[1:700]]).save(tmp_path / "model")
    model, is_positive = LinkSignClassifier.load(tmp_path / "model"), SIGNS[TEST] > 0
    called_positive = model.predict(PAIRS[TEST][is_positive]) > 0
    assert model.score(PAIRS[TEST], is_positive.astype(int)) == called_positive.mean()


def test_zero_is_not_guessed_for_a_model_that_never_saw_it(signed):
    with pytest.raises(ValueError, match=r"2 \* labels - 1"):
        signed.evaluate(PAIRS[TEST], (SIGNS[TEST] > 0).astype(int))
    assert signed.evaluate(PAIRS[TEST], SIGNS[TEST] > 0) == signed.evaluate(
        PAIRS[TEST], SIGNS[TEST]
    )


@pytest.mark.parametrize("ratio", [0, 1])
@pytest.mark.parametrize("labels", [SIGNS, (SIGNS > 0).astype(int)], ids=["signs", "flags"])
def test_existence_labels_are_refused(ratio, labels):
    test = RandomLinkSplit(neg_sampling_ratio=ratio)(NETWORK)[2]
    with pytest.raises(ValueError, match="RandomLinkSplit"):
        classifier().fit(PAIRS[:100], labels[:100]).evaluate(test)


def test_training_rows_are_left_out_and_counted(signed, rated):
    for model, X, y in ((signed, PAIRS, SIGNS), (rated, SEEN, RATINGS)):
        for method in (model.evaluate, model.baseline, model.score):
            with pytest.warns(UserWarning, match="Left out 700 of 900"):
                assert method(X, y) == pytest.approx(method(X[TEST], y[TEST]), abs=1e-5)
        with pytest.raises(ValueError, match="holds all 700"):
            model.evaluate(X[TRAIN], y[TRAIN])
        with pytest.warns(UserWarning, match="too good"):
            model.score(X[TRAIN], y[TRAIN])


def test_a_graph_that_holds_its_own_targets_is_not_scored(signed):
    data = NETWORK.clone()
    data.edge_label_index, data.edge_label = data.edge_index[:, TEST], data.edge_sign[TEST]
    with pytest.raises(ValueError, match="holds all 200"):
        signed.evaluate(data)


@pytest.mark.filterwarnings("ignore:.*too coarse")
@pytest.mark.parametrize("times", [[1, 2, 3, 4], [2, 2, 2, 4]], ids=["fine", "coarse"])
@pytest.mark.parametrize("make", [classifier, recommender])
def test_the_latest_repeat_counts_and_a_later_one_is_new(make, times, tmp_path):
    pairs = [["a", "x"], ["a", "x"], ["b", "x"], ["b", "y"]]
    model = make().fit(pairs[:1] + pairs, [-1, 1, 1, 1, 1], time=[9, *times])
    model.save(tmp_path / "model")
    model = type(model).load(tmp_path / "model")
    store = model.graph_ if make is classifier else model.graph_[RATES]
    assert (store["edge_sign" if make is classifier else "rating"] < 0).sum() == 1
    asked = [["a", "x"]] * 3 + [["a", "y"]]
    assert model.held_out(asked, time=[3, 9, 10, 1]).tolist() == [False, False, True, True]
    assert model.held_out(asked).tolist() == [False, False, False, True]


def test_late_repeats_of_a_temporal_split_are_scored():
    data = keep_edges(NETWORK, torch.arange(1000) % 900).update({"edge_time": torch.arange(1000)})
    train, _, test = TemporalSplit(0, 0.1)(data)
    assert classifier().fit(train).held_out(test).all()


def test_coin_flips_stay_at_chance_when_a_mirror_is_missing():
    flips = NETWORK.clone().update({"edge_sign": torch.randint(2, (900,)) * 2 - 1})
    data = ToUndirectedSigned()(flips)
    train, _, test = RandomSplit(0, 0.3)(keep_edges(data, torch.arange(1, data.num_edges)))
    model = classifier(train_options={"steps": 32}).fit(train)
    assert model.undirected_ and model.evaluate(test)["auc"] == pytest.approx(0.5, abs=0.1)


def test_a_mirrored_list_that_the_user_split_row_by_row():
    data = ToUndirectedSigned()(NETWORK)
    order, pairs = np.random.default_rng(0).permutation(data.num_edges), data.edge_index.t()
    train, test = order[300:], order[:300]
    model = classifier().fit(pairs[train], data.edge_sign[train])
    seen = {frozenset(pair) for pair in pairs[train].tolist()}
    expected = [frozenset(pair) not in seen for pair in pairs[test].tolist()]
    assert model.held_out(pairs[test]).tolist() == expected


@pytest.mark.parametrize(
    ("make", "X", "y"), [(classifier, PAIRS, SIGNS), (recommender, SEEN, RATINGS)]
)
def test_columns_are_found_by_the_headings_from_fit(make, X, y, tmp_path):
    frame = pd.DataFrame(X, columns=["buyer", "thing"])
    make().fit(frame, y).save(tmp_path / "model")
    model = type(make()).load(tmp_path / "model")
    assert model.feature_names_in_.tolist() == ["buyer", "thing"] and model.n_features_in_ == 2
    assert_array_equal(model.predict(frame[["thing", "buyer"]]), model.predict(X))
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(frame.set_axis(["p", "q"], axis=1))
    assert not hasattr(model.fit(X, y), "feature_names_in_")


def test_columns_are_found_by_common_headings(signed, rated):
    for model, X, headings in (
        (signed, PAIRS, ["To", "From"]),
        (rated, SEEN, ["movieId", "userId"]),
    ):
        swapped = pd.DataFrame(X[:, ::-1], columns=headings)
        assert_array_equal(model.predict(swapped), model.predict(X))


def test_mostly_unknown_ids_get_a_warning(signed, rated):
    with pytest.warns(UserWarning, match="900 of 900 target ids are unknown"):
        signed.predict(np.add(PAIRS, [0, 1000]))
    with pytest.warns(UserWarning, match="user ids are unknown.*'u1'"):
        rated.recommend(["u1", "u2"])
    with pytest.warns(UserWarning, match="Only 5 of the 60 ids in the links"):
        recommender().fit(SEEN, RATINGS, links=np.add(TRUST, [55, 55, 0]))


def test_any_collection_of_users(rated):
    expected = rated.recommend([1, 2], 2)
    collections = [{1, 2}, (1, 2), range(1, 3), iter([1, 2]), {1: 0, 2: 0}.keys()]
    for users in [*collections, np.array([1, 2]), torch.tensor([1, 2]), pd.Series([1, 2])]:
        assert rated.recommend(users, 2).equals(expected)
    assert rated.recommend(np.int64(1), 2)["item"].tolist() == expected["item"].tolist()[:2]
    with pytest.raises(ValueError, match="flat collection"):
        rated.recommend(SEEN[:2])


def test_links_as_friends_or_as_a_graph():
    for links in (TRUST[:, :2], NETWORK):
        signs = recommender().fit(SEEN, RATINGS, links=links).graph_[LINKS].edge_sign
        assert signs.tolist() == (SIGNS.tolist() if links is NETWORK else [1] * 300)


def test_scikit_learn_may_not_cut_the_links_to_a_fold():
    X, y, options = SEEN[:300], RATINGS[:300], {"cv": 2, "error_score": "raise"}
    with pytest.raises(ValueError, match=r"to_dict\(\)"):
        cross_validate(recommender(), X, y, params={"links": TRUST}, **options)
    params = {"links": pd.DataFrame(TRUST).to_dict()}
    folds = cross_validate(recommender(), X, y, params=params, return_estimator=True, **options)
    models = [*folds["estimator"], recommender().fit(X, y, links=TRUST)]
    assert [model.graph_[LINKS].num_edges for model in models] == [300] * 3


@pytest.mark.parametrize("name", [None, "essrec", "offsets"])
def test_a_rating_graph_is_predicted_from_its_own_ratings(name):
    train, _, test = RatingSplit(0, 0.1)(SOCIAL)
    model = recommender(name).fit(train)
    as_trained = model.predict(test)
    assert_allclose(as_trained, model.predict(test[RATES].edge_label_index.t()), atol=1e-3)
    test[RATES].rating = test[RATES].rating - 1
    assert (model.predict(test) - as_trained).mean() == pytest.approx(-1, abs=0.15)
    del test[LINKS]
    with pytest.raises(ValueError, match="which the graph lacks"):
        model.predict(test)


@pytest.mark.parametrize("name", ["sine", "sign2vec"])
def test_a_model_of_embeddings_alone_refuses_another_graph(name):
    with pytest.raises(ValueError, match="cannot predict from another 'graph'"):
        classifier(name).fit(NETWORK).predict(PAIRS, graph=NETWORK)


@pytest.mark.parametrize("name", ["pair-gnn-fast", "sinp"])
def test_another_graphs_node_features_are_used(name):
    data = NETWORK.clone().update({"x": torch.randn(60, 2)})
    model = classifier(name).fit(data)
    same, other = (
        model.predict_proba(PAIRS, graph=data.update({"x": x})) for x in (data.x, -data.x)
    )
    assert_allclose(same, model.predict_proba(PAIRS), atol=1e-4)
    assert not np.allclose(same, other, atol=1e-4)


def test_input_that_a_model_has_no_use_for_is_named():
    with pytest.warns(UserWarning, match="'sgcn' uses no weights"):
        classifier("sgcn").fit(PAIRS, SIGNS, weight=np.ones(900))
    for name, extra in (("essrec", {"authors": SEEN[:5, ::-1]}), ("offsets", {"links": TRUST})):
        with pytest.warns(UserWarning, match=f"'{name}' uses no {next(iter(extra))}"):
            recommender(name).fit(SEEN, RATINGS, **extra)
