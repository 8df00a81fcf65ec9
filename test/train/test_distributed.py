"""Ranks on the loopback interface, started by torchrun."""

import os
import runpy
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
import torch
import torch.distributed as dist
from helpers import finish, torchrun
from numpy.testing import assert_allclose, assert_array_equal
from torch.testing import assert_close

from torch_geometric_signed import LinkSignClassifier
from torch_geometric_signed.cli import main
from torch_geometric_signed.datasets import generate_signed_network
from torch_geometric_signed.train import Ranks
from torch_geometric_signed.train.distributed import is_first, own_gpu

PROGRAM = Path(__file__).with_name("ranks_program.py")
DATA = generate_signed_network(60, 600)
FIT = "fit signs edges.csv --model sinp --steps 60"


def command(options):
    return ["-m", "torch_geometric_signed", *f"{FIT} {options}".split()]


def predictions(path):
    return LinkSignClassifier.load(path, device="cpu").predict_proba(DATA.edge_index.t())


@pytest.fixture(autouse=True)
def edges_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(DATA.edge_index.t().numpy(), columns=["source", "target"])
    table.assign(sign=DATA.edge_sign.numpy()).to_csv("edges.csv", index=False)


def test_two_ranks_have_the_gradients_of_one_process_and_stop_together(tmp_path):
    finish(str(PROGRAM), str(tmp_path))
    expected = runpy.run_path(PROGRAM)["results"](Ranks(), None)
    assert len(expected["history"]) < 20
    for rank in range(2):
        actual = torch.load(f"rank{rank}.pt")
        assert "differ in: data" in actual.pop("error")
        assert_close(actual.pop("history"), expected["history"], atol=1e-2, rtol=0)
        assert_close(actual, {name: expected[name] for name in actual}, atol=1e-5, rtol=1e-4)
        assert len(actual) == 6


def test_a_rank_can_leave_right_after_it_has_communicated():
    """The main thread never yields the GIL of its own accord here, which brings a race out."""
    program = """
import sys, torch, torch.distributed as dist
from torch_geometric_signed.train.distributed import _leave
sys.setswitchinterval(100)
for _ in range(100):
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    dist.all_gather_object([None], "value")
    _leave(torch.device("cpu"))
"""
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    assert subprocess.run([sys.executable, "-c", program], env=env, timeout=90).returncode == 0


def test_a_killed_rank_ends_the_job_and_the_fit_resumes():
    arguments = command("--batch-size 16 --device cpu --checkpoint state --out resumed")
    with torchrun(*arguments) as job:
        deadline = time.monotonic() + 240
        while not Path("state").exists():
            assert job.poll() is None and time.monotonic() < deadline
            time.sleep(0.01)
        job.children()[-1].kill()
        job.communicate(timeout=60)
        assert job.returncode != 0 and not Path("resumed").exists()
    out, err = finish(*arguments)
    assert "Resuming" in err and err.count("Wrote") == out.count("Validation") == 1
    finish(*command("--batch-size 16 --device cpu --out unbroken"))
    assert_array_equal(predictions("resumed"), predictions("unbroken"))
    assert not Path("state").exists()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_nccl():
    finish(*command("--steps 4 --batch-size 32 --checkpoint state --out joined"), ranks=1)
    assert main(f"{FIT} --steps 4 --batch-size 32 --out alone".split()) == 0
    assert_allclose(predictions("joined"), predictions("alone"), atol=0.01)


@pytest.mark.parametrize("rank", [0, 1])
def test_in_a_programs_own_group_ranks_know_their_place(rank, monkeypatch):
    """As under mp.spawn, which sets no environment variables. The GPUs are mocks."""
    for name in ("RANK", "LOCAL_RANK"):
        monkeypatch.delenv(name, raising=False)
    group = {"is_initialized": True, "get_rank": rank, "get_world_size": 2}
    for module, answers in ((dist, group), (torch.cuda, {"current_device": 0, "device_count": 2})):
        for name, answer in answers.items():
            monkeypatch.setattr(module, name, lambda answer=answer: answer)
    monkeypatch.setattr(torch.cuda, "set_device", (chosen := []).append)
    Ranks.join(torch.device("cuda", own_gpu()))
    assert is_first() == (rank == 0) and chosen == [torch.device("cuda", rank)]
