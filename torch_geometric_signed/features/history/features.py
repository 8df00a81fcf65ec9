import numpy as np
from torch import Tensor

from torch_geometric_signed.features.base import Ends, PairFeatures, names
from torch_geometric_signed.features.camps import Camps
from torch_geometric_signed.features.degrees import SIGNS
from torch_geometric_signed.features.factors import SignFactors
from torch_geometric_signed.features.history.history import (
    GIVEN,
    HALF_LIVES,
    NETWORK,
    RECEIVED,
    History,
)
from torch_geometric_signed.features.history.snapshots import Snapshots
from torch_geometric_signed.features.paths import STEPS
from torch_geometric_signed.features.tendencies import Tendencies

#: A longer wait, as a share of the span, counts as this one.
LONGEST_WAIT = 0.2
# Common neighbours are sought among so many of one end's latest links in each direction.
_NEIGHBORS = 24
# A record's partners are those of so many of its latest links.
_PARTNERS = 8
# The half-lives of recent triads, and of the partners' own records.
_MEDIUM, _SLOW = 3, 4
# The records that a pair reads: two of its source, two of its target, and the network's.
_RECORDS = np.array([GIVEN, RECEIVED, GIVEN, RECEIVED, NETWORK])
# Pairs whose features are worked out together.
_BLOCK = 1 << 13


class HistoryFeatures:
    """What a :class:`History` says about links that are yet to come.

    A pair gets the fading counts, strengths and ages of what each end has given and received, the
    same for the whole network, the records of their latest partners, its own latest links both
    ways, its triads, and the tendencies, factors and camps of the latest snapshot. All stand as of
    the last link that was seen, and ``wait`` says how long after that the new link comes.

    Args:
        history: It may grow afterwards.
        least_wait: The usual time between two moments; a shorter wait counts as this.
        x: The nodes' attributes, if they have any. The last row stands for all further nodes.
    """

    def __init__(self, history: History, least_wait: float = 0.0, x: Tensor | None = None) -> None:
        self.history, self.least_wait = history, least_wait
        self.x = np.empty((1, 0), np.float32) if x is None else x.cpu().numpy()
        evidence = PairFeatures(Ends(Tendencies(), Tendencies()), SignFactors(), Camps())
        self._snapshots = Snapshots(history, evidence)
        fading = names(["positive", "negative", "balance", "strength"], range(len(HALF_LIVES)))
        latest = ["sign", "strength", "recency"]
        record = [*fading, *names(["latest"], latest), "earliest_recency"]
        traits = ["count", "kindness", "standing", "activity"]
        self.columns = [
            *names(["first", "second"], ["given", "received"], record),
            *names(["network_balance"], range(len(HALF_LIVES) - 1)),
            "wait",
            *names(["repeat", "reverse"], latest),
            *names(["first", "second"], ["given", "received"], SIGNS, ["partners"], traits),
            *names(["triads", "recent_triads"], STEPS, STEPS),
            *evidence.columns,
            *names(["first_x", "second_x"], range(self.x.shape[1])),
        ]

    def __call__(
        self, pairs: np.ndarray, time: np.ndarray, seen: np.ndarray | None = None
    ) -> np.ndarray:
        """Return ``[P, len(columns)]`` for ``[2, P]`` pairs that link at these times.

        Each sees the links before its time, or else the first ``seen`` links.
        """
        seen = self.history.seen_before(time) if seen is None else seen
        out, order = np.empty((len(time), len(self.columns)), np.float32), seen.argsort()
        for start in range(0, len(order), _BLOCK):  # In order, so that each snapshot is built once.
            rows = order[start : start + _BLOCK]
            out[rows] = self._block(pairs[:, rows], time[rows], seen[rows])
        return out

    def _block(self, pairs: np.ndarray, time: np.ndarray, seen: np.ndarray) -> np.ndarray:
        history, count = self.history, len(time)
        now = np.where(seen > 0, history.padded.time[seen - 1], time)
        nodes = np.array([pairs[0], pairs[0], pairs[1], pairs[1], np.zeros_like(seen)]).T
        records = _RECORDS[None].repeat(count, axis=0).ravel()
        sums, link, first_time = history.record(nodes.ravel(), records, seen.repeat(5))
        positive, negative, strength = sums.transpose(1, 0, 2)
        total = positive + negative
        first_recency = self._recency(now.repeat(5) - first_time) * (link >= 0)
        by_record = [
            np.log1p(positive) / 2,
            np.log1p(2 * negative),
            2 * (positive - negative) / (total + 0.5),
            1.5 * strength / (total + 0.5),
            self._of_links(link, now.repeat(5)),
            first_recency[:, None],
        ]
        table = np.concatenate(by_record, axis=1).reshape(count, 5, -1)
        own = history.last_link(pairs.T.ravel(), pairs[::-1].T.ravel(), seen.repeat(2))
        wait = (time - now).clip(self.least_wait, LONGEST_WAIT * history.span)
        columns = [
            table[:, :4].reshape(count, -1),
            by_record[2][4::5, :-1],
            -self._recency(wait)[:, None],
            self._of_links(own, now.repeat(2)).reshape(count, -1),
            self._partners(nodes[:, :4], seen),
            self._triads(pairs, seen, now, total[:, -1].reshape(count, 5)),
            self._snapshots(pairs, seen),
            *self.x.take(pairs, axis=0, mode="clip"),
        ]
        return np.concatenate(columns, axis=1)

    def _recency(self, age: np.ndarray) -> np.ndarray:
        """Return about 5 for what has just happened, and 1 for what is a whole span old."""
        return 1 - np.log(np.abs(age) / self.history.span + 1e-7) / 4

    def _of_links(self, link: np.ndarray, now: np.ndarray) -> np.ndarray:
        """Return the sign, the strength and the recency of links, or zeros for the number -1."""
        links = self.history.padded.take(link)
        recency = self._recency(now - links.time) * (link >= 0)
        return np.array([links.sign, self.history.strength(links), recency]).T

    def _partners(self, nodes: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """Describe, for each of a pair's four records, the other ends of its latest links."""
        history, count, seen = self.history, nodes.size, seen.repeat(4)
        recent = history.latest_links(nodes.ravel(), np.arange(count) % 2, seen, _PARTNERS)
        records = np.arange(2 * len(recent.link)) % 2
        asked = recent.partner.repeat(2), records, seen[recent.owner].repeat(2)
        positive, negative = history.counts(*asked, _SLOW).reshape(2, -1, 2)
        total = positive + negative
        traits = [1, *((positive - negative) / (total + 1)).T, np.log1p(total.sum(axis=1)) / 2]
        cell = 2 * recent.owner + (history.padded.sign[recent.link] < 0)
        weight = np.exp2(-recent.rank / 3)
        share, *sums = (np.bincount(cell, weight * trait, 2 * count) for trait in traits)
        return np.array([share / 2, *(sums / (share + 0.3))]).T.reshape(len(nodes), -1)

    def _triads(
        self, pairs: np.ndarray, seen: np.ndarray, now: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        """Count the two-step paths by kind, plainly and by how recent their two links are."""
        history, links = self.history, self.history.padded
        swap = counts[:, 0] + counts[:, 1] > counts[:, 2] + counts[:, 3]
        start, goal = np.where(swap, pairs[::-1], pairs)
        records = np.arange(2 * len(seen)) % 2
        recent = history.latest_links(start.repeat(2), records, seen.repeat(2), _NEIGHBORS)
        pair, is_received = recent.owner >> 1, recent.owner & 1
        near, middle = recent.link, recent.partner
        ends = np.array([goal[pair], middle])
        far = history.last_link(ends.T.ravel(), ends[::-1].T.ravel(), seen[pair].repeat(2))
        is_third = (middle != start[pair]) & (middle != goal[pair])
        found = ((far >= 0) & is_third.repeat(2)).nonzero()[0]
        pair, near, far = pair[found >> 1], near[found >> 1], far[found]
        # Each link's kind of step, as seen from its own end of the pair.
        near_kind = 2 * is_received[found >> 1] + (links.sign[near] < 0)
        far_kind = 2 * (found & 1) + (links.sign[far] < 0)
        first, second = np.where(swap[pair], [far_kind, near_kind], [near_kind, far_kind])
        cell = pair * 16 + first * 4 + (second ^ 2)
        age = now[pair] - np.minimum(links.time[near], links.time[far])
        weights = None, np.exp2(-age / (HALF_LIVES[_MEDIUM] * history.span))
        sums = [np.bincount(cell, w, 16 * len(seen)).reshape(-1, 16) for w in weights]
        return np.log1p(np.concatenate(sums, axis=1))
