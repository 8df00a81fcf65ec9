from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from torch_geometric_signed.features.history.index import AsOfIndex, GrowingArray

#: The half-lives of the fading sums, as shares of a history's ``span``. Over five years they are
#: about an hour, a day, a week, a month, half a year, and for ever.
HALF_LIVES = np.array([2.5e-5, 5e-4, 4e-3, 1 / 60, 0.1, np.inf])
#: Each link is entered in three records: of what its source has given, of what its target has
#: received, and of the whole network.
GIVEN, RECEIVED, NETWORK = range(3)
_RECORDS = 3
# Entries whose sums are worked out together.
_BLOCK = 1 << 13


class Links(NamedTuple):
    """Columns of one length. Nodes are numbers from 0, and signs are 1 or -1."""

    source: np.ndarray
    target: np.ndarray
    sign: np.ndarray
    weight: np.ndarray
    time: np.ndarray

    @property
    def pairs(self) -> np.ndarray:
        return np.array([self.source, self.target])

    def take(self, rows: np.ndarray | slice) -> "Links":
        return Links(*(column[rows] for column in self))

    def join(self, other: "Links") -> "Links":
        return Links(*map(np.concatenate, zip(self, other, strict=True)))


class Recent(NamedTuple):
    """The latest links of several records, in one list."""

    owner: np.ndarray  # The record's position.
    link: np.ndarray
    partner: np.ndarray  # The link's other end.
    rank: np.ndarray  # 0 for the record's very latest link.


class LinkLog:
    """Links in the order of their arrival, which are appended at an amortised cost."""

    def __init__(self) -> None:
        dtypes = np.int64, np.int64, np.int8, np.float32, np.float64
        self._columns = [GrowingArray(dtype) for dtype in dtypes]
        #: The links and further rows, such that the number -1 gives one that is 0 throughout.
        self.padded = Links(*(column.padded for column in self._columns))

    def __len__(self) -> int:
        return self._columns[0].size

    @property
    def links(self) -> Links:
        return Links(*(column.rows for column in self._columns))

    def update(self, links: Links) -> None:
        for column, values in zip(self._columns, links, strict=True):
            column.append(values)
        self.padded = Links(*(column.padded for column in self._columns))


class History(LinkLog):
    """Signed links in the order of their times, with sums that fade as time passes.

    Each entry keeps the sums as they stood after it. So a question about any earlier moment costs
    as little as one about the present, and training, backtests and serving all ask the same way.
    A moment is given as ``seen``, the number of links that are known at it.

    Args:
        span: A length of time that is long for this network, in the unit of its times.
        weight_unit: A usual weight.

    Example:
        >>> history, pair = History(span=100.0), (np.array([0]), np.array([1]))
        >>> for sign, time in ((1, 5.0), (-1, 9.0)):
        ...     history.update(Links(*pair, np.array([sign]), np.ones(1), np.array([time])))
        >>> history.last_link(*pair, history.seen_before(np.array([9.0])))
        array([0])
    """

    def __init__(self, span: float, weight_unit: float = 1.0) -> None:
        self.span, self.weight_unit = span, weight_unit
        self._rates = np.log(0.5) / (HALF_LIVES * span)
        #: How often the past has changed, after which nothing derived from it holds.
        self.revision = -1
        self.clear()

    def clear(self) -> None:
        super().__init__()
        self._records, self._pairs = AsOfIndex(), AsOfIndex()
        # For each entry: the positive links, the negative ones and their strengths, by half-life.
        self._sums = GrowingArray(np.float64, 3, len(HALF_LIVES))
        self._first_times = GrowingArray(np.float64)
        self.revision += 1

    @property
    def latest_time(self) -> float:
        return float(self.padded.time[len(self) - 1]) if len(self) else -np.inf

    def update(self, links: Links) -> None:
        """Take in links. A pair has one link at one time: the last that was given.

        Links that are there already change nothing. A late or corrected link is put in its place,
        for which all sums are worked out again.
        """
        links = _in_order(links._replace(weight=links.weight.astype(np.float32)))
        if len(links.time) and links.time[0] <= self.latest_time:
            seen = self.links.time.searchsorted(links.time, side="right")
            held = self.padded.take(self.last_link(links.source, links.target, seen))
            has_slot = (held.sign != 0) & (held.time == links.time)
            is_new = ~has_slot | (held.sign != links.sign) | (held.weight != links.weight)
            changes_past = (is_new & (has_slot | (links.time < self.latest_time))).any()
            links = links.take(is_new)
            if changes_past:
                links = _in_order(self.links.join(links))
                self.clear()
        if len(links.time):
            self._append(links)

    def seen_before(self, time: np.ndarray) -> np.ndarray:
        """Count the links before each time, so that those of one moment do not see each other."""
        return self.padded.time[: len(self)].searchsorted(time)

    def strength(self, links: Links) -> np.ndarray:
        """Return signed weights in a form in which their unit and their outliers do not matter."""
        return links.sign * np.arcsinh(links.weight.astype(float) / self.weight_unit)

    def last_link(self, source: np.ndarray, target: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """Return the number of the latest link from each source to its target, or -1."""
        return self._pairs.last(source << 32 | target, seen)

    def latest_links(
        self, node: np.ndarray, record: np.ndarray, seen: np.ndarray, limit: int
    ) -> Recent:
        """List the ``limit`` latest links that each node has given or received."""
        owner, entry, rank = self._records.latest(node * _RECORDS + record, seen * _RECORDS, limit)
        link, links = entry // _RECORDS, self.padded
        return Recent(owner, link, links.source[link] + links.target[link] - node[owner], rank)

    def counts(self, node: np.ndarray, record: Any, seen: np.ndarray, half_life: int) -> np.ndarray:
        """Return the positive and the negative sums of :meth:`record` for one half-life."""
        entry = self._records.last(node * _RECORDS + record, seen * _RECORDS)
        age = self.padded.time[seen - 1] - self.padded.time[entry // _RECORDS]
        fading = np.exp(np.abs(age) * self._rates[half_life])
        return self._sums.padded[entry, :2, half_life].T * fading

    def record(
        self, node: np.ndarray, record: np.ndarray, seen: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return records' sums as of the last link seen, their latest links, and their first times.

        The sums are ``[n, 3, len(HALF_LIVES)]``. The network's record is that of the node 0.
        """
        entry = self._records.last(node * _RECORDS + record, seen * _RECORDS)
        link, time = entry // _RECORDS, self.padded.time
        sums = self._sums.padded[entry] * self._fading(time[seen - 1] - time[link])
        return sums, link, self._first_times.padded[entry]

    def _fading(self, age: np.ndarray) -> np.ndarray:
        return np.exp(np.abs(age)[:, None, None] * self._rates)

    def _append(self, links: Links) -> None:
        first = self._sums.size
        super().update(links)
        self._pairs.append(links.source << 32 | links.target)
        nodes = np.array([links.source, links.target, np.zeros_like(links.source)]).T
        keys = (nodes * _RECORDS + np.arange(_RECORDS)).ravel()
        self._records.append(keys)
        values = np.array([links.sign > 0, links.sign < 0, self.strength(links)]).T
        for start in range(0, len(keys), _BLOCK):
            entry = np.arange(start, min(start + _BLOCK, len(keys)))
            previous = self._records.last(keys[entry], first + entry)
            self._add_up(first + entry, previous, values[entry // _RECORDS])

    def _add_up(self, entry: np.ndarray, previous: np.ndarray, values: np.ndarray) -> None:
        """Store the sums of consecutive entries. Each round doubles how far back a sum reaches."""
        times, first = self.padded.time, entry[0]
        time = times[entry // _RECORDS]
        sums, first_time = values[:, :, None].repeat(len(HALF_LIVES), axis=2), time.copy()
        while len(open_ := (previous >= first).nonzero()[0]):
            other = previous[open_] - first
            sums[open_] += sums[other] * self._fading(time[open_] - time[other])
            first_time[open_], previous[open_] = first_time[other], previous[other]
        sums += self._sums.padded[previous] * self._fading(time - times[previous // _RECORDS])
        self._sums.append(sums)
        stored = self._first_times.padded[previous]
        self._first_times.append(np.where(previous < 0, first_time, stored))


def _in_order(links: Links) -> Links:
    """Sort links by time, and keep the last of those that share their pair and their time."""
    if len(links.time) < 2:
        return links
    slots = pd.DataFrame({"pair": links.source << 32 | links.target, "time": links.time})
    links = links.take(~slots.duplicated(keep="last").to_numpy())
    return links.take(links.time.argsort(kind="stable"))
