import os
from collections.abc import Callable
from pathlib import Path

import torch
from torch_geometric.data import InMemoryDataset

from torch_geometric_signed.datasets.download import RawFile, fetch
from torch_geometric_signed.graph import Graph
from torch_geometric_signed.io.atomic import atomic_write

# Raise this when a processed file changes its layout: older ones are then built again.
PROCESSED_FORMAT = 1


def default_root() -> Path:
    """Return the command's data folder: ``$PYG_SIGNED_DATA``, or a folder in ``~/.cache``."""
    return Path(os.environ.get("PYG_SIGNED_DATA") or "~/.cache/torch_geometric_signed").expanduser()


class SignedDataset(InMemoryDataset):
    """A data set of one graph, kept in ``root/<name>/raw`` and ``root/<name>/processed``.

    Args:
        root: The folder for all data sets.
        transform: Applied to the graph at every access.
        pre_transform: Applied to the graph once, before it is stored.
        force_reload: Process the raw files again.
    """

    name: str
    files: tuple[RawFile, ...]

    def __init__(
        self,
        root: str | os.PathLike[str],
        transform: Callable | None = None,
        pre_transform: Callable | None = None,
        force_reload: bool = False,
    ) -> None:
        folder = os.path.join(root, self.name)
        super().__init__(folder, transform, pre_transform, log=False, force_reload=force_reload)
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
        if self.force_reload or not os.path.exists(self.processed_paths[0]):
            wanted = set(self.raw_file_names)
            fetch([file for file in self.files if file.name in wanted], Path(self.raw_dir))

    def process(self) -> None:
        data = self.read(*map(Path, self.raw_paths))
        if self.pre_transform is not None:
            data = self.pre_transform(data)
        with atomic_write(self.processed_paths[0]) as file:
            torch.save((data.to_dict(), None, type(data)), file)
