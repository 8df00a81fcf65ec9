import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score

from torch_geometric_signed import SocialRecommender
from torch_geometric_signed.datasets import generate_social_ratings
from torch_geometric_signed.estimators import ranking
from torch_geometric_signed.estimators.recipes import RATING_MODELS
from torch_geometric_signed.graph import LINKS, RATES
from torch_geometric_signed.transforms import RatingSplit

DATA = generate_social_ratings(200, 80, 4000, 3000, inconsistent=0.3)
PAIRS, RATINGS = DATA[RATES].edge_index.t().numpy(), DATA[RATES].rating.numpy()
TRUST = np.column_stack([*DATA[LINKS].edge_index, DATA[LINKS].edge_sign])
FEW = [["a", "x"], ["a", "y"], ["b", "x"]]


def recommender(steps=6, **options):
    quick = {"steps": steps, "folds": 4, "parts": 1, "eval_every": 10}
    return SocialRecommender(**{"train_options": quick, "random_state": 0, **options})


@pytest.fixture(scope="module")
def fitted():
    return recommender(40).fit(PAIRS, RATINGS, links=TRUST)


@pytest.mark.parametrize(("name", "share"), [(None, 0.8), ("essrec", 1.0), ("offsets", 1.0)])
def test_beats_the_mean(name, share, device):
    train, _, test = RatingSplit(0, 0.2)(DATA)
    model = recommender(40, model=name, device=device).fit(train)
    assert model.evaluate(test)["rmse"] < share * model.baseline(test)["rmse"]


@pytest.mark.filterwarnings("ignore:.*(unknown to the model|uses no)")
@pytest.mark.parametrize("name", RATING_MODELS)
@pytest.mark.parametrize("links", [None, [], [["c", "a", 1]], [["c", "a", 1], ["a", "b", -1]]])
def test_tiny_data_and_unseen_ids_stay_within_the_range(name, links):
    if links is None and name in ("socialmf", "trustmf", "tdrec", "recssn"):
        with pytest.raises(ValueError, match="learns from links"):
            recommender(2, model=name).fit(FEW, [0.1, 0.7, 0.4])
        return
    model = recommender(2, model=name).fit(FEW, [0.1, 0.7, 0.4], links=links)
    out = model.predict([["b", "y"], ["c", "x"], ["new", "x"], ["a", "new"], ["new", "new"]])
    assert ((out >= 0.1) & (out <= 0.7)).all()


def test_an_unknown_user_and_item_get_about_the_mean(fitted):
    assert fitted.predict([[-1, -1]])[0] == pytest.approx(RATINGS.mean(), abs=0.3)


def test_links_predict_for_users_without_ratings():
    data = generate_social_ratings(400, 30, 5000, 6000, inconsistent=0.05)
    pairs, ratings = data[RATES].edge_index.t().numpy(), data[RATES].rating.numpy()
    links = np.column_stack([*data[LINKS].edge_index, data[LINKS].edge_sign])
    is_cold = pairs[:, 0] < 60
    # Some training users must be nearly cold too, or the model never meets the case.
    is_train = ~is_cold & ((pairs[:, 0] > 200) | (np.arange(5000) % 6 == 0))
    with_links, without = (
        recommender(60)
        .fit(pairs[is_train], ratings[is_train], links=given)
        .evaluate(pairs[is_cold], ratings[is_cold])["rmse"]
        for given in (links, None)
    )
    assert with_links < 0.9 * without


def test_essrec_changes_with_its_links():
    first, second = (
        recommender(100, model="essrec").fit(PAIRS, RATINGS, links=links).predict(PAIRS)
        for links in (TRUST, TRUST * [1, 1, -1])
    )
    assert np.abs(first - second).max() > 0.01


def test_trust_in_an_author_shifts_ratings():
    rng = np.random.default_rng(0)
    pairs, author = rng.integers((300, 2000), size=(2500, 2)), rng.integers(300, size=2000)
    links = pd.DataFrame({"a": pairs[:, 0], "b": author[pairs[:, 1]]})
    links["sign"] = np.where((links["a"] * 7 + links["b"] * 3) % 5 < 2, -1, 1)
    ratings, authors = 3 + links["sign"], np.column_stack([np.arange(2000), author])
    model = recommender(50).fit(pairs[:2000], ratings[:2000], links=links, authors=authors)
    assert model.evaluate(pairs[2000:], ratings[2000:])["rmse"] < 0.3


def test_reconstruction_finds_the_planted_inconsistent_links(fitted):
    table = fitted.reconstruction()
    assert_array_equal(table[["source", "target", "sign"]], TRUST)
    is_neutral, planted = table["relation"] == "neutral", DATA[LINKS].edge_inconsistent.numpy()
    assert is_neutral[planted].mean() > 0.8 and is_neutral[~planted].mean() < 0.2
    assert (table.query("relation == 'similar'")["similarity"] >= 0).all()
    assert (table.query("relation == 'dissimilar'")["sign"] == -1).all()


def test_recommendations_are_unrated_ordered_and_the_same_in_any_batch(fitted, monkeypatch):
    users = np.arange(40)[::-1]
    table = fitted.recommend(users, k=5)
    assert table["user"].tolist() == users.repeat(5).tolist()
    assert not set(zip(table["user"], table["item"], strict=True)) & set(map(tuple, PAIRS))
    assert (np.diff(table["score"].to_numpy().reshape(-1, 5)) <= 0).all()
    assert_allclose(table["rating"], fitted.predict(table[["user", "item"]]), atol=1e-5)
    monkeypatch.setattr(ranking, "_RANKED", 1)
    assert_array_equal(fitted.recommend(np.tile(users, 8), k=5)["item"], np.tile(table["item"], 8))
    assert fitted.recommend([], k=5).empty


def test_recommendations_without_ratings_and_with_few_items_left():
    pairs = [[user, item] for user in "abc" for item in ("loved", "hated")] + [["d", "niche"]]
    model = recommender().fit(pairs, [5, 1] * 3 + [5], links=[["fan", "d", 1]])
    assert model.recommend("fan", 1)["item"].tolist() == ["niche"]
    assert model.recommend("stranger")["item"].tolist() == ["loved", "niche", "hated"]
    assert model.recommend(["a"], 10**9)["item"].tolist() == ["niche"]
    with pytest.raises(ValueError, match="'k'"):
        model.recommend("a", 0)


def test_a_constant_rating_is_predicted_and_the_last_repeat_counts():
    assert recommender().fit(FEW, [4, 4, 4]).predict([["b", "y"], ["c", "z"]]).tolist() == [4, 4]
    repeated, plain = (
        recommender().fit([["a", "x"], *FEW], [1, 5, 2, 3]),
        recommender().fit(FEW, [5, 2, 3]),
    )
    assert_allclose(repeated.predict(FEW), plain.predict(FEW))


def test_the_rating_scale_does_not_matter():
    small, large = (recommender().fit(PAIRS, k * RATINGS).predict(PAIRS) / k for k in (1, 64))
    assert_allclose(small, large, atol=1e-4)


def test_cross_validation():
    scores = cross_val_score(recommender(20), PAIRS, RATINGS, cv=2, params={"links": TRUST})
    assert scores.min() > 0.1


@pytest.mark.parametrize(
    ("pairs", "ratings", "links", "message"),
    [
        (FEW, [1, np.nan, 2], None, "'ratings' must be finite.*row 1"),
        (FEW, [1, 2, 3], [[1, 2, 1]], "No id in the links"),
        (FEW, [1, 2, 3], [["a", "b", 1, 1]], "3 columns"),
        (FEW, [1, 2, 3], [["a", "b", 5], ["b", "a", 1]], "none is negative.*'threshold'"),
        (FEW, [1, 2, 3], [["a", "b", np.nan]], "'links' must be finite"),
        ([], [], None, "no ratings"),
    ],
)
def test_bad_input_is_named(pairs, ratings, links, message):
    with pytest.raises(ValueError, match=message):
        recommender().fit(pairs, ratings, links=links)
