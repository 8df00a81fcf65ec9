import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from hypothesis import strategies as st
from torch.testing import assert_close

ROOT = Path(__file__).resolve().parents[1]
REAL_DATA = ROOT.parent / "shared" / "data"
needs_real_data = pytest.mark.skipif(not REAL_DATA.is_dir(), reason="the real data is absent")


def random_graph(num_sources=7, num_targets=None, num_edges=24, seed=0):
    """Return edges of all three signs, with repeats and self-loops."""
    rng, sizes = np.random.default_rng(seed), (num_sources, num_targets or num_sources)
    edge_index = np.stack([rng.integers(n, size=num_edges) for n in sizes])
    return torch.tensor(edge_index), torch.tensor(rng.integers(-1, 2, num_edges))


@st.composite
def graphs(draw, max_nodes=6, max_edges=16, signs=(1, -1, 0)):
    """Draw (edge_index, edge_sign, num_nodes)."""
    num_nodes = draw(st.integers(1, max_nodes))
    node = st.integers(0, num_nodes - 1)
    edges = draw(st.lists(st.tuples(node, node, st.sampled_from(signs)), max_size=max_edges))
    table = torch.tensor(edges, dtype=torch.long).view(-1, 3).t()
    return table[:2], table[2], num_nodes


def leaf(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def gradients(out, inputs):
    """Return the gradients of a fixed, uneven projection of the output; zeros where unused."""
    probe = torch.arange(out.numel(), dtype=out.dtype).view(out.shape).cos().to(out.device)
    loss = (out * probe).sum() + 0 * sum(t.sum().to(out.device) for t in inputs)
    return torch.autograd.grad(loss, inputs, retain_graph=True)


def assert_same_function(actual, expected, inputs):
    """Check that two outputs agree, and their gradients for these inputs too."""
    assert_close(actual, expected, check_device=False, check_dtype=expected.is_floating_point())
    inputs = [t for t in inputs if t is not None and t.requires_grad]
    if actual.is_floating_point() and inputs:
        assert_close(gradients(actual, inputs), gradients(expected, inputs))


@contextmanager
def torchrun(*arguments, ranks=2):
    """Start ranks on the loopback interface, and leave none running."""
    launcher = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    env = os.environ | dict.fromkeys(["GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"], "lo")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen([*launcher, *loopback, *arguments], env=env, **pipes) as job:
        try:
            yield job
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in [*job.children(recursive=True), job]:
                    process.kill()


def finish(*arguments, **options):
    with torchrun(*arguments, **options) as job:
        out, err = job.communicate(timeout=240)
        assert job.returncode == 0, err
    return out, err


def rows(data):
    """Return a signed graph's edges as (source id, target id, signed weight)."""
    value = data.edge_sign * data.get("edge_weight", 1)
    return list(zip(*data.node_id[data.edge_index].tolist(), value.tolist(), strict=True))
