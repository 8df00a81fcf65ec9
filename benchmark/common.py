"""What the benchmarks share: data, isolated runs, and results."""

import json
import multiprocessing
import os
import pkgutil
import platform
import resource
import sys
from argparse import ArgumentTypeError
from collections.abc import Callable, Collection
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from torch_geometric_signed import datasets
from torch_geometric_signed.estimators import Recipe
from torch_geometric_signed.graph import Graph


def load(name: str) -> Graph:
    """Return a data set by name, from the folder that the command uses too."""
    return datasets.BY_NAME[name](datasets.default_root())[0]


def model_named(name: str) -> str | Recipe:
    """Return one of the estimators' names, or what ``module:attribute`` names: a user's recipe."""
    if ":" not in name:
        return name
    sys.path.append(os.getcwd())
    found = pkgutil.resolve_name(name)
    return found if isinstance(found, Recipe) else Recipe(found)


def method_among(known: Collection[str]) -> Callable[[str], str]:
    """Return an argument type that takes the known names and ``module:attribute``."""

    def check(name: str) -> str:
        try:
            if name in known or isinstance(model_named(name), Recipe):
                return name
        except (ImportError, AttributeError, ValueError) as error:
            raise ArgumentTypeError(f"{name}: {error}") from error
        raise ArgumentTypeError(f"{name!r} is neither module:attribute nor in {', '.join(known)}")

    return check


def hardware(device: str) -> str:
    return torch.cuda.get_device_name(device) if "cuda" in device else f"{platform.machine()} CPU"


def peak_gib() -> float:
    """Return the most memory that this process has held."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**30


def isolated(function: Callable[..., Any], *args: Any) -> Any:
    """Call a function in a fresh process, so that it has a peak memory of its own."""
    # CUDA does not survive a fork.
    context = multiprocessing.get_context("spawn" if torch.cuda.is_available() else "forkserver")
    multiprocessing.set_forkserver_preload(["__main__", "torch_geometric_signed.estimators"])
    with ProcessPoolExecutor(1, mp_context=context) as pool:
        return pool.submit(function, *args).result()


def write_json(path: str | None, rows: list[dict[str, Any]], device: str = "cpu") -> None:
    if path is not None:
        setup = {
            "device": hardware(device),
            "cores": os.cpu_count(),
            "threads": torch.get_num_threads(),
        }
        Path(path).write_text(json.dumps({**setup, "torch": torch.__version__, "rows": rows}))


def print_means(rows: list[dict[str, Any]], keys: list[str], spread_of: str) -> None:
    """Print the mean over seeds of each figure, and the standard deviation of one."""
    groups = pd.DataFrame(rows).drop(columns="seed").groupby(keys, sort=False)
    table = groups.mean()
    table.insert(1, "+-", groups[spread_of].std())
    print(table.to_string(float_format="{:.4f}".format, na_rep=""))
