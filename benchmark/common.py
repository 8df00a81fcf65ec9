"""What the benchmarks share: data, isolated runs, and results."""

import json
import multiprocessing
import os
import platform
import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from torch_geometric_signed import datasets
from torch_geometric_signed.graph import Graph


def load(name: str) -> Graph:
    """Return a data set by name, from the folder that the command uses too."""
    return datasets.BY_NAME[name](datasets.default_root())[0]


def peak_gib() -> float:
    """Return the most memory that this process has held."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**30


def isolated(function: Callable[..., Any], *args: Any) -> Any:
    """Call a function in a fresh process, so that it has a peak memory of its own."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", "torch_geometric_signed.estimators"])
    with ProcessPoolExecutor(1, mp_context=context) as pool:
        return pool.submit(function, *args).result()


def write_json(path: str | None, rows: list[dict[str, Any]], device: str = "cpu") -> None:
    if path is not None:
        hardware = torch.cuda.get_device_name(device) if "cuda" in device else platform.machine()
        setup = {"device": hardware, "cores": os.cpu_count(), "threads": torch.get_num_threads()}
        Path(path).write_text(json.dumps({**setup, "torch": torch.__version__, "rows": rows}))


def print_means(rows: list[dict[str, Any]], keys: list[str], spread_of: str) -> None:
    """Print the mean over seeds of each figure, and the standard deviation of one."""
    groups = pd.DataFrame(rows).drop(columns="seed").groupby(keys, sort=False)
    table = groups.mean()
    table.insert(1, "+-", groups[spread_of].std())
    print(table.to_string(float_format="{:.4f}".format, na_rep=""))
