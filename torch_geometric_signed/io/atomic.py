import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, BinaryIO
from uuid import uuid4

import torch


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file that takes the place of ``path`` only once it is complete."""
    path = Path(path).resolve()
    partial = path.with_name(f".{uuid4().hex}.part")
    try:
        with open(partial, "xb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = str(path)  # Not the partial file's name, nor none as on a full disk.
        raise
    finally:
        partial.unlink(missing_ok=True)


def torch_save(content: object, file: IO[bytes]) -> None:
    """Call ``torch.save``, which hides a full disk's ``OSError`` behind a ``RuntimeError``."""
    try:
        torch.save(content, file)
    except RuntimeError as error:
        if isinstance(error.__context__, OSError):
            raise error.__context__ from None
        raise
