import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

from torch_geometric_signed import LinkSignClassifier, SocialRecommender, train
from torch_geometric_signed.cli import main
from torch_geometric_signed.datasets import generate_social_ratings
from torch_geometric_signed.graph import LINKS, RATES

DATA = generate_social_ratings(40, 30, 400, 400)
EDGES = pd.DataFrame(
    np.column_stack([*DATA[LINKS].edge_index, DATA[LINKS].edge_sign]),
    columns=["source", "target", "sign"],
)
RATINGS = pd.DataFrame(
    np.column_stack([*DATA[RATES].edge_index, DATA[RATES].rating.long()]),
    columns=["user", "item", "rating"],
)
FIT = "--steps 3 --device cpu --out model"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    EDGES.to_csv("edges.csv", index=False)
    RATINGS.to_csv("ratings.csv", index=False)

    def call(command, status=0):
        try:
            actual = main(command.split())
        except SystemExit as exit_:
            actual = exit_.code
        captured = capsys.readouterr()
        assert actual == status, captured.err
        return captured

    return call


def test_signs_from_file_to_predictions_and_pictures(run, tmp_path):
    fit = run(f"fit signs edges.csv {FIT} --seed 3 --plot pictures")
    assert "commonest sign" in fit.out and "Read 400 links" in fit.err
    table = pd.read_csv(io.StringIO(run("predict model edges.csv").out))
    assert list(table) == ["source", "target", "p_positive", "sign"]
    model = LinkSignClassifier(train_options={"steps": 3}, device="cpu", random_state=3)
    pairs = EDGES[["source", "target"]]
    assert_allclose(
        table["p_positive"], model.fit(pairs, EDGES["sign"]).predict_proba(pairs)[:, 1], 1e-3
    )
    assert (table["sign"] == model.predict(pairs)).all()
    scores = json.loads(run("evaluate model edges.csv --json --plot pictures").out)
    assert scores["auc"] == pytest.approx(
        roc_auc_score(EDGES["sign"], table["p_positive"]), abs=1e-3
    )
    assert run("explain model 1 2").out == model.evidence(1, 2).to_csv(index=False)
    summary = json.loads(run("inspect edges.csv --json --plot pictures").out)
    assert summary["negative"] == (EDGES["sign"] < 0).sum()
    pictures = {
        path.stem for path in (tmp_path / "pictures").iterdir() if path.stat().st_size > 9000
    }
    assert pictures == {"training", "embeddings", "roc", "polarity"}


def test_ratings_from_file_to_recommendations(run, tmp_path):
    fit = run(f"fit ratings ratings.csv --links edges.csv {FIT} --plot .")
    assert all(
        text in fit.out for text in ("without links", "mean rating", "links change the RMSE")
    )
    assert (tmp_path / "similarity.png").exists()
    model, pairs = SocialRecommender.load("model"), RATINGS[["user", "item"]]
    table = pd.read_csv(io.StringIO(run("predict model ratings.csv").out))
    assert list(table) == ["user", "item", "rating"]
    assert_allclose(table["rating"], model.predict(pairs), 1e-4)
    rmse = model.evaluate(pairs, RATINGS["rating"])["rmse"]
    assert f"{rmse:.4f}" in run("evaluate model ratings.csv").out
    recommended = run("recommend model 3 stranger -k 2")
    items = pd.read_csv(io.StringIO(recommended.out))["item"]
    assert items.tolist() == model.recommend([3, -1], 2)["item"].tolist()
    assert "'stranger' is unknown" in recommended.err


def test_saved_forms_give_the_same_bytes(run, tmp_path):
    dated = EDGES.assign(time=pd.date_range("2020-01-01", periods=400))
    dated.to_csv("clean.csv", index=False)
    dated.to_parquet("e.parquet")
    dated.rename(columns=str.upper).iloc[:, ::-1].to_excel("e.xlsx", index=False, startrow=1)
    worded = dated.assign(sign=np.where(dated["sign"] > 0, "Trust", "block"))
    worded.to_csv("e.txt.gz", sep=";", header=False, index=False, date_format="%d.%m.%Y")
    outputs = set()
    for name in ("clean.csv", "e.parquet", "e.xlsx", "e.txt.gz"):
        assert "later links" in run(f"fit signs {name} {FIT} --device cpu").err
        outputs.add(run(f"predict model {name} --device cpu").out)
    assert len(outputs) == 1


def test_irregular_rows_are_counted_and_formulas_stay_text(run, tmp_path):
    (tmp_path / "odd.csv").write_text("=1+1,-5,1\n=1+1,-5,-1\nb,b,1\nb,@c,0\n")
    counted = "4 links, 1 repeated (the last counts; 1 pairs conflict), 1 neutral, 1 self-loops"
    assert counted in run(f"fit signs odd.csv {FIT}").err
    assert "\n'=1+1,-5," in (out := run("predict model odd.csv").out) and "\nb,'@c," in out
    assert "\n=1+1,-5," in run("predict model odd.csv --raw-ids").out


def test_a_data_sets_name_works_as_a_file(run, tmp_path, monkeypatch):
    raw = tmp_path / "data" / "filmtrust" / "raw"
    raw.mkdir(parents=True)
    RATINGS.to_csv(raw / "ratings.txt", sep=" ", header=False, index=False)
    EDGES.to_csv(raw / "trust.txt", sep=" ", header=False, index=False)
    monkeypatch.setenv("PYG_SIGNED_DATA", str(tmp_path / "data"))
    assert (
        run("inspect filmtrust").out.split("most")[0]
        == run("inspect edges.csv").out.split("most")[0]
    )
    run(f"fit ratings filmtrust {FIT} --no-comparison")
    outputs = {
        run(f"predict model {name} --device cpu").out for name in ("filmtrust", "ratings.csv")
    }
    assert len(outputs) == 1


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("fit signs edges.csv", 2, "--out"),
        ("recommend model a -k 0", 2, "positive"),
        ("inspect missing.csv", 1, "missing.csv: no such file, nor a data set (bitcoin-alpha"),
        ("inspect .", 1, "directory"),
        ("inspect edges.csv --columns a,b,c", 1, "no column 'a'"),
        ("predict edges.csv edges.csv", 1, "not a saved model"),
        ("fit signs edges.csv --out no/model", 1, "cannot write no/model"),
        ("fit signs edges.csv --out .", 1, "cannot write"),
        ("fit signs edges.csv --out ./edges.csv", 1, "also an input"),
        ("fit signs edges.csv --out model --model best", 1, "'sinp'"),
        ("fit signs edges.csv --out model --seed -1", 1, "eed"),
        ("fit signs ratings.csv --out model --columns 0,1,2", 1, "both classes"),
    ],
)
def test_a_mistake_gets_one_line_before_any_training(run, monkeypatch, command, status, cause):
    monkeypatch.delattr(train, "fit")
    out, err = run(command, status)
    errors = [line for line in err.splitlines() if not line.startswith("Read ")]
    assert out == "" and len(errors) == 1 and cause in errors[0]


def test_ctrl_c_leaves_the_old_model(run, tmp_path, monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    (tmp_path / "model").write_text("old")
    monkeypatch.setattr(train.Trainer, "step", interrupt)
    assert "interrupted" in run(f"fit signs edges.csv {FIT}", 130).err
    assert (tmp_path / "model").read_text() == "old"


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", "-m", "torch_geometric_signed", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "recommend" in result.stdout and "torch.nn" not in result.stderr
