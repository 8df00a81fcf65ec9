"""Tensors that live in a file, so that the processes of one machine share one copy."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from tempfile import NamedTemporaryFile

import torch

from torch_geometric_signed.io.atomic import torch_save
from torch_geometric_signed.train.distributed import ALONE, Ranks


def memory_mapped[T](
    build: Callable[[], T], folder: str | os.PathLike[str], ranks: Ranks = ALONE
) -> T:
    """Build something that holds CPU tensors, and return it with them mapped from a file.

    The file is private, and has no name by the time this returns, so nothing is left behind. The
    system reads its pages when they are used, and drops them when memory is short.

    Args:
        build: Returns a graph, a sampler, or anything else that can be pickled.
        folder: Where the file takes up space for as long as the result lives.
        ranks: Of these, the first on each machine builds, and the others map its file.

    Example:
        >>> from tempfile import gettempdir
        >>> memory_mapped(lambda: {"x": torch.arange(3)}, gettempdir())
        {'x': tensor([0, 1, 2])}
    """
    with ExitStack() as stack:
        path = None
        if ranks.local_rank == 0:
            file = stack.enter_context(NamedTemporaryFile(dir=folder, suffix=".mapped"))
            torch_save(build(), file)
            file.flush()
            path = file.name
        path = ranks.gather(path)[ranks.rank - ranks.local_rank]
        out = torch.load(path, mmap=True, weights_only=False)
        ranks.gather(None)  # All have it open before it loses its name.
    return out
