"""A file's format and its bytes, unpacked."""

import re
import zipfile
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import fsspec.compression
import pyarrow.parquet
from fsspec.utils import infer_compression

from torch_geometric_signed.io.graph_files import NETWORK_FORMATS, SPARSE_FORMATS
from torch_geometric_signed.io.options import ReadOptions, TableError

# Uncompressed. A hundred million edges take about half of this.
MAX_BYTES = 4 << 30
# A file that unpacks to more than this is measured before it is kept in memory.
_UNMEASURED_BYTES = 1 << 26

_CONTAINERS = {".parquet": "parquet", ".pq": "parquet", ".xlsx": "xlsx", ".xlsm": "xlsx"}
# RecBole's tables of friends end in .net too.
_PAJEK = re.compile(rb"\*vertices", re.IGNORECASE)
_OTHER_FORMATS = re.compile(
    r"\.(7z|arrow|db|dl|docx?|dot|dta|feather|gdf|gexf|gt|gv|h5|hdf5|html?|jsonl?|mat|ndjson|npy"
    r"|numbers|ods|pdf|pickle|pkl|pth?|rar|rdata|rds|sav|sqlite3?|tar|tgz|xlsb?|xml|ya?ml)"
)


def read_file(path: Path, options: ReadOptions) -> tuple[bytes, str]:
    """Return the content, and ``"text"``, ``"parquet"``, ``"xlsx"`` or a graph format's name."""
    compression = infer_compression(path.name.lower())
    name = path.stem if compression else path.name
    with open(path, "rb") as file:
        _check_size(path.stat().st_size)
        if compression == "zip":
            members = zipfile.ZipFile(file).namelist()
            if len(members) != 1:
                raise TableError("the archive must hold exactly one file; unpack it")
            name = members[0]
        suffix = Path(name).suffix.lower()
        if options.format is None and _OTHER_FORMATS.fullmatch(suffix):
            raise TableError(
                f"{suffix} files cannot be read; save it as CSV, xlsx, Parquet, GraphML, GML, "
                "Pajek, Matrix Market or SciPy's npz, or set the option 'format' if it is one"
            )
        with fsspec.compression.compr[compression](file, mode="rb") as stream:
            content = _unpacked(stream) if compression else stream.read()
    _check_size(len(content))

    form = _CONTAINERS.get(suffix, "text")
    if options.format not in (None, "table", "matrix"):
        form = options.format or form
    elif options.format is None and (suffix != ".net" or _PAJEK.search(content[:4096])):
        form = (NETWORK_FORMATS | SPARSE_FORMATS).get(suffix, form)
    if form in ("xlsx", "npz"):
        _check_size(sum(part.file_size for part in zipfile.ZipFile(BytesIO(content)).infolist()))
    elif form == "parquet":
        groups = pyarrow.parquet.read_metadata(BytesIO(content)).to_dict()["row_groups"]
        _check_size(sum(group["total_byte_size"] for group in groups))
    return content, form


def _unpacked(stream: BinaryIO) -> bytes:
    content = stream.read(_UNMEASURED_BYTES)
    size = len(content)
    while block := stream.read(_UNMEASURED_BYTES):
        size += len(block)
        _check_size(size)
    if size > len(content):
        stream.seek(0)
        return stream.read()
    return content


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TableError(f"is larger than the limit of {MAX_BYTES / 2**30:g} GiB, uncompressed")
