"""Timed models, updates, backtests, explanations and node scores, on generated streams."""

import io
from copy import deepcopy
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit
from sklearn.metrics import log_loss, roc_auc_score

from torch_geometric_signed import LinkSignClassifier
from torch_geometric_signed.cli import main
from torch_geometric_signed.io import read_edges

START, HOUR, CUT = 1_600_000_000, 3600, 3000
rng = np.random.default_rng(0)
PAIRS = rng.permutation(np.argwhere(~np.eye(120, dtype=bool)))[:4000]
TIMES = START + HOUR * (np.arange(4000) // 2)
# A third of the accounts turn bad, each at a time of its own.
TURNS = np.where(np.arange(120) % 3 == 0, rng.choice(TIMES, 120), np.inf)
SIGNS = np.where((TURNS[PAIRS[:, 1]] < TIMES) ^ (rng.random(4000) < 0.03), -1, 1)
TABLE = pd.DataFrame({"source": PAIRS[:, 0], "target": PAIRS[:, 1], "sign": SIGNS, "time": TIMES})
PAST, LATER = slice(CUT), slice(CUT, None)


def classifier(model="pair-gnn-fast", **options):
    return LinkSignClassifier(model, random_state=0, device="cpu", **options)


@cache
def _fitted():
    model = classifier(None, train_options={"steps": 150}, model_options={"num_trees": 20})
    return model.fit(PAIRS[PAST], SIGNS[PAST], time=TIMES[PAST])


def fitted():
    return deepcopy(_fitted())


def update(model, rows, signs=SIGNS):
    return model.update(PAIRS[rows], signs[rows], time=TIMES[rows])


def ask(model, rows=LATER):
    return model.predict_proba(PAIRS[rows], time=TIMES[rows])[:, 1]


def test_a_backtest_is_predicting_and_updating_day_by_day():
    model, day = fitted(), TIMES // (24 * HOUR)
    before = ask(model)
    table = model.backtest(PAIRS[LATER], SIGNS[LATER], time=TIMES[LATER], every="1D")
    assert_array_equal(ask(model), before)
    forecasts = []
    for today in np.unique(day[LATER]):
        rows = CUT + np.flatnonzero(day[LATER] == today)
        forecasts.append(ask(model, rows))
        update(model, rows)
    assert_allclose(table["expected"], [1 - p.mean() for p in forecasts], atol=1e-6)
    total, forecasts = table.attrs["overall"], np.concatenate(forecasts)
    assert total["auc"] == pytest.approx(roc_auc_score(SIGNS[LATER], forecasts), abs=1e-4)
    assert total["log_loss"] == pytest.approx(log_loss(SIGNS[LATER], forecasts), abs=1e-5)
    assert total["auc"] > 0.9 and total["log_loss"] < log_loss(SIGNS[LATER], before)
    assert abs(total["expected"] - total["negative"]) < 0.03
    assert table.index[0] == pd.Timestamp(TIMES[CUT], unit="s").floor("D")
    with pytest.raises(ValueError, match="no link to score"):
        model.backtest(PAIRS[LATER], SIGNS[LATER], time=TIMES[LATER])


def test_probabilities_follow_a_drift_that_training_never_saw():
    rng = np.random.default_rng(2)
    pairs, time = np.arange(16000).reshape(-1, 2), np.arange(8000)
    signs = np.where(rng.random(8000) < np.where(time < CUT, 0.1, 0.25), -1, 1)
    model = classifier().fit(pairs[PAST], signs[PAST], time=time[PAST])
    table = model.backtest(pairs[LATER], signs[LATER], time=time[LATER], every=None)
    assert table["expected"].iloc[-2000:].mean() == pytest.approx(0.25, abs=0.03)


def test_an_earlier_time_is_filled_in_as_without_times():
    train, test = np.arange(4000) % 5 > 0, np.arange(4000) % 5 == 0
    timed = classifier().fit(PAIRS[train], SIGNS[train], time=TIMES[train])
    plain = classifier().fit(PAIRS[train], SIGNS[train])
    assert_allclose(ask(timed, test), plain.predict_proba(PAIRS[test])[:, 1], atol=1e-6)


@settings(max_examples=10)
@given(st.lists(st.integers(CUT, CUT + 200), max_size=4), st.randoms(use_true_random=False))
def test_updates_in_any_grouping_and_across_saving_agree(tmp_path_factory, cuts, random):
    rows, path = np.arange(CUT, CUT + 200), tmp_path_factory.mktemp("live") / "model"
    whole, model = update(fitted(), rows), fitted()
    for group in np.split(rows, np.sort(cuts).astype(int) - CUT):
        update(model, group)
        if random.random() < 0.5:
            model.save(path)
            model = LinkSignClassifier.load(path, device="cpu")
    asked = np.r_[:20, CUT + 200 : CUT + 300]
    assert_array_equal(ask(model, asked), ask(whole, asked))


@settings(max_examples=10)
@given(st.integers(CUT + 2, 3999))
def test_changing_a_later_link_changes_no_earlier_forecast(row):
    signs = SIGNS * np.where(np.arange(4000) < row, 1, -1)
    first, second = (
        _fitted().backtest(PAIRS[LATER], own[LATER], time=TIMES[LATER], every=None)["expected"]
        for own in (SIGNS, signs)
    )
    known = (row - CUT) // 2 + 1
    assert_array_equal(first[:known], second[:known])


def test_links_of_one_moment_do_not_see_each_other_but_now_sees_all():
    model, pair = fitted(), PAIRS[[CUT]]
    before = ask(model, [CUT])
    model.update(pair, [-1], time=TIMES[CUT])
    assert_array_equal(ask(model, [CUT]), before)
    assert model.predict_proba(pair)[0, 1] < before[0] / 2


def test_times_may_be_numbers_dates_or_text():
    model, dates = _fitted(), pd.to_datetime(TIMES[LATER], unit="s")
    for time in (dates, dates.strftime("%Y-%m-%dT%H:%M:%SZ"), list(dates.astype(str))):
        assert_array_equal(model.predict_proba(PAIRS[LATER], time=time)[:, 1], ask(model))
    assert np.isfinite(model.predict_proba(PAIRS[:3], time="2100-01-01")).all()
    for time, cause in (("soon", "not a date"), (1000 * START, "same unit"), ([1, 2], "each of")):
        with pytest.raises(ValueError, match=cause):
            model.predict_proba(PAIRS[:3], time=time)


def test_a_graph_of_new_rows_adds_to_the_history():
    model, rows, asked = fitted(), slice(CUT, 3500), slice(3500, None)
    actual = model.predict_proba(PAIRS[asked], time=TIMES[asked], graph=read_edges(TABLE[rows]))
    whole = model.predict_proba(PAIRS[asked], time=TIMES[asked], graph=read_edges(TABLE[:3500]))
    assert_allclose(actual[:, 1], ask(update(model, rows), asked), atol=1e-6)
    assert_allclose(whole, actual, atol=1e-6)


def test_a_refused_update_changes_nothing():
    model = fitted()
    for options, cause in (
        ({}, "with 'time'"),
        ({"time": [np.nan]}, "finite"),
        ({"time": [START], "weight": [2]}, "without 'weight'"),
    ):
        with pytest.raises(ValueError, match=cause):
            model.update([["new", 1]], [1], **options)
    assert len(model.ids_) == 120 and len(model.forecaster_.history) == CUT
    assert_array_equal(ask(model), ask(_fitted()))


@pytest.mark.parametrize("undirected", [False, True])
def test_an_untimed_update_is_the_grown_graph(undirected):
    features = pd.DataFrame({"age": np.arange(120.0)})
    model = classifier(undirected=undirected).fit(PAIRS[PAST], SIGNS[PAST], features=features)
    model.update(PAIRS[LATER], SIGNS[LATER]).update([["new", 3]], [-1])
    once = model.predict_proba(PAIRS)
    assert_array_equal(model.update([["new", 3]], [-1]).predict_proba(PAIRS), once)
    links = {frozenset(p) if undirected else tuple(p) for p in PAIRS.tolist()}
    assert model.graph_.num_edges == (len(links) + 1) * (1 + undirected)
    assert model.held_out([["new", 3], [3, "new"]]).tolist() == [False, not undirected]
    assert model.graph_.x.shape == (123, 1) and len(model.embeddings()) == 121
    with pytest.raises(ValueError, match="'time' needs"):
        model.predict_proba(PAIRS[:1], time=[5])


def test_an_undirected_stream_has_one_forecast_for_both_orders():
    model = classifier(undirected=True).fit(PAIRS[PAST], SIGNS[PAST], time=TIMES[PAST])
    assert_array_equal(model.predict_proba(PAIRS[:9]), model.predict_proba(PAIRS[:9, ::-1]))
    table = model.backtest(PAIRS[LATER], SIGNS[LATER], time=TIMES[LATER])
    assert table["links"].sum() == 1000
    parts = model.explain(PAIRS[:9]).groupby("pair")["logit"].sum()
    assert_allclose(parts, logit(model.predict_proba(PAIRS[:9])[:, 1]), atol=1e-4)


def test_models_that_cannot_take_links_in_say_so():
    quick = {"train_options": {"steps": 1}}
    with pytest.raises(ValueError, match="new fit"):
        classifier("sine", **quick).fit(PAIRS[:99], SIGNS[:99]).update(PAIRS[:1], [1])
    with pytest.raises(ValueError, match="no new ids"):
        classifier("sdgnn", **quick).fit(PAIRS[:99], SIGNS[:99]).update([["a", "b"]], [1])


def test_risk_goes_by_what_an_account_has_become():
    scores, now = _fitted().node_scores().sort_index(), TIMES[CUT - 1]
    is_clear = np.abs(TURNS - now) > 200 * HOUR
    assert roc_auc_score((now > TURNS)[is_clear], scores["risk"][is_clear]) > 0.98
    received = np.bincount(PAIRS[PAST, 1], SIGNS[PAST] < 0)
    assert_array_equal(scores["negative_received"], received)


def test_untimed_scores_find_the_harsh_and_the_risky():
    signs = np.where((PAIRS[:, 0] < 5) | (PAIRS[:, 1] > 114), -1, 1)
    scores = classifier().fit(PAIRS, signs).node_scores()
    assert set(scores["harshness"].nlargest(5).index) == set(range(5))
    assert set(scores["risk"].nlargest(5).index) == set(range(115, 120))


def planted(cause):
    """Return pairs and signs with one cause; for their own past, each link has a reverse one."""
    rng = np.random.default_rng(1)
    pairs, trait = PAIRS, rng.choice([1, -1], 120)
    if cause == "own past":
        pairs, signs = rng.integers(500, size=(6, 330, 2)), rng.choice([1, -1], (6, 330))
        return np.hstack([pairs, pairs[..., ::-1]]).reshape(-1, 2), np.tile(signs, 2).ravel()
    if cause == "common neighbours":  # Balanced triangles, each with signs of its own.
        corners, sides = rng.integers(500, size=(4, 3, 330)), rng.choice([1, -1], (4, 3, 330))
        sides[:, 2] = sides[:, 0] * sides[:, 1]
        return np.stack([corners, np.roll(corners, 1, axis=1)], 3).reshape(-1, 2), sides.ravel()
    if cause == "camps":  # Too sparse for triangles.
        pairs, trait = rng.integers(800, size=(4000, 2)), rng.choice([1, -1], 800)
    ends = {"source": [0], "target": [1]}.get(cause, [0, 1])
    return pairs, trait[pairs[:, ends]].prod(axis=1)


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("cause", ["target", "source", "own past", "common neighbours", "camps"])
def test_explain_names_the_planted_cause(cause, timed):
    pairs, signs = planted(cause)
    is_asked = (np.arange(len(pairs)) % 6 == 5) & (np.arange(len(pairs)) > 3630)
    options = {"undirected": False, "train_options": {"steps": 100}}
    time = np.flatnonzero(~is_asked) if timed else None
    model = classifier(**options).fit(pairs[~is_asked], signs[~is_asked], time=time)
    table = model.explain(pairs[is_asked])
    total = table.groupby("pair")["logit"].sum()
    assert_allclose(expit(total), model.predict_proba(pairs[is_asked])[:, 1], atol=1e-5)
    credit = (table["logit"] * signs[is_asked][table.index]).groupby(table["part"].array).mean()
    assert credit.idxmax() == cause


def test_explain_states_the_facts_and_takes_unknown_ids():
    pairs = [["a", "b"], ["b", "a"], ["a", "c"], ["c", "b"], ["d", "b"]]
    model = classifier().fit(pairs, [-1, 1, 1, -1, -1], weight=[10, 2, 1, 1, 1], time=range(5))
    table = model.explain([["a", "b"], ["a", "new"]])
    facts = table.loc[0].set_index("part")["facts"]
    assert facts["target"] == "The target has received 0 positive and 3 negative links."
    assert "already given the target -10" in facts["own past"] and "+2" in facts["own past"]
    assert "0 suggest positive and 1 negative" in facts["common neighbours"]
    assert "The target has received no links." in table.loc[1, "facts"].tolist()


def test_the_daily_job_from_the_command_line(tmp_path, monkeypatch, capsys):
    def run(command, status=0):
        capsys.readouterr()
        assert main(command.split()) == status
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    # Stars from 1 to 5: later files are read with the threshold of the fit.
    stars = TABLE.assign(sign=3 + 2 * SIGNS, time=pd.to_datetime(TIMES, unit="s"))
    stars[PAST].to_csv("past.csv", index=False), stars[LATER].to_csv("new.csv", index=False)
    stars.drop(columns="sign")[2900:3100].to_csv("pairs.csv", index=False)
    run("fit signs past.csv --threshold 3 --model pair-gnn-fast --device cpu --out model")
    model = LinkSignClassifier.load("model", device="cpu")
    predicted = pd.read_csv(io.StringIO(run("predict model pairs.csv")))["p_positive"]
    assert_allclose(predicted, ask(model, slice(2900, 3100)), rtol=1e-3)
    table = pd.read_csv(io.StringIO(run("backtest model new.csv --every 7D --plot .")))
    assert (table["links"] * table["negative"]).sum() == pytest.approx(
        (SIGNS[LATER] < 0).sum(), 1e-4
    )
    assert Path("backtest.png").exists()

    run("update model new.csv")
    once = Path("model").read_bytes()
    Path("broken.csv").write_text("source,target,sign,time\n1,2,5,soon\n")
    run("update model new.csv"), run("update model broken.csv", 1)
    assert Path("model").read_bytes() == once
    ranked = pd.read_csv(io.StringIO(run("rank model -k 10")))
    assert len(ranked) == 10 and np.isfinite(TURNS[ranked["node"]]).all()
    assert "own past" in run("explain model 1 nobody")
    assert "suggests" in run("explain model 1 2 --neighbors")
