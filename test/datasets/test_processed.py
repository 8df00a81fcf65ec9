"""When a processed file is used, and when it is built again."""

import gzip

import pytest
import torch

from torch_geometric_signed.datasets import BitcoinAlpha
from torch_geometric_signed.datasets.download import MIRROR_VARIABLE
from torch_geometric_signed.transforms import ToUndirectedSigned


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A data set of one edge that has been processed, and an empty mirror."""
    monkeypatch.setenv(MIRROR_VARIABLE, str(tmp_path / "empty"))
    (tmp_path / "bitcoin-alpha" / "raw").mkdir(parents=True)
    write_raw(tmp_path / "bitcoin-alpha", -3)
    BitcoinAlpha(tmp_path)
    return tmp_path / "bitcoin-alpha"


def raw(folder):
    return folder / "raw" / BitcoinAlpha.files[0].name


def write_raw(folder, rating):
    raw(folder).write_bytes(gzip.compress(f"1,2,{rating},1407470400\n".encode()))


def weights(folder, **options):
    return BitcoinAlpha(folder.parent, **options)[0].edge_weight.tolist()


def as_released_in_0_2(folder):
    """Leave a processed file without an origin, whose weight tells it from a new one."""
    (folder / "processed" / "origin.json").unlink()
    content = torch.load(folder / "processed" / "data_v1.pt", weights_only=False)
    content[0]["edge_weight"] += 100
    torch.save(content, folder / "processed" / "data_v1.pt")


def test_an_intact_file_is_not_built_again(folder, monkeypatch):
    monkeypatch.delattr(BitcoinAlpha.__base__, "read")
    assert weights(folder) == [3]


def test_a_changed_raw_file_or_pre_transform(folder):
    write_raw(folder, -4)
    assert weights(folder) == [4]
    assert weights(folder, pre_transform=ToUndirectedSigned()) == [4, 4]


def test_a_damaged_file(folder):
    path = folder / "processed" / "data_v1.pt"
    whole, three = path.read_bytes(), torch.tensor(3.0).numpy().tobytes()
    for content in (b"", whole[:-30], whole.replace(three, bytes(4))):
        path.write_bytes(content)
        assert weights(folder) == [3]


def test_a_file_of_an_earlier_release_is_rebuilt_from_its_raw_file(folder):
    as_released_in_0_2(folder)
    assert weights(folder) == [3]


def test_a_file_of_an_earlier_release_opens_without_its_raw_file(folder, monkeypatch):
    as_released_in_0_2(folder)
    raw(folder).unlink()
    assert weights(folder) == [103]
    monkeypatch.setattr(BitcoinAlpha, "revision", 2)
    with pytest.warns(UserWarning, match="out of date"):
        assert weights(folder) == [103]
