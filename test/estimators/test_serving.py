import pytest
import torch
from torch.testing import assert_close

from torch_geometric_signed import LinkSignClassifier
from torch_geometric_signed.datasets import generate_signed_network, generate_social_ratings
from torch_geometric_signed.estimators.recipes import RATING_MODELS, SIGN_MODELS
from torch_geometric_signed.nn import SignedMessagePassing, models
from torch_geometric_signed.ops import SparseMatrix
from torch_geometric_signed.train import Predictor, predictor

SIGNS, RATINGS = generate_signed_network(40, 300), generate_social_ratings(40, 40, 300, 200)
CASES = {
    "pair-gnn": (lambda: models.SignedPairGNN(num_layers=2), SIGNS),
    **{name: (SIGN_MODELS[name].build, SIGNS) for name in ("sinp", "sgcn", "snea")},
    **{name: (RATING_MODELS[name].build, RATINGS) for name in ("residual-gnn", "offsets")},
    "essrec": (lambda: models.ESSRec(40, 40), RATINGS),
    "graphrec": (lambda: RATING_MODELS["graphrec"].build(40, 40), RATINGS),
}


@pytest.mark.parametrize("name", CASES)
def test_a_frozen_model_predicts_the_same_without_touching_the_graph(name, monkeypatch):
    (build, data), pairs = CASES[name], torch.randint(40, (2, 50))
    model = build()
    if hasattr(model, "regression"):
        model.regression.normal_()
    expected, frozen = Predictor(model, data)(pairs), Predictor(model, data, frozen=True)
    frozen(pairs[:, :1])
    monkeypatch.setattr(predictor, "_FROZEN_BLOCK", 16)
    monkeypatch.delattr(SparseMatrix, "matmul")
    monkeypatch.delattr(SignedMessagePassing, "orient")
    assert_close(frozen(pairs), expected)
    assert expected.std() > 0

    monkeypatch.undo()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.mul_(0.5)
    assert_close(frozen(pairs), Predictor(model, data)(pairs))


def test_a_part_that_was_left_in_training_mode_drops_nothing():
    data = generate_signed_network(40, 300)
    model = LinkSignClassifier(train_options={"steps": 5}, random_state=0).fit(data)
    pairs = data.edge_index.t()[:20]
    before = model.predict_proba(pairs)
    model.model_.head.train()
    assert (model.predict_proba(pairs) == before).all()
