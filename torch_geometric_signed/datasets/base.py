import hashlib
import json
import os
import re
import warnings
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from torch import Tensor
from torch_geometric.data import InMemoryDataset

from torch_geometric_signed.datasets.download import DownloadError, RawFile, fetch
from torch_geometric_signed.graph import Graph, labelled_store
from torch_geometric_signed.io.atomic import atomic_write, torch_save
from torch_geometric_signed.transforms.split import RandomSplit, Splits

PROCESSED_FORMAT = 1


def default_root() -> Path:
    """Return the command's data folder: ``$PYG_SIGNED_DATA``, or a folder in ``~/.cache``."""
    return Path(os.environ.get("PYG_SIGNED_DATA") or "~/.cache/torch_geometric_signed").expanduser()


class SignedDataset(InMemoryDataset):
    """A data set of one graph, kept in ``root/<name>/raw`` and ``root/<name>/processed``.

    The processed file is built again if it is damaged, if a raw file or the ``pre_transform`` has
    changed, or if this release reads the raw files differently.

    Args:
        root: The folder for all data sets.
        transform: Applied to the graph at every access.
        pre_transform: Applied to the graph once, before it is stored.
        force_reload: Process the raw files again.
    """

    name: str
    files: tuple[RawFile, ...]
    #: Raise this when :meth:`read` gives another graph for the same files.
    revision = 1

    def __init__(
        self,
        root: str | os.PathLike[str],
        transform: Callable | None = None,
        pre_transform: Callable | None = None,
        force_reload: bool = False,
    ) -> None:
        self.root = os.path.expanduser(os.path.join(root, self.name))
        self.pre_transform = pre_transform
        force_reload = force_reload or self._needs_processing()
        super().__init__(self.root, transform, pre_transform, log=False, force_reload=force_reload)
        self.load(self.processed_paths[0])

    def read(self, *paths: Path) -> Graph:
        """Build the graph from the raw files."""
        raise NotImplementedError

    @property
    def raw_file_names(self) -> list[str]:
        return [file.name for file in self.files]

    @property
    def processed_file_names(self) -> str:
        return f"data_v{PROCESSED_FORMAT}.pt"

    def download(self) -> None:
        if self.force_reload:
            self._fetch()

    def process(self) -> None:
        data = self.read(*map(Path, self.raw_paths))
        if self.pre_transform is not None:
            data = self.pre_transform(data)
        with atomic_write(self.processed_paths[0]) as file:
            torch_save((data.to_dict(), None, type(data)), file)
        with atomic_write(self._origin_path) as file:
            file.write(json.dumps(self._origin(), indent=2).encode())

    def _fetch(self) -> None:
        wanted = set(self.raw_file_names)
        fetch([file for file in self.files if file.name in wanted], Path(self.raw_dir))

    @property
    def _origin_path(self) -> Path:
        return Path(self.processed_dir, "origin.json")

    def _origin(self) -> dict[str, Any]:
        """Describe the processed file and what it is made from; raw files may have been deleted."""
        origin: dict[str, Any] = {
            "revision": self.revision,
            "pre_transform": re.sub(r" at 0x\w+", "", repr(self.pre_transform)),
        }
        for path in filter(Path.exists, map(Path, self.processed_paths + self.raw_paths)):
            with open(path, "rb") as file:
                origin[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
        return origin

    def _needs_processing(self) -> bool:
        processed = Path(self.processed_paths[0])
        if not zipfile.is_zipfile(processed):  # Missing, or cut short.
            return True
        stored, current = {}, self._origin()
        with suppress(FileNotFoundError, ValueError):
            stored = json.loads(self._origin_path.read_text())
        has_raw = all(map(os.path.exists, self.raw_paths))
        if stored.get(processed.name, current[processed.name]) != current[processed.name]:
            return True
        # Releases up to 0.2.0 noted no origin: with the raw files gone, only the revision is known.
        if current.items() <= stored.items() or not (stored or has_raw or self.revision > 1):
            return False
        problem = "its folder is read-only"
        try:
            if os.access(self.processed_dir, os.W_OK):
                self._fetch()
                return True
        except DownloadError as error:
            problem = str(error)
        warnings.warn(
            f"{processed} may be out of date, and is not rebuilt: {problem}", stacklevel=3
        )
        return False


class SplitDataset(SignedDataset):
    """A data set with an ``edge_part``: 0 for training, 1 for validation, and 2 for test."""

    def splits(self) -> Splits:
        """Return the published split in the form that :class:`RandomSplit` gives."""
        return _PublishedSplit()(self[0])


class _PublishedSplit(RandomSplit):
    def assign(self, data: Graph) -> Tensor:
        return labelled_store(data).edge_part
