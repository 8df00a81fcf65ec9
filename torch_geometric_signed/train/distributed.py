"""The processes of a data-parallel fit, on ``torch.distributed``."""

import atexit
import os
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor


def is_launched() -> bool:
    """Whether ``torchrun`` started this process, or the program has set up a process group."""
    return dist.is_available() and (dist.is_initialized() or dist.is_torchelastic_launched())


def is_first() -> bool:
    """Whether this is the process that writes: rank 0, or the only one."""
    if dist.is_available() and dist.is_initialized():
        return dist.get_rank() == 0
    return int(os.environ.get("RANK", 0)) == 0 or not is_launched()


def own_gpu() -> int:
    """Return the number of this rank's GPU: the launcher's choice, the program's, or its turn."""
    if "LOCAL_RANK" in os.environ:
        return int(os.environ["LOCAL_RANK"])
    return torch.cuda.current_device() or dist.get_rank() % torch.cuda.device_count()


@dataclass(frozen=True)
class Ranks:
    """One process's place among those that train together. By default it is alone."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0
    device: torch.device | None = None

    @classmethod
    def join(cls, device: torch.device) -> "Ranks":
        """Join the processes that ``torchrun`` started: with NCCL on GPUs, and else with gloo."""
        if device.type == "cuda":  # NCCL gathers objects on the current device.
            torch.cuda.set_device(device)
        if not dist.is_initialized():
            dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
            atexit.register(_leave, device)
        rank = dist.get_rank()
        return cls(rank, dist.get_world_size(), int(os.environ.get("LOCAL_RANK", rank)), device)

    @property
    def is_joined(self) -> bool:
        return self.device is not None

    def gather(self, value: Any) -> list[Any]:
        """Return every rank's value, on every rank."""
        values = [value] * self.size
        if self.is_joined:
            dist.all_gather_object(values, value)
        return values

    def total(self, x: Tensor) -> Tensor:
        """Add a tensor up over the ranks, in place."""
        if self.is_joined:
            dist.all_reduce(x)
        return x

    def copy_buffers(self, model: torch.nn.Module) -> None:
        """Give every rank the first one's running statistics."""
        for buffer in model.buffers() if self.is_joined else ():
            dist.broadcast(buffer, 0)


def _leave(device: torch.device) -> None:
    if dist.is_initialized():
        # Gloo's threads need the GIL to free their last tensors, and torch may hold it while a
        # group waits for them. A back end that outlives its group waits without the GIL.
        backend = dist.distributed_c10d._get_default_group()._get_backend(device)
        dist.destroy_process_group()
        del backend


ALONE = Ranks()
