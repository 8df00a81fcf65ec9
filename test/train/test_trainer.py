import inspect
import math
from functools import partial

import numpy as np
import pytest
import torch
from sklearn.metrics import f1_score
from torch.testing import assert_close

from torch_geometric_signed.datasets import generate_signed_network, generate_social_ratings
from torch_geometric_signed.estimators.recipes import RATING_MODELS, SIGN_MODELS
from torch_geometric_signed.graph import EDGE, RATES, WRITES, labelled_edges, labelled_store
from torch_geometric_signed.loader import BatchBuilder, Folds
from torch_geometric_signed.nn.models import (
    ESSRec,
    LinkSignModel,
    SignedPairGNN,
    SiNP,
    SocialResidualGNN,
)
from torch_geometric_signed.tasks.calibration import calibrate
from torch_geometric_signed.train import (
    Episode,
    Predictor,
    Trainer,
    TrainSettings,
    fit,
    rating_metrics,
    sign_metrics,
    steps,
)
from torch_geometric_signed.transforms import ToUndirectedSigned


def network(timed=False):
    data = generate_signed_network(40, 300)
    data.edge_weight = torch.rand(300)
    data.edge_time = torch.randint(100, (300,)) if timed else None
    return data


def ratings():
    data = generate_social_ratings(30, 20, 300, 100)
    data[WRITES].edge_index = torch.stack([torch.arange(20) % 7, torch.arange(20)])
    return data


def as_set(edge_index):
    return set(map(tuple, edge_index.t().tolist()))


class Constant(LinkSignModel):
    def __init__(self):
        super().__init__()
        self.logit = torch.nn.Parameter(torch.zeros(()))

    def summarise(self, data):
        return {"visible": as_set(data.edge_index)}

    def forward(self, pairs, visible):
        return self.logit.expand(pairs.size(1))


def named_model(name):
    build = (SIGN_MODELS | RATING_MODELS)[name].build
    sizes = {"num_nodes": 40, "num_users": 30, "num_items": 20}
    return build(**{k: n for k, n in sizes.items() if k in inspect.signature(build).parameters})


EVERY_MODEL = [
    pytest.param(make_data, partial(named_model, name), id=name)
    for make_data, names in ((network, SIGN_MODELS), (ratings, RATING_MODELS))
    for name in names
]


@pytest.mark.parametrize(
    ("make_data", "make_model"),
    [
        (network, lambda: SignedPairGNN(weights=True, encode_polarity=True, num_layers=2)),
        (network, lambda: SignedPairGNN(weights=True, predict_weights=True)),
        (lambda: network(timed=True), lambda: SignedPairGNN(weights=True, times=True)),
        (ratings, lambda: SocialResidualGNN(authors=True)),
        *EVERY_MODEL,
    ],
)
def test_a_hidden_label_reaches_no_input_and_a_visible_one_does(make_data, make_model):
    """The loss is taken against the true labels, so that it covers the baselines' objectives."""
    data, model = make_data(), make_model()
    for parameter in model.state_dict().values():  # Some weights start at zero.
        parameter.add_((torch.rand(parameter.shape) / 10).to(parameter.dtype))
    _, pairs, target = Folds(data, 5)[3]
    is_hidden = torch.tensor(
        [tuple(pair) in as_set(pairs) for pair in labelled_edges(data)[0].t().tolist()]
    )

    def output(flipped):
        changed = data.clone()
        labelled_edges(changed)[1][flipped] *= -1
        if "edge_weight" in labelled_store(changed):
            changed.edge_weight[flipped] += 5
        predictor = Predictor(model, Folds(changed, 5)[3].graph)
        torch.manual_seed(0)
        return torch.cat([predictor(pairs), model.loss(*predictor.inputs(pairs), target).view(1)])

    unchanged = output(torch.zeros_like(is_hidden))
    assert torch.equal(output(is_hidden), unchanged)
    is_blind = isinstance(model, ESSRec) and model.offsets is None  # As printed, it reads no value.
    assert torch.allclose(output(~is_hidden), unchanged) == is_blind


@pytest.mark.parametrize(("make_data", "make_model"), EVERY_MODEL)
def test_a_model_fits_nothing_as_a_side_effect_and_can_be_reset(make_data, make_model):
    model, (graph, pairs, target) = make_model(), Folds(make_data())[0]
    before = {name: value.clone() for name, value in model.state_dict().items()}
    inputs = model.prepare(model.summarise(graph), pairs)
    model.train()(**inputs), model.loss(inputs, target)
    assert_close(model.state_dict(), before, atol=0, rtol=0)
    for value in model.state_dict().values():
        value.fill_(torch.nan if value.is_floating_point() else -1)
    model.reset_parameters()
    assert all((value.isfinite() & (value != -1)).all() for value in model.state_dict().values())


@pytest.mark.parametrize("kept", [0, 10**6])
@pytest.mark.parametrize("options", [{}, {"reuse": 2, "parts": 2}, {"reuse": 2, "max_targets": 50}])
def test_a_round_predicts_every_edge_once_without_it_or_its_mirror(kept, options, monkeypatch):
    monkeypatch.setattr(steps, "_KEPT_TARGETS", kept)
    data, settings = ToUndirectedSigned()(network()), TrainSettings(folds=4, **options)
    builder_for = partial(BatchBuilder, Constant(), edge_type=EDGE)
    source, fresh = (steps.TrainingSteps(Folds(data, 4), builder_for, settings) for _ in "ab")
    seen = []
    for step in range(4 * source.parts):
        batch = source[step].batch
        inputs, pairs, target = batch.inputs, batch.pairs, batch.edge_label
        assert not (as_set(pairs) | as_set(pairs.flip(0))) & inputs["visible"]
        seen += zip(*pairs.tolist(), target.tolist(), strict=True)
    assert sorted(seen) == sorted(
        zip(*data.edge_index.tolist(), data.edge_sign.tolist(), strict=True)
    )
    assert_close(source[50].batch.pairs, fresh[50].batch.pairs)


def test_with_times_the_past_predicts_the_future():
    data = network(timed=True)
    time = dict(zip(map(tuple, data.edge_index.t().tolist()), data.edge_time.tolist(), strict=True))
    for number in range(10):
        graph, pairs, _ = Folds(data)[number]
        assert graph.edge_time.max() < min(time[pair] for pair in as_set(pairs))


@pytest.mark.parametrize(("count", "seen"), [(9, range(250, 286)), (10, range(70, 97))])
def test_a_fit_too_short_for_all_moments_begins_with_the_latest(count, seen):
    trainer = Trainer(Constant(), network(timed=True), settings=TrainSettings(steps=count))
    assert len(trainer.steps[0].batch.visible) in seen


def test_training_stops_early_and_restores_the_best_state():
    data, model = network(), Constant()
    data.edge_sign = torch.ones(300)
    # The training loss falls for ever; three in four validation signs put the best at ln 3.
    validation = Episode(data, data.edge_index[:, :4], torch.tensor([1, 1, 1, -1]))
    settings = TrainSettings(steps=500, lr=0.05, anneal=False, eval_every=1, patience=3)
    history = fit(model, data, validation, settings)
    best = min(history, key=lambda record: record.validation_loss)
    assert history[-1].step == best.step + 3 < 100
    assert model.logit.item() == pytest.approx(math.log(3), abs=0.03)


@pytest.mark.parametrize("make_model", [SignedPairGNN, lambda: SiNP(balance_weight=1.0)])
def test_the_loss_is_finite_without_negative_edges(make_model):
    data = network()
    data.edge_sign = torch.ones(300)
    history = fit(make_model(), data, settings=TrainSettings(steps=6, eval_every=2))
    assert 0 < history[-1].train_loss < history[0].train_loss


def test_a_diverging_fit_is_an_error():
    data = ratings()
    data[RATES].rating[0] = 1e30
    with pytest.raises(FloatingPointError, match="'lr'"):
        fit(ESSRec(30, 20), data, settings=TrainSettings(steps=10))


def test_metrics_worked_example():
    # From hard labels the AUC would be 2/3.
    scores = sign_metrics([1, 1, 1, -1, -1, -1], [0.95, 0.85, 0.75, 0.65, 0.55, 0.05])
    assert scores["auc"] == 1
    assert (scores["micro_f1"], scores["binary_f1"]) == pytest.approx((4 / 6, 6 / 8))
    assert scores["macro_f1"] == pytest.approx((6 / 8 + 2 / 4) / 2)
    assert scores["calibration_error"] == pytest.approx(
        (0.05 + 0.15 + 0.25 + 0.65 + 0.55 + 0.05) / 6
    )
    assert (scores["negative_recall"], scores["negative_precision"]) == (1 / 3, 1)
    assert rating_metrics([1, 5], [4, 1]) == {"mae": 3.5, "rmse": 12.5**0.5}


def test_calibration_undoes_overconfidence_and_finds_a_good_threshold():
    rng = np.random.default_rng(0)
    logit = rng.normal(2.5, 1.5, 20000)
    truth = rng.random(20000) < 1 / (1 + np.exp(-logit))
    fitted = calibrate(2 * logit + 1, np.where(truth, 1, -1))
    assert (fitted.slope, fitted.intercept) == pytest.approx((0.5, -0.5), abs=0.06)
    p = fitted.probability(2 * logit + 1)
    f1 = {
        t: f1_score(truth, p >= t, average="macro") for t in (0.5, 0.6, 0.7, 0.8, fitted.threshold)
    }
    assert f1[fitted.threshold] > max(max(f1.values()) - 0.003, f1[0.5] + 0.02)
