"""The file of a saved model: a zip of NumPy arrays and one JSON header, with nothing pickled."""

import json
import os
import zipfile
import zlib
from typing import Any

import numpy as np
import torch

from torch_geometric_signed.io.atomic import atomic_write

FORMAT_VERSION = 3
_HEADER = "torch_geometric_signed"


class ModelFileError(ValueError):
    """A file is not a saved model that this release can open."""


def write_model_file(path: str | os.PathLike[str], content: dict[str, Any]) -> None:
    """Store nested dictionaries and lists of plain values and tensors, atomically."""
    arrays: dict[str, Any] = {}

    def set_aside(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, torch.Tensor):
            raise TypeError(f"A model file holds only plain values and tensors, not {value!r}")
        name = f"tensor{len(arrays)}"
        arrays[name] = value.detach().cpu().numpy()
        return {"$tensor": name}

    header = json.dumps({"format": FORMAT_VERSION, **content}, default=set_aside)
    arrays[_HEADER] = np.frombuffer(header.encode(), dtype=np.uint8)
    with atomic_write(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_model_file(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return what :func:`write_model_file` stored, with the tensors on the CPU."""
    with open(path, "rb") as file:
        try:
            arrays = np.lib.npyio.NpzFile(file, allow_pickle=False)

            def restore(entry: dict[str, Any]) -> object:
                return torch.from_numpy(arrays[entry["$tensor"]]) if "$tensor" in entry else entry

            header = arrays[_HEADER].tobytes()
            if (version := json.loads(header)["format"]) <= FORMAT_VERSION:
                return json.loads(header, object_hook=restore)
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
            raise ModelFileError(
                f"{path} is not a saved model of torch_geometric_signed, or is cut short or damaged"
            ) from error
    raise ModelFileError(
        f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}: "
        "upgrade torch_geometric_signed"
    )
