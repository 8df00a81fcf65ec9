import io
import json
import os
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

from torch_geometric_signed import LinkSignClassifier, SocialRecommender, train
from torch_geometric_signed.cli import main, output
from torch_geometric_signed.datasets import generate_social_ratings
from torch_geometric_signed.graph import LINKS, RATES
from torch_geometric_signed.io import atomic
from torch_geometric_signed.train import mapping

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
    for name, table in (("links", EDGES), ("ratings", RATINGS)):
        table[:300].to_csv(f"train-{name}.csv", index=False)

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
    assert "holds all 400" in run("evaluate model edges.csv", 1).err
    assert run("explain model 1 2 --neighbors").out == model.evidence(1, 2).to_csv(index=False)
    run(f"fit signs train-links.csv {FIT}")
    out, err = run("evaluate model edges.csv --json --plot pictures")
    table = pd.read_csv(io.StringIO(run("predict model edges.csv").out))
    auc = roc_auc_score(EDGES["sign"][300:], table["p_positive"][300:])
    assert json.loads(out)["auc"] == pytest.approx(auc, abs=1e-3) and "Left out 300 of 400" in err
    summary = json.loads(run("inspect edges.csv --json --plot pictures").out)
    assert summary["negative"] == (EDGES["sign"] < 0).sum()
    pictures = {
        path.stem for path in (tmp_path / "pictures").iterdir() if path.stat().st_size > 9000
    }
    assert pictures == {"training", "embeddings", "roc", "polarity"}


def test_ratings_from_file_to_recommendations(run, tmp_path):
    fit = run(f"fit ratings train-ratings.csv --links edges.csv {FIT} --plot .")
    assert all(text in fit.out for text in ("without links", "mean rating", "they change the RMSE"))
    assert (tmp_path / "similarity.png").exists()
    model, pairs = SocialRecommender.load("model"), RATINGS[["user", "item"]]
    table = pd.read_csv(io.StringIO(run("predict model ratings.csv").out))
    assert list(table) == ["user", "item", "rating"]
    assert_allclose(table["rating"], model.predict(pairs), 1e-4)
    rmse = (model.predict(pairs) - RATINGS["rating"])[300:].pow(2).mean() ** 0.5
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
        ("fit signs ratings.csv --out model --columns 0,1,2", 1, "Set --threshold to"),
        ("fit signs ratings.csv --out model --threshold 0", 1, "both classes"),
        ("fit signs edges.csv --out model --device mps", 1, "'cpu' or 'cuda'"),
        ("fit ratings ratings.csv --out model --unsigned", 1, "--unsigned needs a table of links"),
        ("fit ratings ratings.csv --out model --links-header", 1, "--links-header needs a table"),
        ("inspect edges.csv --signs 1=yes", 2, "such as 1=+"),
        ("inspect edges.csv --sheet first", 1, "--sheet does not apply"),
    ],
)
def test_a_mistake_gets_one_line_before_any_training(run, monkeypatch, command, status, cause):
    monkeypatch.delattr(train, "fit")
    out, err = run(command, status)
    errors = [line for line in err.splitlines() if not line.startswith("Read ")]
    assert out == "" and len(errors) == 1 and cause in errors[0]


def test_the_command_says_which_column_it_took_for_what(run, tmp_path):
    (tmp_path / "e.csv").write_text("n,Vote,To,From\nx,1,a,b\ny,-1,b,c\n")
    said = "the source from 'From', the target from 'To', the sign from 'Vote'"
    assert said in run("inspect e.csv").err


def test_pairs_are_read_by_the_headings_of_the_training_table(run):
    table = EDGES.set_axis(["buyer", "seller", "sign"], axis=1)
    table.to_csv("trades.csv", index=False)
    table[["seller", "buyer"]].to_csv("swapped.csv")
    run(f"fit signs trades.csv {FIT}")
    assert run("predict model swapped.csv").out == run("predict model edges.csv").out


def test_the_latest_rating_and_link_count_wherever_they_stand(run, tmp_path):
    rows = "ann,Heat,1,2024-05-01\nbo,Heat,3,2023-01-01\nann,Heat,5,2020-01-01\n"
    (tmp_path / "r.csv").write_text(rows)
    (tmp_path / "l.csv").write_text("ann,bo,-1,2024-05-01\nann,bo,1,2020-01-01\n")
    run(f"fit ratings r.csv --links l.csv {FIT}")
    model = SocialRecommender.load("model")
    assert model.rating_range_ == (1, 3) and model.graph_[LINKS].edge_sign.tolist() == [-1]
    (tmp_path / "t.csv").write_text(rows + "bo,Heat,2,2025-01-01\n")
    assert "Scores on 1 pairs" in run("evaluate model t.csv").out


def test_an_error_in_the_links_names_a_flag_that_mends_it(run):
    EDGES.assign(note=7).to_csv("odd.csv", header=False)
    fit = f"fit ratings ratings.csv --links odd.csv --no-comparison {FIT}"
    assert "set --links-columns" in run(fit, 1).err
    run(f"{fit} --links-columns 1,2,3")
    assert SocialRecommender.load("model").graph_[LINKS].edge_sign.tolist() == list(EDGES["sign"])


def test_zero_stays_neutral_in_a_test_file_without_negative_links(run):
    EDGES[:300].assign(sign=[1, -1, 0] * 100).to_csv("e.csv", index=False)
    EDGES[300:].assign(sign=[1, 0] * 50).to_csv("t.csv", index=False)
    run(f"fit signs e.csv {FIT}")
    out, err = run("evaluate model t.csv")
    assert "Scores on 50 pairs" in out and "50 neutral" in err


def test_our_own_output_reads_back(run, tmp_path):
    names = {0: "@ann", 1: "=1+1", 2: "-x"}
    EDGES.astype(object).replace({"source": names, "target": names}).to_csv("e.csv", index=False)
    run(f"fit signs e.csv {FIT}")
    (tmp_path / "out.csv").write_text(first := run("predict model e.csv").out)
    again = run("predict model out.csv")
    assert "'@ann" in first and again.out == first and "not seen" not in again.err
    assert run("explain model '@ann 5").out == run("explain model @ann 5").out


def test_ids_that_the_terminal_cannot_show(run, tmp_path, monkeypatch):
    (tmp_path / "e.csv").write_text("Ωμέγα,李,-1\n李,b,1\n", encoding="utf-8")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "cp1252"))
    assert main(["inspect", "e.csv"]) == 0 and b"\\u674e" in written.getvalue()


def test_running_out_of_memory_ends_in_one_line(run, monkeypatch):
    monkeypatch.setattr(train.Trainer, "step", lambda *_: torch.empty(2**58))
    assert "error: out of memory" in run(f"fit signs edges.csv {FIT}", 1).err.splitlines()[-1]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("options", ["", "--checkpoint state", "--map-folder ."])
def test_a_full_disk_ends_in_one_line(run, monkeypatch, options):
    def full(*args, **kwargs):
        return open("/dev/full", "wb")

    monkeypatch.setattr(atomic, "open", full, raising=False)
    monkeypatch.setattr(mapping, "NamedTemporaryFile", full)
    assert "No space left" in run(f"fit signs edges.csv {FIT} {options}", 1).err.splitlines()[-1]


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


def test_scores_and_the_effect_of_links_in_words(capsys):
    output.print_scores("", {"model": train.sign_metrics([-1, -1, 1, 1, 1], [0, 1, 0, 0, 1])})
    for rmse in (0.9, 1.1):
        output.print_effect_of_links({"rmse": rmse}, {"rmse": 1.0})
    caught, helped, hurt = capsys.readouterr().out.splitlines()[-3:]
    assert caught == "The model caught 50% of the negative links; 33% of its flags were right."
    assert "helped" in helped and "hurt" in hurt


def test_the_command_has_a_version_and_starts_without_a_librarys_warning(run):
    assert run("--version").out == f"pyg-signed {version('torch_geometric_signed')}\n"
    command = [sys.executable, "-m", "torch_geometric_signed", "inspect", "edges.csv"]
    err = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert err.startswith("Read edges.csv") and len(err.splitlines()) == 1
