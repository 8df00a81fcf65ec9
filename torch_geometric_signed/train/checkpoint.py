"""The file from which an interrupted fit goes on."""

import os
import zlib
from dataclasses import asdict
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from torch_geometric_signed.graph import Graph
from torch_geometric_signed.io.atomic import atomic_write
from torch_geometric_signed.train.distributed import Ranks
from torch_geometric_signed.train.settings import TrainSettings

_DIGEST_BYTES = sha256().digest_size


def fingerprint(model: torch.nn.Module, data: Graph, settings: TrainSettings) -> dict[str, Any]:
    """Return what tells one fit from another, in a few plain values."""
    checksum = 0
    for store in data.stores:
        for name in sorted(name for name, value in store.items() if isinstance(value, Tensor)):
            raw = store[name].detach().cpu().flatten().view(torch.uint8).numpy()
            checksum = zlib.crc32(raw.data, checksum)
    options = [
        (name, value)
        for module in model.modules()
        for name, value in vars(module).items()
        if isinstance(value, (int, float, str)) and name != "training" and name[0] != "_"
    ]
    return {"data": checksum, "model": f"{model}{options}", "settings": asdict(settings)}


def differences(first: dict[str, Any], second: dict[str, Any]) -> str:
    """Name the parts in which two fingerprints differ."""
    return ", ".join(name for name in first if first[name] != second.get(name))


class Checkpoint:
    """A fit's state on disk. The first rank reads and writes it, without running any pickled code.

    Args:
        path: The file.
        fit: The :func:`fingerprint` that the file must have to be resumed.
        ranks: All of them call both methods.
    """

    def __init__(self, path: str | os.PathLike[str], fit: dict[str, Any], ranks: Ranks) -> None:
        self.path, self.fit, self.ranks = Path(path), fit, ranks

    def write(self, state: dict[str, Any]) -> None:
        if self.ranks.rank == 0:
            torch.save({"fit": self.fit, "state": state}, content := BytesIO())
            with atomic_write(self.path) as file:
                file.write(content.getbuffer())
                file.write(sha256(content.getbuffer()).digest())

    def read(self) -> dict[str, Any] | None:
        """Return the last state that was written, if there is one."""
        return self.ranks.gather(self._read() if self.ranks.rank == 0 else None)[0]

    def _read(self) -> dict[str, Any] | None:
        if not self.path.exists():
            if not os.access(self.path.resolve().parent, os.W_OK):
                raise ValueError(f"cannot write {self.path}: its folder is missing or read-only")
            return None
        stored = self.path.read_bytes()
        archive, digest = stored[:-_DIGEST_BYTES], stored[-_DIGEST_BYTES:]
        if sha256(archive).digest() != digest:  # torch.load checks nothing.
            raise ValueError(f"{self.path} is not a checkpoint of this release, or is damaged")
        content = torch.load(BytesIO(archive), map_location="cpu", weights_only=True)
        if changed := differences(self.fit, content["fit"]):
            raise ValueError(
                f"{self.path} is the checkpoint of a fit that differs in: {changed}. "
                "Delete it, or name another file"
            )
        return content["state"]
