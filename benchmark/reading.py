"""Time read_edges on a generated file, beside the table libraries alone."""

import argparse
import timeit
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from torch_geometric_signed.io import read_edges


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    rows, rng = parser.parse_args().rows, np.random.default_rng(0)
    source, target = rng.integers(rows // 10, size=(2, rows))
    table = pa.table({"source": source, "target": target, "sign": rng.choice([1, -1], rows)})
    with TemporaryDirectory() as folder:
        path = Path(folder, "edges.csv")
        pa.csv.write_csv(table, path)
        readers = {
            "read_edges": lambda: read_edges(path),
            "pandas.read_csv": lambda: pd.read_csv(path),
            "pandas.read_csv, ids as text": lambda: pd.read_csv(path, dtype={0: str, 1: str}),
            "pyarrow.csv.read_csv": lambda: pa.csv.read_csv(path),
        }
        for name, read in readers.items():
            print(f"{name:30} {min(timeit.repeat(read, number=1, repeat=2)):.2f} s")


if __name__ == "__main__":
    main()
