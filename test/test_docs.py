"""Run the commands and the code of the README and the docs."""

import gzip
import re
import runpy
import shlex
import shutil
import sys
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from helpers import REAL_DATA, ROOT, finish, needs_real_data

from torch_geometric_signed.cli import main
from torch_geometric_signed.datasets import (
    BitcoinAlpha,
    FilmTrust,
    HighlandTribes,
    generate_social_ratings,
)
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
    edges["sign"] = data[LINKS].edge_sign.numpy() * (1 + edges["target"] % 3)
    raw = tmp_path / "data" / BitcoinAlpha.name / "raw"
    raw.mkdir(parents=True)
    trades = edges.replace({"source": {29: 7604}, "target": {29: 7604}}).to_csv(index=False)
    (raw / BitcoinAlpha.files[0].name).write_bytes(gzip.compress(trades.encode()))
    monkeypatch.setenv("PYG_SIGNED_DATA", "data")
    (tribes := tmp_path / "data" / HighlandTribes.name / "raw").mkdir(parents=True)
    edges.to_csv(tribes / HighlandTribes.files[0].name, index=False)
    (films := tmp_path / "data" / FilmTrust.name / "raw").mkdir(parents=True)
    edges.to_csv(films / "trust.txt", index=False)
    edges = edges.replace({"source": names, "target": names})
    edges.to_csv("edges.csv", index=False)
    timed = edges.assign(date=pd.date_range("2013-04-01", periods=len(edges)))
    timed[:250].to_csv("past.csv", index=False), timed[250:].to_csv("later.csv", index=False)
    for name in ("today.csv", "trades.csv"):
        timed[250:253].to_csv(name, index=False)
    edges.iloc[:4, :2].to_csv("pairs.csv", index=False)
    ratings = pd.DataFrame(data[RATES].edge_index.t().numpy(), columns=["user", "item"])
    ratings["rating"] = data[RATES].rating.numpy()
    ratings.to_csv(films / "ratings.txt", index=False)
    ratings.replace({"user": names}).to_csv("ratings.csv", index=False)


def test_the_readmes_commands(workplace, capsys):
    outputs = {}
    for line in [*"".join(blocks(PAGES[0], "console")).splitlines(), "pyg-signed demo"]:
        assert main(shlex.split(line)[1:]) == 0
        outputs[line.split()[1]] = capsys.readouterr().out
    assert len(outputs["predict"].splitlines()) == 5 and "\nann," in outputs["recommend"]
    assert "commonest sign" in outputs["demo"] and "mean rating" in outputs["demo"]


@needs_real_data
def test_the_readmes_commands_on_real_data(tmp_path, monkeypatch, capsys):
    """Bitcoin-Alpha and FilmTrust, under the README's names; FilmTrust's user 1 stands for ann."""
    monkeypatch.chdir(tmp_path)
    trades = gzip.decompress((REAL_DATA / "snap" / BitcoinAlpha.files[0].name).read_bytes())
    Path("edges.csv").write_bytes(trades)
    Path("pairs.csv").write_text("1,2\n2,7604\n")
    shutil.copy(REAL_DATA / "filmtrust" / "ratings.txt", "ratings.csv")
    for line in "".join(blocks(PAGES[0], "console")).splitlines():
        if " ratings.csv" in line:
            shutil.copy(REAL_DATA / "filmtrust" / "trust.txt", "edges.csv")
        assert main(shlex.split(line.replace(" ann", " 1"))[1:]) == 0
    out, err = capsys.readouterr()
    assert "22,650 positive, 1,536 negative" in out and "warning" not in err
    assert re.search(r"^2,7604,[\d.e-]+,-1$", out, re.MULTILINE)  # The most distrusted account.


@pytest.mark.parametrize(
    "page", [p for p in PAGES[1:] if blocks(p, "console")], ids=lambda p: p.name
)
def test_the_manuals_commands(page, workplace):
    for line in "".join(blocks(page, "console")).splitlines():
        program, *arguments = shlex.split(line)
        if program == "torchrun":
            finish(*arguments, "--steps=3", "--device=cpu")
        else:
            assert program == "pyg-signed" and main(arguments) == 0
        assert "--out" not in arguments or Path(arguments[arguments.index("--out") + 1]).exists()


def test_the_benchmarks_take_the_arguments_that_the_docs_give_them(monkeypatch):
    """The runs themselves need real data; test_benchmarks.py runs each script on generated data."""
    parse, parsed = ArgumentParser.parse_args, []

    def parse_and_stop(parser):
        parsed.append(parse(parser))
        raise SystemExit

    monkeypatch.setattr(ArgumentParser, "parse_args", parse_and_stop)
    monkeypatch.setattr(sys, "path", [str(ROOT / "benchmark"), *sys.path])
    monkeypatch.chdir(ROOT)
    text = "".join(block for page in PAGES for block in blocks(page, "sh"))
    commands = re.findall("^python (benchmark/.*)", text, re.MULTILINE)
    for command in commands:
        monkeypatch.setattr(sys, "argv", shlex.split(command))
        with pytest.raises(SystemExit):
            runpy.run_path(sys.argv[0], run_name="__main__")
    assert len(parsed) == len(commands) > 10


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_samples_run(page, workplace):
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    assert names.keys() & {"out", "rec", "ratings"}


def test_links_between_pages():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
