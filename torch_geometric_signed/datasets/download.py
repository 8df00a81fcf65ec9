import hashlib
import os
import zipfile
from http.client import HTTPException
from io import BytesIO
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

from tqdm.auto import tqdm

from torch_geometric_signed.io.atomic import atomic_write

MIRROR_VARIABLE = "PYG_SIGNED_MIRROR"


class DownloadError(OSError):
    """A raw file could not be had; the message says where to put it by hand."""


class RawFile(NamedTuple):
    """A data set's file: its name, its address or that of its zip archive, and its checksum."""

    name: str
    url: str
    sha256: str | None
    is_manual: bool = False  # The address is a page for people; only a mirror can serve the file.


def fetch(files: list[RawFile], folder: Path) -> None:
    """Download the files that the folder lacks; each appears whole and checked, or not at all."""
    downloads: dict[str, bytes] = {}
    for file in files:
        if (folder / file.name).exists():
            continue
        url = _mirrored(file)
        try:
            if file.is_manual and url == file.url:
                raise ValueError("it must be downloaded by hand")
            if url not in downloads:
                downloads[url] = _read(url)
            content = _unpack(downloads[url], file.name) if url.endswith(".zip") else downloads[url]
            if file.sha256 not in (None, hashlib.sha256(content).hexdigest()):
                raise ValueError(f"its SHA-256 checksum is not {file.sha256}")
        except (OSError, HTTPException, ValueError, zipfile.BadZipFile) as error:
            raise DownloadError(
                f"Could not get {url} ({error}). Get {file.name} from {file.url} and put it in "
                f"{folder.resolve()}, or set {MIRROR_VARIABLE} to a URL or folder that has it"
            ) from error
        folder.mkdir(parents=True, exist_ok=True)
        with atomic_write(folder / file.name) as out:
            out.write(content)


def _mirrored(file: RawFile) -> str:
    mirror = os.environ.get(MIRROR_VARIABLE)
    name = file.name if file.is_manual else file.url.rpartition("/")[2]
    if not mirror:
        return file.url
    if "://" in mirror:
        return f"{mirror.rstrip('/')}/{name}"
    folder = Path(mirror).expanduser().resolve()
    return (folder / (name if (folder / name).exists() else file.name)).as_uri()


def _read(url: str) -> bytes:
    content = bytearray()
    with urlopen(url, timeout=60) as response:
        size = int(response.headers.get("Content-Length", 0)) or None
        name = url.rpartition("/")[2]
        with tqdm(total=size, desc=name, unit="B", unit_scale=True, disable=None) as bar:
            while block := response.read(1 << 16):
                content += block
                bar.update(len(block))
    if size not in (None, len(content)):
        raise ValueError(f"it broke off after {len(content)} of {size} bytes")
    return bytes(content)


def _unpack(archive: bytes, name: str) -> bytes:
    with zipfile.ZipFile(BytesIO(archive)) as members:
        for member in members.namelist():
            if member.rpartition("/")[2] == name:
                return members.read(member)
    raise ValueError(f"the archive has no {name}")
