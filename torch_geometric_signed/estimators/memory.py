"""How much memory a fit may use."""

from contextlib import suppress
from pathlib import Path

import psutil
import torch

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def total_memory(device: torch.device) -> int:
    """Return all of a device's bytes and not the free ones, so that a fit always decides alike."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    return min([psutil.virtual_memory().total, *_group_limits()])


def _group_limits() -> list[int]:
    """Return the limits of Linux's control groups, which containers and job schedulers set."""
    limits = []
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []:
        _, controllers, path = line.split(":", 2)
        # Version 2 names no controller. A limit on any enclosing group binds too.
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # No such file, or "max".
                limits.append(int((_GROUPS / controllers / folder / name).read_text()))
    return limits
