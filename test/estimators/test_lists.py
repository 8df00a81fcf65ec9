"""Recommendation lists, on generated users who each have one of a few tastes."""

import gzip
import io
from copy import deepcopy
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import REAL_DATA, needs_real_data
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.metrics import ndcg_score

from torch_geometric_signed import SocialRecommender
from torch_geometric_signed.cli import main
from torch_geometric_signed.datasets import AmazonMusic, LastFM
from torch_geometric_signed.graph import LINKS, RATES
from torch_geometric_signed.io import read_ratings
from torch_geometric_signed.io.columns import rating_graph
from torch_geometric_signed.tasks import ListTask
from torch_geometric_signed.transforms import RatingSplit

pytestmark = pytest.mark.filterwarnings("ignore:.*ids are unknown")
USERS, ITEMS, TASTES = 240, 120, 4


def generated(dislikes, seed=0):
    """Users like the items of their taste; the disliked share comes from a few much-shown items."""
    rng = np.random.default_rng(seed)
    user, is_disliked = rng.integers(USERS, size=3600), rng.random(3600) < dislikes
    liked = TASTES * rng.integers(20, size=3600) + user % TASTES
    item = np.where(is_disliked, rng.integers(80, ITEMS, 3600), liked)
    rows = pd.DataFrame({"user": user, "item": item, "rating": np.where(is_disliked, 1, 5)})
    rows = rows.drop_duplicates(["user", "item"]).to_numpy()
    return rows[: -len(rows) // 5], rows[-len(rows) // 5 :]


TRAIN, TEST = generated(0.3)
FRIENDS = [[user, (user + TASTES * k) % USERS] for user in range(USERS) for k in (1, 2)]


def recommender(**options):
    return SocialRecommender(train_options={"steps": 20}, random_state=0, device="cpu", **options)


@cache
def fitted():
    return recommender().fit(TRAIN[:, :2], TRAIN[:, 2], links=FRIENDS)


@pytest.mark.parametrize("dislikes", [0, 0.5, 0.85])
def test_lists_beat_the_most_liked_items_at_any_share_of_dislikes(dislikes):
    train, test = generated(dislikes)
    model = recommender().fit(train[:, :2], train[:, 2])
    ours, popular = (f(test[:, :2], test[:, 2]) for f in (model.evaluate, model.baseline))
    assert ours["ndcg"] > 1.5 * popular["ndcg"] and ours["coverage"] > popular["coverage"]
    assert (model.recommend(range(USERS), 5)["item"] < 80).all()


def test_likes_and_dislikes_that_are_sorted_by_value_can_be_scored():
    rows = np.concatenate([TRAIN, TEST])
    rows = rows[np.argsort(-rows[:, 2], kind="stable")]
    train, _, test = RatingSplit(0, 0.2)(rating_graph(*rows[:, :2].T, rows[:, 2] == 5))
    assert recommender().fit(train).evaluate(test)["recall"] > 0.4


def test_evaluate_scores_the_lists_that_recommend_returns():
    likes = pd.DataFrame(TEST[TEST[:, 2] == 5]).groupby(0)[1].agg(list)
    lists = fitted().recommend(likes.index, 7).groupby("user")["item"].agg(list)
    truth, score = np.zeros((2, len(likes), ITEMS))
    for row, user in enumerate(likes.index):
        truth[row, likes[user]], score[row, lists[user]] = 1, np.arange(7, 0, -1)
    scores = fitted().evaluate(TEST[:, :2], TEST[:, 2], k=7)
    assert scores["ndcg"] == pytest.approx(ndcg_score(truth, score, k=7))
    assert scores["recall"] == pytest.approx(((truth * score > 0).sum(1) / truth.sum(1)).mean())


def test_an_item_that_is_predicted_at_the_bottom_comes_last():
    model = deepcopy(fitted())
    first, *others = model.recommend(3, 4)["item"]
    number, rating = int(model.items_.lookup([first])), model.graph_[RATES].rating
    model.ranker_.predict = lambda pairs: torch.where(pairs[1] == number, *rating.aminmax()).numpy()
    assert model.recommend(3, 3)["item"].tolist() == others
    assert model.recommend(3, candidates=[first, others[0]])["item"].tolist() == [others[0], first]


def test_candidates_and_exclusions():
    model, seen = fitted(), set(TRAIN[TRAIN[:, 0] == 3, 1])
    best = model.recommend([3, 7], 1)["item"].tolist()
    assert set(model.recommend(3, 99, candidates=range(30))["item"]) == set(range(30)) - seen
    assert len(model.recommend(3, 10**9)) == ITEMS - len(seen)
    assert not set(best) & set(model.recommend([3, 7], 50, exclude=[*best, "other"])["item"])
    for pairs in ([[3, best[0]], [9, best[1]]], pd.DataFrame({"item": best[:1], "user": 3})):
        table = model.recommend([3, 7], 1, exclude=pairs)
        assert (table["item"] == best).tolist() == [False, True]
    assert model.recommend(3, candidates=[], reasons=True).empty and model.recommend([]).empty
    with pytest.raises(ValueError, match="none of the 'candidates'"):
        model.recommend(3, candidates=["other"])


def test_an_update_serves_new_users_and_items_and_may_be_repeated(tmp_path):
    model = deepcopy(fitted())
    rows = [["new", 1], ["new", 5], ["new", 9], *([user, "fresh"] for user in range(1, 200, 4))]
    for _ in range(2):
        model.update(rows, [5] * len(rows)).update(links=[["shy", 2], ["shy", 6]])
    assert model.graph_[RATES].num_edges == len(TRAIN) + len(rows)
    lists = model.recommend(["new", "shy"], 5).groupby("user")["item"].agg(list)
    assert all(item == "fresh" or int(item) % TASTES == 1 for item in lists["new"])
    assert np.mean([item != "fresh" and int(item) % TASTES == 2 for item in lists["shy"]]) > 0.5
    model.save(tmp_path / "model")
    loaded = SocialRecommender.load(tmp_path / "model", device="cpu")
    assert loaded.recommend(["new", 3]).equals(model.recommend(["new", 3]))
    with pytest.raises(ValueError, match="with ratings"):
        model.update([["late", 1]])
    assert len(model.users_) == USERS + 2


def test_similar_items_embeddings_and_reasons():
    model, likes = fitted(), TRAIN[TRAIN[:, 2] == 5]
    dense = csr_array((np.ones(len(likes)), likes[:, :2].T)).toarray()
    shared = dense.T @ dense
    table = model.similar_items(1, 3)
    cosine = shared[1] / (np.sqrt(shared[1, 1] * shared.diagonal()) + 3)
    assert_allclose(table["score"], np.sort(cosine)[-2:-5:-1], rtol=1e-5)
    assert_allclose(table["score"], cosine[table["similar"]], rtol=1e-5)
    products = model.embeddings("user").loc[3] @ model.embeddings("item").T
    assert (products.nlargest(5).index % TASTES == 3).all()
    for _, row in model.recommend([3, "stranger"], 5, reasons=True).iterrows():
        if row["user"] == "stranger":
            assert row["reason"] == f"liked by {int(dense[:, row['item']].sum())} people"
        elif friends := int(dense[[7, 11], row["item"]].sum()):
            assert (
                row["reason"].startswith(f"liked by {friends} p") and "you trust" in row["reason"]
            )


def test_pairs_alone_words_and_counts():
    likes, test = TRAIN[TRAIN[:, 2] == 5, :2], TEST[TEST[:, 2] == 5, :2]
    model = SocialRecommender(random_state=0).fit(likes, None, links=FRIENDS)
    assert model.score(test) > 1.5 * model.baseline(test)["ndcg"]
    assert set(model.validation_scores_) == {"recall", "ndcg", "coverage"}
    with pytest.raises(ValueError, match="only recommend"):
        model.predict(test)
    plays = recommender(counts=True).fit(likes, np.arange(len(likes)) % 50 + 1, links=FRIENDS)
    assert_array_equal(plays.recommend([1, 2])["item"], model.recommend([1, 2])["item"])

    words = np.where(TRAIN[:, 2] == 5, "Like", "dislike")
    worded = recommender().fit(TRAIN[:, :2], words, links=FRIENDS)
    assert_array_equal(worded.recommend([1, 2])["item"], fitted().recommend([1, 2])["item"])
    table = pd.DataFrame({"user": TRAIN[:, 0], "item": TRAIN[:, 1], "rating": words})
    assert_array_equal(read_ratings(table)[RATES].rating, (TRAIN[:, 2] - 3) / 2)


@pytest.mark.parametrize(
    ("scale", "liking"),
    [((1, 4.5, 5), [0, 0, 0, 2 / 3, 1]), ((1, 2, 5), [0, 1, 1, 1, 1]), (None, [1] * 5)],
)
def test_which_ratings_are_likes(scale, liking):
    assert_allclose(ListTask(scale).liking(torch.arange(1.0, 6)), liking, rtol=1e-6)


def test_a_list_does_not_depend_on_the_other_users_of_a_call(monkeypatch):
    users, excluded = [5, "stranger", 9, 5, 200], [[9, item] for item in range(1, 80, 4)]
    alone = pd.concat([fitted().recommend(user, 6, exclude=excluded) for user in users])
    monkeypatch.setattr("torch_geometric_signed.features.lists.candidates._BLOCK", 250 * ITEMS)
    monkeypatch.setattr("torch_geometric_signed.estimators.ranking._RANKED", 3 * ITEMS + 3)
    together = fitted().recommend(users, 6, exclude=excluded)
    assert_array_equal(together["item"], alone["item"])
    assert_allclose(together[["score", "rating"]], alone[["score", "rating"]], rtol=1e-3)


def test_a_newcomer_gets_the_taste_of_a_foes_foes():
    foes = [[user, user + step, -1] for user in range(0, USERS - 12, 4) for step in (2, 6, 10)]
    model = recommender().fit(TRAIN[:, :2], TRAIN[:, 2], links=foes)
    model.update(links=[["new", foe, -1] for foe in (40, 80, 120)])
    assert (model.recommend("new", 5)["item"] % TASTES == 2).all()


def test_the_command_on_a_file_of_two_columns(tmp_path, monkeypatch, capsys):
    def run(command, status=0):
        capsys.readouterr()
        assert main(command.split()) == status
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("torch_geometric_signed.cli.commands._USERS_AT_ONCE", 100)
    for name, rows in (("train", TRAIN), ("test", TEST)):
        np.savetxt(f"{name}.csv", rows[rows[:, 2] == 5, :2], "%d", ",", newline=",\n")
    np.savetxt("friends.csv", FRIENDS, "%d", ",")
    out = run("fit ratings train.csv --links friends.csv --device cpu --out model")
    assert "most-liked" in out and "lists' NDCG" in out and "rmse" not in out
    assert "recall" in run("evaluate model test.csv")
    run("update model test.csv --links friends.csv"), run("recommend model", 1)
    table = pd.read_csv(io.StringIO(run("recommend model --all -k 2 --reasons")))
    assert len(table) == 2 * USERS and table["reason"].notna().all()
    assert not set(zip(table["user"], table["item"], strict=True)) & {
        (u, i) for u, i, r in TEST if r == 5
    }


@needs_real_data
def test_the_real_data_sets(tmp_path, monkeypatch):
    for file in [*(REAL_DATA / "feedback/amazon-music").iterdir(), *REAL_DATA.glob("social/last*")]:
        (tmp_path / file.stem).write_bytes(gzip.decompress(file.read_bytes()))
    monkeypatch.setenv("PYG_SIGNED_MIRROR", str(tmp_path))
    train, _, test = AmazonMusic(tmp_path).splits()
    assert train[RATES].num_edges == 34915 and len(test[RATES].edge_label) > 9000
    data = LastFM(tmp_path)[0]
    assert (data[RATES].num_edges, data[LINKS].num_edges, data.implicit) == (92834, 25434, True)
