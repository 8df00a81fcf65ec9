import os

import pytest
import torch
from hypothesis import HealthCheck, settings

from torch_geometric_signed.ops.backends import BACKENDS, use_backend

settings.register_profile(
    "quick",
    max_examples=20,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_cuda)])
def device(request):
    return request.param


@pytest.fixture(params=[name for name in BACKENDS if name not in ("numba", "triton_attention")])
def backend(request, device):
    """Run the test on each device and back end with products of its own; return the device."""
    if request.param in ("triton", "torch_scatter"):
        pytest.importorskip(request.param)
        if request.param == "triton" and device == "cpu" and os.getenv("TRITON_INTERPRET") != "1":
            pytest.skip("Triton runs on a CPU only in its interpreter")
    with use_backend(request.param):
        yield device


@pytest.fixture
def file(tmp_path):
    def write(content, name="edges.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write
