import pytest
import torch
from numpy.testing import assert_array_equal

from torch_geometric_signed import LinkSignClassifier
from torch_geometric_signed.datasets import generate_signed_network
from torch_geometric_signed.train import Trainer

DATA = generate_signed_network(60, 600)


def classifier(**changes):
    # The balance term draws random numbers at each step.
    options = {
        "model_options": {"channels": 16, "balance_weight": 1.0},
        "train_options": {"steps": 9, "eval_every": 2, "folds": 3},
        "device": "cpu",
    }
    return LinkSignClassifier("sinp", **options | changes)


def interrupt(monkeypatch, at):
    steps, step = [], Trainer.step

    def counted(self, number):
        if number == at:
            raise KeyboardInterrupt
        steps.append(number)
        return step(self, number)

    monkeypatch.setattr(Trainer, "step", counted)
    return steps


@pytest.mark.parametrize("batch_size", [None, 50])
def test_a_resumed_fit_ends_where_an_unbroken_one_does(batch_size, tmp_path, monkeypatch):
    unbroken = classifier(batch_size=batch_size).fit(DATA, checkpoint=tmp_path / "other")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt(patch, at=5)
        classifier(batch_size=batch_size).fit(DATA, checkpoint=tmp_path / "state")
    for expected in ([4, 5, 6, 7, 8], []):
        with monkeypatch.context() as patch:
            steps = interrupt(patch, at=None)
            resumed = classifier(batch_size=batch_size).fit(DATA, checkpoint=tmp_path / "state")
        assert steps == expected and resumed.history_ == unbroken.history_
        assert_array_equal(*(m.predict_proba(DATA.edge_index.t()) for m in (resumed, unbroken)))


def test_resuming_on_any_device(device, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt(patch, at=3)
        classifier(device=device).fit(DATA, checkpoint=tmp_path / "state")
    resumed = classifier(device=device).fit(DATA, checkpoint=tmp_path / "state")
    unbroken = classifier(device=device, random_state=0).fit(DATA)
    assert resumed.history_[-1] == pytest.approx(unbroken.history_[-1], rel=1e-2)


def test_the_file_of_another_fit_is_refused_and_kept(tmp_path):
    path, flipped = tmp_path / "state", DATA.clone()
    classifier().fit(DATA, checkpoint=path)
    before = path.read_bytes()
    flipped.edge_sign[:5] *= -1
    for model, data, cause in (
        (classifier(), flipped, "data"),
        (classifier(random_state=1), DATA, "seed"),
        (classifier(model_options={"channels": 16}), DATA, "model"),
        (classifier(batch_size=9), DATA, "settings"),
    ):
        with pytest.raises(ValueError, match=f"differs in: .*{cause}"):
            model.fit(data, checkpoint=path)
    assert path.read_bytes() == before


def test_any_changed_byte_is_noticed(tmp_path):
    path = tmp_path / "state"
    classifier().fit(DATA, checkpoint=path)
    whole = path.read_bytes()
    for place in range(0, len(whole), len(whole) // 7):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(ValueError, match="damaged"):
            classifier().fit(DATA, checkpoint=path)


def test_other_files_are_refused_and_kept(tmp_path):
    path = tmp_path / "state"
    torch.save({"weights": torch.ones(3)}, path)
    for content in (path.read_bytes(), path.read_bytes()[:-40], b"", b"source,target\n", b"\xff\0"):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a checkpoint"):
            classifier().fit(DATA, checkpoint=path)
        assert path.read_bytes() == content
    with pytest.raises(ValueError, match="cannot write"):
        classifier().fit(DATA, checkpoint=tmp_path / "missing" / "state")
