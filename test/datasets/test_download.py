import gzip
import hashlib
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from torch_geometric_signed.datasets import BitcoinAlpha, DownloadError, FilmTrust
from torch_geometric_signed.datasets.download import MIRROR_VARIABLE, RawFile
from torch_geometric_signed.graph import LINKS, RATES

NAME = BitcoinAlpha.files[0].name
CONTENT = gzip.compress(b"70,1,10,1407470400\n1,430,-3,1376539200.5\n")


class Handler(SimpleHTTPRequestHandler):
    def copyfile(self, source, output):
        output.write(source.read(10 if "cut" in self.path else -1))

    def log_message(self, *args):
        pass


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Serve a folder on the loopback address, and point the data set at it."""
    folder = tmp_path / "served"
    (folder / "cut").mkdir(parents=True)
    for path in (folder / NAME, folder / "cut" / NAME):
        path.write_bytes(CONTENT)
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    file = RawFile(NAME, f"{url}/{NAME}", hashlib.sha256(CONTENT).hexdigest())
    monkeypatch.setattr(BitcoinAlpha, "files", (file,))
    monkeypatch.delenv(MIRROR_VARIABLE, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield folder, url
    server.shutdown(), server.server_close()


def test_download_keeps_ids_weights_and_times(served, tmp_path):
    data = BitcoinAlpha(tmp_path)[0]
    assert data.node_id[data.edge_index].tolist() == [[70, 1], [1, 430]]
    assert (data.edge_sign * data.edge_weight).tolist() == [10, -3]
    assert data.edge_time.tolist() == [1407470400, 1376539200.5]


@pytest.mark.parametrize(
    ("fault", "cause"), [("gone", "404"), ("cut", "broke off"), ("", "checksum")]
)
def test_a_failed_download_leaves_nothing_and_says_what_to_do(
    served, tmp_path, monkeypatch, fault, cause
):
    folder, url = served
    (folder / NAME).write_bytes(CONTENT + b"x")
    monkeypatch.setenv(MIRROR_VARIABLE, f"{url}/{fault}")
    raw = tmp_path / "bitcoin-alpha" / "raw"
    with pytest.raises(DownloadError, match=cause) as error:
        BitcoinAlpha(tmp_path)
    assert f"Get {NAME}" in str(error.value) and str(raw) in str(error.value)
    assert not list(raw.iterdir())


def test_a_folder_as_mirror(served, tmp_path, monkeypatch):
    monkeypatch.setenv(MIRROR_VARIABLE, str(served[0].rename(tmp_path / "a mirror")))
    assert BitcoinAlpha(tmp_path)[0].num_edges == 2


def test_raw_and_processed_files_in_place_need_no_download(served, tmp_path):
    raw = tmp_path / "bitcoin-alpha" / "raw" / NAME
    raw.parent.mkdir(parents=True)
    (served[0] / NAME).rename(raw)
    assert BitcoinAlpha(tmp_path)[0].num_edges == 2
    raw.unlink()
    assert BitcoinAlpha(tmp_path)[0].num_edges == 2


def test_zip_archive_with_a_user_known_only_from_the_links(served, tmp_path, monkeypatch):
    folder, url = served
    members = {"ratings.txt": b"5 1 2\n6 1 3.5\n", "trust.txt": b"5 9 1\n"}
    with zipfile.ZipFile(folder / "filmtrust.zip", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    files = [
        RawFile(n, f"{url}/filmtrust.zip", hashlib.sha256(c).hexdigest())
        for n, c in members.items()
    ]
    monkeypatch.setattr(FilmTrust, "files", files)
    data = FilmTrust(tmp_path)[0]
    assert data[RATES].rating.tolist() == [2, 3.5]
    assert data["user"].node_id[data[LINKS].edge_index].tolist() == [[5], [9]]
