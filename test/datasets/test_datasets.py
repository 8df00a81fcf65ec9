import bz2
import gzip
from functools import partial

import pandas as pd
import pytest
import torch
from helpers import REAL_DATA, needs_real_data
from torch.testing import assert_close

from torch_geometric_signed import datasets
from torch_geometric_signed.datasets.download import MIRROR_VARIABLE
from torch_geometric_signed.graph import LINKS, RATES, WRITES
from torch_geometric_signed.io import read_ratings
from torch_geometric_signed.transforms import TemporalSplit


@needs_real_data
@pytest.mark.parametrize(
    ("cls", "counts"),
    [
        (datasets.BitcoinAlpha, (3783, 22650, 1536)),
        (datasets.BitcoinOTC, (5881, 32029, 3563)),
        (partial(datasets.Slashdot, snapshot="090216"), (81867, 422349, 123322)),
        (datasets.Epinions, (131828, 717667, 123705)),
        (datasets.WikiElec, (7194, 83962, 23118)),
    ],
)
def test_real_networks_have_their_published_counts(cls, counts, tmp_path, monkeypatch):
    monkeypatch.setenv(MIRROR_VARIABLE, str(REAL_DATA / "snap"))
    data = cls(tmp_path)[0]
    assert (data.num_nodes, (data.edge_sign > 0).sum(), (data.edge_sign < 0).sum()) == counts
    if cls is datasets.WikiElec:
        years = pd.to_datetime(data.edge_time.numpy(), unit="s").year
        assert (years.min(), years.max()) == (2004, 2008)
        train, _, test = TemporalSplit(0, 0.2)(data)
        assert train.edge_time.max() < test.edge_label_time.min()


@needs_real_data
@pytest.mark.parametrize(
    ("cls", "folder", "counts"),
    [
        (datasets.FilmTrust, "filmtrust", (35497, 1853, 0.5, 4)),
        (datasets.CiaoDVD, "ciaodvd", (72665, 40133, 1, 5)),
        (datasets.EpinionsRatings, "epinions-massa", (664824, 487183, 1, 5)),
    ],
)
def test_real_ratings_have_their_published_counts(cls, folder, counts, tmp_path, monkeypatch):
    for path in (REAL_DATA / folder).iterdir():
        content = bz2.decompress(path.read_bytes()) if path.suffix == ".bz2" else path.read_bytes()
        (tmp_path / path.name.removesuffix(".bz2")).write_bytes(content)
    monkeypatch.setenv(MIRROR_VARIABLE, str(tmp_path))
    data = cls(tmp_path)[0]
    assert (data[RATES].num_edges, data[LINKS].num_edges, *data[RATES].rating.aminmax()) == counts


@needs_real_data
def test_the_real_sample_of_the_extended_epinions():
    folder = REAL_DATA / "extended-epinions-sample"
    data = read_ratings(
        *(folder / name for name in ("ratings.txt", "trust_data.txt", "author.txt"))
    )
    assert data[RATES].num_edges == 30633 and (data[RATES].rating == 6).sum() == 61
    assert [(data[LINKS].edge_sign == sign).sum() for sign in (1, -1)] == [460, 53]


def put(root, name, files, compress=True):
    raw = root / name / "raw"
    raw.mkdir(parents=True)
    for file, text in files.items():
        content = gzip.compress(text.encode()) if compress else text.encode()
        (raw / (f"{file}.gz" if compress else file)).write_bytes(content)


@pytest.mark.parametrize("compress", [False, True])
def test_extended_epinions_layout(tmp_path, compress):
    big = 2**53 + 1
    files = {
        "rating.txt": f"{big}\t7\t6\t0\t2001/01/10\t\t1\t2518365\n"
        f"12\t{big + 2}\t3\t1\t2001/01/11\t2002/01/01\t1\t\n",
        "user_rating.txt": f"7\t{big + 2}\t-1\t2001/01/10\n8\t7\t1\t2001/01/12\n",
        "mc.txt": f"12||5\n{big}|{big + 2}|\n99|7|4\n",
    }
    put(tmp_path, "extended-epinions", files, compress)
    data = datasets.ExtendedEpinions(tmp_path)[0]

    def ids(kind):
        return [data[kind[2 * k]].node_id[data[kind].edge_index[k]].tolist() for k in range(2)]

    assert ids(RATES) == [[7, big + 2], [big, 12]] and data[RATES].rating.tolist() == [5, 3]
    assert ids(LINKS) == [[7, 8], [big + 2, 7]] and data[LINKS].edge_sign.tolist() == [-1, 1]
    assert ids(WRITES) == [[big + 2], [big]]


def test_extended_epinions_asks_for_a_manual_download(tmp_path, monkeypatch):
    monkeypatch.delenv(MIRROR_VARIABLE, raising=False)
    with pytest.raises(datasets.DownloadError, match=r"by hand.*rating\.txt.*kaggle"):
        datasets.ExtendedEpinions(tmp_path)


def test_wiki_rfa_layout(tmp_path):
    block = "SRC:{}\nTGT:Zoë\nVOT:{}\nRES:1\nYEA:2013\nDAT:{}\nTXT:DAT: a comment\n\n"
    votes = [("NA", 1, "00:01, 1 January 2013"), ("", 1, ""), ("A: B", -1, "")]
    votes += [("NA", 1, date) for date in ("00:02, 1 Jan 2013", "2 Janry 2013 (UTC)")]
    put(tmp_path, "wiki-rfa", {"wiki-RfA.txt": "".join(block.format(*vote) for vote in votes)})
    data = datasets.WikiRfA(tmp_path)[0]
    assert list(data.node_id) == ["NA", "A: B", "Zoë"] and data.edge_sign[:2].tolist() == [1, -1]
    assert (data.edge_time - 1356998400).tolist() == [60, 0, 120, 86400]


def test_wiki_elec_keeps_each_possible_time(tmp_path):
    election = "E\t1\r\nT\t{}\r\nU\t{}\tname\r\nN\t-1\tUNKNOWN\r\n"
    days = [("2005-01-01", "2005-01-03", "2086-05-13"), ("2006-01-01",)]
    text = "".join(
        election.format("2004-06-01 00:00:00", 7)
        + "".join(f"V\t1\t{k}\t{day} 00:00:00\tvoter\r\n" for k, day in enumerate(own))
        for own in days
    )
    put(tmp_path, "wiki-elec", {"wikiElec.ElecBs3.txt": text})
    data = datasets.WikiElec(tmp_path)[0]
    dates = pd.to_datetime(data.edge_time.numpy(), unit="s").strftime("%Y-%m-%d").tolist()
    assert dates == ["2005-01-01", "2005-01-03", "2005-01-02", "2006-01-01"]
    assert data.edge_election.tolist() == [0, 0, 0, 1]


def test_slashdot_defaults_to_the_papers_snapshot(tmp_path):
    put(tmp_path, "slashdot-090221", {"soc-sign-Slashdot090221.txt": "# Nodes: 9\n0\t1\t-1\n"})
    assert datasets.Slashdot(tmp_path)[0].edge_sign.tolist() == [-1]
    with pytest.raises(ValueError, match="'090221', '090216', '081106'"):
        datasets.Slashdot(tmp_path, "2009")


def test_the_generated_network_is_what_it_says():
    data = datasets.generate_signed_network(200, 3000, num_factions=3, inconsistent=0.3, seed=4)
    source, target = data.faction[data.edge_index]
    assert_close((source == target) != (data.edge_sign > 0), data.edge_inconsistent)
    assert data.edge_inconsistent.sum() == 900 and data.edge_index.unique(dim=1).size(1) == 3000
    assert not data.has_self_loops()
    with pytest.raises(ValueError, match="too many"):
        datasets.generate_signed_network(4, 100)


def test_generated_ratings_are_seeded_and_follow_factions():
    data, again, other = (
        datasets.generate_social_ratings(100, 20, 1500, 300, seed=s) for s in (1, 1, 2)
    )
    assert_close(data.to_dict(), again.to_dict())
    assert not torch.equal(data[RATES].rating, other[RATES].rating)
    user, item = data[RATES].edge_index
    table = pd.DataFrame(
        {"faction": data["user"].faction[user], "item": item, "r": data[RATES].rating}
    )
    by_item, by_both = (
        table.groupby(keys)["r"].var().mean() for keys in ("item", ["item", "faction"])
    )
    assert by_both < 0.7 * by_item
