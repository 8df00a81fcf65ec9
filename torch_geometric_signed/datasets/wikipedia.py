"""Votes on who becomes a Wikipedia administrator."""

import gzip
from pathlib import Path

import pandas as pd
import torch
from torch_geometric.data import Data

from torch_geometric_signed.datasets.base import SignedDataset
from torch_geometric_signed.datasets.snap import snap_file
from torch_geometric_signed.io.columns import seconds_since_1970, signed_graph

# Such as "23:13, 19 April 2013" or "19 Nov 2005". Three letters suffice, and survive most typos.
_SIGNATURE_DATE = (
    r"(?:(?P<clock>\d\d?:\d\d),? +)?(?P<day>\d\d?) +(?P<month>[A-Za-z]{3})\S* +(?P<year>\d{4})"
)


def _lines(path: Path, encoding: str) -> list[str]:
    # Not splitlines(), which also breaks at the byte 0x85 within names.
    with gzip.open(path, "rt", encoding=encoding, newline="\n") as file:
        return [line.rstrip("\r\n") for line in file]


def _graph(votes: pd.DataFrame) -> Data:
    sign = torch.tensor(votes["sign"].to_numpy())
    return signed_graph(votes["voter"], votes["candidate"], sign, time=votes["time"])


class WikiElec(SignedDataset):
    """114,040 votes among 7,194 editors up to 2008, of which 6,960 are neutral.

    ``edge_election`` numbers each vote's election; a candidate who stood twice may have repeated
    edges. Eleven votes are dated decades after the data was collected, and get the median time of
    their election. From Leskovec, Huttenlocher and Kleinberg, "Signed Networks in Social Media",
    CHI 2010. Arguments as in :class:`SignedDataset`.
    """

    name, revision = "wiki-elec", 2
    files = snap_file(
        "wikiElec.ElecBs3.txt.gz",
        "b62b9a64e8605b81632a66295cd4e01c99784ae46ea428c59d18deabca042c89",
    )

    def read(self, *paths: Path) -> Data:
        rows, election, candidate = [], -1, -1
        for line in _lines(paths[0], "latin-1"):
            kind, *cells = line.split("\t")
            if kind == "U":
                election, candidate = election + 1, int(cells[0])
            elif kind == "V":
                sign, voter, time = cells[:3]
                rows.append((int(voter), candidate, int(sign), time, election))
        votes = pd.DataFrame(rows, columns=["voter", "candidate", "sign", "time", "election"])
        # An election's own line T is no guide: it is often months away from the votes.
        dates = pd.to_datetime(votes["time"], format="ISO8601", errors="coerce")
        time = pd.Series(seconds_since_1970(dates)).where(dates.dt.year.between(2001, 2008))
        median = time.groupby(votes["election"]).transform("median")
        data = _graph(votes.assign(time=time.fillna(median)))
        data.edge_election = torch.tensor(votes["election"].to_numpy())
        return data


class WikiRfA(SignedDataset):
    """198,275 votes from 2003 to 2013, with user names as ids; votes without a voter are dropped.

    A vote without a readable date gets the first of January of its election's year. From West
    et al., "Exploiting Social Network Structure for Person-to-Person Sentiment Analysis", TACL
    2014. Arguments as in :class:`SignedDataset`.
    """

    name, revision = "wiki-rfa", 2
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
        parts = votes["time"].str.extract(_SIGNATURE_DATE)
        spelled = parts["day"] + parts["month"] + parts["year"] + " " + parts["clock"].fillna("0:0")
        time = pd.to_datetime(spelled, format="%d%b%Y %H:%M", errors="coerce")
        return _graph(votes.assign(time=time.fillna(pd.to_datetime(votes["year"], format="%Y"))))
