"""Run the commands and the code of the README and the docs, the examples, and the benchmarks."""

import gzip
import json
import re
import runpy
import shlex
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest
from helpers import ROOT

from torch_geometric_signed.cli import main
from torch_geometric_signed.datasets import BitcoinAlpha, generate_social_ratings
from torch_geometric_signed.estimators.recipes import RATING_MODELS, SIGN_MODELS
from torch_geometric_signed.graph import LINKS, RATES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    """A folder with generated files of the names that the docs use, and short fits."""
    monkeypatch.chdir(tmp_path)
    for recipes in (SIGN_MODELS, RATING_MODELS):
        for name, recipe in recipes.items():
            short = replace(recipe.settings, steps=3)
            monkeypatch.setitem(recipes, name, replace(recipe, settings=short))
    data, names = generate_social_ratings(30, 20, 300, 300), {0: "ann", 1: "bo"}
    edges = pd.DataFrame(data[LINKS].edge_index.t().numpy(), columns=["source", "target"])
    edges["sign"] = data[LINKS].edge_sign.numpy()
    raw = tmp_path / "data" / BitcoinAlpha.name / "raw"
    raw.mkdir(parents=True)
    (raw / BitcoinAlpha.files[0].name).write_bytes(
        gzip.compress(edges.to_csv(index=False).encode())
    )
    edges = edges.replace({"source": names, "target": names})
    edges.to_csv("edges.csv", index=False)
    edges.iloc[:4, :2].to_csv("pairs.csv", index=False)
    ratings = pd.DataFrame(data[RATES].edge_index.t().numpy(), columns=["user", "item"])
    ratings.assign(rating=data[RATES].rating.numpy()).replace({"user": names}).to_csv(
        "ratings.csv", index=False
    )


def test_the_readmes_commands(workplace, capsys):
    outputs = {}
    for line in [*"".join(blocks(PAGES[0], "console")).splitlines(), "pyg-signed demo"]:
        assert main(shlex.split(line)[1:]) == 0
        outputs[line.split()[1]] = capsys.readouterr().out
    assert len(outputs["predict"].splitlines()) == 5 and "\nann," in outputs["recommend"]
    assert "commonest sign" in outputs["demo"] and "mean rating" in outputs["demo"]


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_samples_run(page, workplace):
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    assert names.keys() & {"out", "rec", "ratings"}


def test_links_between_pages():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page.name, target)


def test_the_example_of_an_own_model():
    assert runpy.run_path(ROOT / "examples" / "own_model.py")["auc"] > 0.75


@pytest.mark.parametrize(
    ("command", "figure"),
    [
        ("layers.py --graphs tiny-graphs --widths 8 --seconds 0.001 --plot p.png", "step_ms"),
        (
            "link_signs.py generated --methods pair-gnn-fast pyg-signedgcn --seeds 1 "
            "--peer-epochs 10",
            "auc",
        ),
        ("ratings.py generated --methods mean offsets --seeds 1", "rmse"),
    ],
)
def test_benchmarks_run(command, figure, tmp_path):
    script, *arguments = command.split()
    command = [sys.executable, ROOT / "benchmark" / script, *arguments, "--json", "out.json"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    rows = json.loads((tmp_path / "out.json").read_text())["rows"]
    assert len(rows) > 1 and all(row[figure] > 0 for row in rows)
