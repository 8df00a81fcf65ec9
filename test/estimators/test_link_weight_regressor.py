import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score

from torch_geometric_signed import LinkSignClassifier, LinkWeightRegressor
from torch_geometric_signed.cli import main
from torch_geometric_signed.io import ModelFileError, read_edges
from torch_geometric_signed.transforms import RandomSplit

rng = np.random.default_rng(0)
CAMP, STANDING = rng.choice([1, -1], 80), rng.normal(0, 2, 80)
PAIRS = rng.permutation(np.argwhere(~np.eye(80, dtype=bool)))[:3000]
NOISE = 0.5
WEIGHTS = 3 * CAMP[PAIRS].prod(axis=1) + STANDING[PAIRS[:, 1]] + rng.normal(0, NOISE, 3000)
TABLE = pd.DataFrame({"source": PAIRS[:, 0], "target": PAIRS[:, 1], "weight": WEIGHTS.round()})


def regressor(model="pair-gnn-fast", **options):
    return LinkWeightRegressor(model, **{"random_state": 0, "device": "cpu"} | options)


@pytest.mark.parametrize("batch_size", [None, 40])
def test_it_comes_near_the_noise_of_generated_weights(batch_size, device):
    model = regressor(None, train_options={"steps": 150}, batch_size=batch_size, device=device)
    scores = model.fit(PAIRS[:2500], WEIGHTS[:2500]).evaluate(PAIRS[2500:], WEIGHTS[2500:])
    assert scores["rmse"] < 1.5 * NOISE and scores["sign_accuracy"] > 0.9
    assert model.validation_scores_["rmse"] == pytest.approx(scores["rmse"], rel=0.25)
    expected = np.sqrt(np.mean((WEIGHTS[2500:] - WEIGHTS[:2500].mean()) ** 2))
    assert model.baseline(PAIRS[2500:], WEIGHTS[2500:])["rmse"] == pytest.approx(expected, 1e-4)


def test_the_unit_does_not_matter_and_the_range_holds():
    small, large = (regressor().fit(PAIRS, unit * WEIGHTS).predict(PAIRS) for unit in (1, 2**20))
    assert_allclose(large / 2**20, small, atol=1e-4)
    assert WEIGHTS.min() - 1e-5 <= small.min() and small.max() <= WEIGHTS.max() + 1e-5


@pytest.mark.parametrize("value", [0, 3, -2])
def test_one_weight_throughout_is_predicted(value):
    model = regressor(train_options={"steps": 2}).fit(PAIRS[:200], np.full(200, value))
    assert_array_equal(model.predict(PAIRS[200:210]), value)


def test_graphs_saving_and_scikit_learn(tmp_path):
    train, _, test = RandomSplit(0, 0.2)(read_edges(TABLE))
    model = regressor().fit(train)
    assert (
        model.score(test) > 0.9 and cross_val_score(regressor(), PAIRS, WEIGHTS, cv=2).min() > 0.8
    )
    model.save(tmp_path / "model")
    loaded = LinkWeightRegressor.load(tmp_path / "model", device="cpu")
    assert_array_equal(loaded.predict(PAIRS), model.predict(PAIRS))
    with pytest.raises(ModelFileError, match="of weights, not of signs"):
        LinkSignClassifier.load(tmp_path / "model")
    train.edge_weight = None
    with pytest.raises(ValueError, match="no weights"):
        regressor().fit(train)


def test_an_update_tells_it_about_a_new_node():
    is_new = PAIRS[:, 1] == STANDING.argmin()
    model = regressor().fit(PAIRS[~is_new], WEIGHTS[~is_new])
    pairs, weights = PAIRS[is_new], WEIGHTS[is_new]
    before = model.evaluate(pairs[20:], weights[20:])["rmse"]
    after = model.update(pairs[:20], weights[:20]).evaluate(pairs[20:], weights[20:])["rmse"]
    assert after < before / 2


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TABLE[:2500].to_csv("train.csv", index=False)
    test = TABLE[2500:].query("weight >= 0")
    test.to_csv("test.csv", index=False)
    fit = "fit weights train.csv --model pair-gnn-fast --device cpu --out model"
    assert main(fit.split()) == 0 and "mean weight" in capsys.readouterr().out
    assert main(["predict", "model", "test.csv"]) == 0
    error = pd.read_csv(io.StringIO(capsys.readouterr().out))["weight"] - test["weight"].to_numpy()
    assert main(["evaluate", "model", "test.csv"]) == 0
    assert f"off by {error.abs().mean():.3g} on average" in capsys.readouterr().out
    assert main(["update", "model", "test.csv"]) == 0 and main(["rank", "model"]) == 1
