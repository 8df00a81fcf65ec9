"""The two extensions that docs/contributing.md shows, taken from that page."""

import re

import torch
from helpers import ROOT

from torch_geometric_signed.datasets import generate_signed_network
from torch_geometric_signed.loader import Folds
from torch_geometric_signed.nn.models import SignedPairGNN
from torch_geometric_signed.train import Predictor, TrainSettings, fit

PAGE = (ROOT / "docs" / "contributing.md").read_text("utf-8")
NAMES = {}
exec("".join(re.findall(r"^```python\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)[:2]), NAMES)


def test_a_new_task_trains_an_existing_model():
    task, data = NAMES["WeightTask"](), generate_signed_network(100, 2000)
    data.edge_sign = torch.where(data.edge_index[1] % 2 == 0, -1, 1)
    data.edge_weight = torch.where(data.edge_sign < 0, 5.0, 2.0)
    train, pairs, weight = Folds(data, task=task)[0]
    assert set(weight.tolist()) == {-5, 2}
    model = SignedPairGNN(rank=0, paths=False)
    fit(model, train, settings=TrainSettings(steps=80, lr=0.02), task=task)
    assert task.metrics(weight, Predictor(model, train, task=task)(pairs))["rmse"] < 1


def test_a_new_feature():
    data = generate_signed_network(20, 100)
    received = torch.zeros(20).index_add(0, data.edge_index[1], data.edge_sign.float())
    assert torch.equal(NAMES["NetTrust"]()(data).flatten(), received.asinh())
