import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from torch_geometric_signed import LinkSignClassifier, SocialRecommender
from torch_geometric_signed.datasets import generate_signed_network, generate_social_ratings
from torch_geometric_signed.estimators import Recipe
from torch_geometric_signed.estimators.base import GraphEstimator
from torch_geometric_signed.estimators.recipes import RATING_MODELS, SIGN_MODELS
from torch_geometric_signed.graph import LINKS, RATES
from torch_geometric_signed.io import ModelFileError, model_file
from torch_geometric_signed.nn.models import SiNP

pytestmark = pytest.mark.filterwarnings("ignore:The model .* uses no")

QUICK = {"train_options": {"steps": 2, "folds": 2}, "device": "cpu"}
STORED = sorted(Path(__file__).parent.glob("format_*/*.model"))


def classifier(model=None, **options):
    data = generate_signed_network(30, 200)
    pairs = pd.DataFrame(data.edge_index.t().numpy()).map("Zoë {:03}".format)
    features = pd.DataFrame({"age": np.arange(30.0)}, index=[f"Zoë {k:03}" for k in range(30)])
    extras = {"weight": np.arange(200), "time": np.arange(200), "features": features}
    if model in ("sdgnn", "sine", "sign2vec"):  # These learn a vector for each node instead.
        del extras["features"]
    fitted = LinkSignClassifier(model, **QUICK | options).fit(pairs, data.edge_sign > 0, **extras)
    return fitted, pairs


def recommender(model=None, **options):
    data = generate_social_ratings(20, 15, 150, 60)
    pairs, links = data[RATES].edge_index.t() + 2**60, data[LINKS]
    extras = {
        "links": np.column_stack([*links.edge_index + 2**60, links.edge_sign]),
        "authors": pairs[:9].flip(1),
    }
    return SocialRecommender(model, **QUICK | options).fit(
        pairs, data[RATES].rating, **extras
    ), pairs


@pytest.mark.parametrize("name", SIGN_MODELS)
def test_a_classifier_comes_back_identical(name, tmp_path):
    model, pairs = classifier(name)
    model.save(tmp_path / "model")
    loaded = LinkSignClassifier.load(tmp_path / "model", device="cpu")
    assert_array_equal(loaded.predict_proba(pairs), model.predict_proba(pairs))
    assert_array_equal(loaded.predict(pairs), model.predict(pairs), strict=True)
    assert loaded.get_params() == model.get_params() and loaded.history_ == model.history_


@pytest.mark.parametrize("name", RATING_MODELS)
def test_a_recommender_comes_back_identical(name, tmp_path):
    model, pairs = recommender(name)
    model.save(tmp_path / "model")
    loaded = SocialRecommender.load(tmp_path / "model", device="cpu")
    assert_array_equal(loaded.predict(pairs), model.predict(pairs))
    assert loaded.recommend(pairs[:3, 0]).equals(model.recommend(pairs[:3, 0]))


def test_a_model_from_any_device_loads_on_the_cpu(device, tmp_path):
    model, pairs = classifier(device=device)
    model.save(tmp_path / "model")
    loaded = LinkSignClassifier.load(tmp_path / "model", device="cpu")
    assert_allclose(loaded.predict_proba(pairs), model.predict_proba(pairs), atol=1e-3)


def test_a_users_own_model_needs_its_recipe(tmp_path):
    model, pairs = classifier(Recipe(SiNP))
    model.save(tmp_path / "model")
    with pytest.raises(ModelFileError, match="Recipe"):
        LinkSignClassifier.load(tmp_path / "model")
    loaded = LinkSignClassifier.load(tmp_path / "model", model=Recipe(SiNP), device="cpu")
    assert_array_equal(loaded.predict_proba(pairs), model.predict_proba(pairs))


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_stored_files_keep_their_predictions(path):
    """The files hold models of generated data, and what they predicted when they were saved."""
    model = GraphEstimator.load(path)
    saved = json.loads(path.with_name("predictions.json").read_text())[path.stem]
    predict = getattr(model, "predict_proba", model.predict)
    assert_allclose(predict(saved["pairs"]), saved["outputs"], atol=1e-3)


def test_older_models_take_updates_explain_and_recommend():
    folder = Path(__file__).with_name("format_2")
    model = LinkSignClassifier.load(folder / "pair-gnn-timed.model")
    pair = [["new", 1]]
    model.update(pair, [-1], weight=[3], time=[500])
    assert not model.held_out(pair).any() and model.forecaster_ is None
    assert_allclose(
        expit(model.explain(pair)["logit"].sum()), model.predict_proba(pair)[0, 1], 1e-4
    )
    model = SocialRecommender.load(folder / "residual-gnn.model")
    table = model.recommend(model.users_.ids, 2)
    assert model.held_out(table[["user", "item"]]).all() and len(table) == 30


def test_other_files_are_refused_and_run_no_code(tmp_path, monkeypatch):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    path, (model, _) = tmp_path / "model.npz", classifier()
    model.save(path)
    with pytest.raises(ModelFileError, match="model of signs, not of ratings"):
        SocialRecommender.load(path)
    whole = path.read_bytes()
    np.savez(path, torch_geometric_signed=np.array([Trap()], dtype=object))
    flipped = whole[:400] + bytes(byte ^ 1 for byte in whole[400:420]) + whole[420:]
    for content in (b"", b"a,b,1\n", whole[:-50], flipped, pickle.dumps(Trap()), path.read_bytes()):
        path.write_bytes(content)
        with pytest.raises(ModelFileError, match="not a saved model"):
            LinkSignClassifier.load(path)
    assert not (tmp_path / "ran").exists()
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 99)
        model.save(path)
    with pytest.raises(ModelFileError, match=r"format 99.*upgrade"):
        LinkSignClassifier.load(path)


def test_an_interrupted_save_leaves_the_old_file(tmp_path, monkeypatch):
    def interrupted(file, **arrays):
        file.write(b"half")
        raise KeyboardInterrupt

    (tmp_path / "model").write_text("old")
    monkeypatch.setattr(np, "savez", interrupted)
    with pytest.raises(KeyboardInterrupt):
        classifier()[0].save(tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
