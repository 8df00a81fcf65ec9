import json
import shutil
import subprocess
import sys

import pytest
from helpers import ROOT


def run(command, *paths):
    script, *arguments = command.split()
    command = [sys.executable, ROOT / "benchmark" / script, *arguments, *paths]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result


@pytest.mark.parametrize(
    ("command", "figure"),
    [
        ("layers.py --graphs tiny-graphs --widths 8 --seconds 0.001 --plot {}/p.png", "step_ms"),
        (
            "link_signs.py generated --methods pair-gnn-fast eigenvectors pyg-signedgcn "
            "examples.own_model:Tiny --seeds 1 --peer-epochs 10",
            "auc",
        ),
        ("link_weights.py generated --methods pair-gnn-fast eigenvectors --seeds 1", "rmse"),
        ("camps.py tiny --methods ours eigenvectors sponge --seeds 1", "ari"),
        ("camp_counts.py --nodes 200 --camps 3", "found"),
        ("interfaces.py --sizes tiny --layers attention --calls sinp --no-compile", "seconds"),
        ("streams.py generated --model pair-gnn-fast --peers tgn", "auc"),
        ("lists.py generated --methods most_liked ease rp3beta", "ndcg"),
        ("ratings.py generated --methods mean offsets --seeds 1", "rmse"),
        ("scaling.py sizes --millions 0.02 0.03 --edges-per-node 10 --steps 2", "targets/s"),
    ],
)
def test_benchmarks_run(command, figure, tmp_path):
    run(command.format(tmp_path), "--json", tmp_path / "out.json")
    rows = json.loads((tmp_path / "out.json").read_text())["rows"]
    assert len(rows) > 1 and all(row[figure] > 0 for row in rows)


def test_the_gpu_command_runs_its_fits_on_a_cpu_too(tmp_path):
    run("gpu.py --device cpu --parts fits --edges 2000 --json", tmp_path / "out.json")
    (part,) = json.loads((tmp_path / "out.json").read_text())["rows"]
    signs, _, _, camps = part["rows"]
    assert part["status"] == 0 and signs["auc"] > 0.75 and camps["ari"] > 0.7


@pytest.mark.parametrize(
    ("command", "method"),
    [
        ("reproduce_sinp.py --add examples.own_model:recipe --quick", "examples.own_model:recipe"),
        ("reproduce_essrec.py --quick", "graphrec"),
    ],
)
def test_quick_experiments_resume_where_they_stopped(command, method, tmp_path):
    assert f"| {method} | 0." in run(command, tmp_path).stdout
    assert (tmp_path / "sweeps.png").stat().st_size > 5000
    runs = json.loads((tmp_path / "runs.json").read_text())
    (tmp_path / "runs.json").write_text(json.dumps(runs[:-2]))
    assert "2 of 2:" in run(command, "--device=cpu", tmp_path).stderr
    resumed = json.loads((tmp_path / "runs.json").read_text())
    assert resumed[:-2] == runs[:-2] and len(resumed) == len(runs) > 15


def test_sinps_experiments_score_a_table_whose_ids_are_not_its_node_numbers(tmp_path):
    # A link is negative if its target's id is a multiple of three.
    pairs = [(a, b) for a in range(60, 0, -1) for b in range(60, 0, -1) if (7 * a + b) % 5 == 0]
    rows = [f"{1000 + a},{1000 + b},{1 if b % 3 else -1}\n" for a, b in pairs if a != b]
    (tmp_path / "edges.csv").write_text("".join(["source,target,sign\n", *rows]))
    command = "reproduce_sinp.py --methods sinp --sweep-data --seeds 1 --device cpu"
    run(command, tmp_path, "--data", tmp_path / "edges.csv")
    assert json.loads((tmp_path / "runs.json").read_text())[0]["auc"] > 0.95


@pytest.mark.parametrize("paper", ["sinp", "essrec"])
def test_the_results_page_has_the_tables_of_the_stored_runs(paper, tmp_path):
    shutil.copy(ROOT / "docs" / paper / "runs.json", tmp_path)
    run(f"reproduce_{paper}.py --report-only", tmp_path)
    tables = (tmp_path / "tables.md").read_text("utf-8")
    assert tables in (ROOT / "docs" / "papers.md").read_text("utf-8")
