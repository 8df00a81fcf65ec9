"""Votes on who becomes a Wikipedia administrator."""

import gzip
from pathlib import Path

import pandas as pd
import torch
from torch_geometric.data import Data

from torch_geometric_signed.datasets.base import SignedDataset
from torch_geometric_signed.datasets.snap import snap_file
from torch_geometric_signed.io.columns import signed_graph


def _lines(path: Path, encoding: str) -> list[str]:
    # Not splitlines(), which also breaks at the byte 0x85 within names.
    with gzip.open(path, "rt", encoding=encoding, newline="\n") as file:
        return [line.rstrip("\r\n") for line in file]


def _graph(votes: pd.DataFrame) -> Data:
    sign = torch.tensor(votes["sign"].to_numpy())
    return signed_graph(votes["voter"], votes["candidate"], sign, time=votes["time"])


class WikiElec(SignedDataset):
    """114,040 votes among 7,194 editors up to 2008, of which 6,960 are neutral.

    A candidate who stood twice may have repeated edges. A vote dated after its election closed,
    or over a year before, gets the closing time. From Leskovec, Huttenlocher and Kleinberg,
    "Signed Networks in Social Media", CHI 2010. Arguments as in :class:`SignedDataset`.
    """

    name = "wiki-elec"
    files = snap_file(
        "wikiElec.ElecBs3.txt.gz",
        "b62b9a64e8605b81632a66295cd4e01c99784ae46ea428c59d18deabca042c89",
    )

    def read(self, *paths: Path) -> Data:
        rows = []
        election: dict[str, str] = {}
        for line in _lines(paths[0], "latin-1"):
            kind, *cells = line.split("\t")
            if kind == "V":
                sign, voter, time = cells[:3]
                rows.append((int(voter), int(election["U"]), int(sign), time, election["T"]))
            elif cells:
                election[kind] = cells[0]
        votes = pd.DataFrame(rows, columns=["voter", "candidate", "sign", "time", "closed"])
        time, closed = (
            pd.to_datetime(votes[name], format="ISO8601", errors="coerce")
            for name in ("time", "closed")
        )
        is_possible = time.between(closed - pd.Timedelta(days=365), closed)
        return _graph(votes.assign(time=time.where(is_possible, closed)))


class WikiRfA(SignedDataset):
    """198,275 votes from 2003 to 2013, with user names as ids; votes without a voter are dropped.

    A vote without a readable date gets the first of January of its election's year. From West
    et al., "Exploiting Social Network Structure for Person-to-Person Sentiment Analysis", TACL
    2014. Arguments as in :class:`SignedDataset`.
    """

    name = "wiki-rfa"
    files = snap_file(
        "wiki-RfA.txt.gz", "88d53196fb2564a2e20286dbba818832f718cc352bb181a2101d23d2556f0862"
    )

    def read(self, *paths: Path) -> Data:
        rows, vote = [], {}
        for line in _lines(paths[0], "utf-8"):
            key, _, value = line.partition(":")
            vote[key] = value.strip()
            if key == "DAT" and vote["SRC"]:
                rows.append((vote["SRC"], vote["TGT"], int(vote["VOT"]), vote["DAT"], vote["YEA"]))
        votes = pd.DataFrame(rows, columns=["voter", "candidate", "sign", "time", "year"])
        time = pd.to_datetime(votes["time"], format="%H:%M, %d %B %Y", errors="coerce")
        data = _graph(votes.assign(time=time.fillna(pd.to_datetime(votes["year"], format="%Y"))))
        data.node_id = data.node_id.tolist()  # A list loads without running pickled code.
        return data
