"""The likes of alike users, friends and foes: short signed walks from a user to an item."""

import numpy as np
from scipy.sparse import csr_array, hstack

from torch_geometric_signed.features.base import names
from torch_geometric_signed.features.lists.feedback import LIKED, MET, Feedback, Interactions
from torch_geometric_signed.features.lists.rows import (
    owners,
    row_sums,
    rows_of,
    spans,
    strongest,
    thinned,
    with_entries,
    with_values,
)

# The most voters who are alike, who are linked in each direction, and who are two links away.
_ALIKE, _LINKED, _TWO_LINKS = 160, 100, 48
# The most entries that are read of a voter's likes and of an item's raters.
_MAX_LIKES, _MAX_RATERS = 256, 3000
# Users are alike by what they have met, or by what they have liked. Each way of weighing the
# voters has a column: "sharp" favours the most alike, and "light" those who have met few items.
# "two_links" holds friends of friends and foes of foes.
_PANELS = [
    *["met", "met_sharp", "met_light", "liked", "liked_sharp", "liked_light", "nearest"],
    *["friends", "alike_friends", "two_links", "foes", "followers"],
]
# What each panel counts in the plain score, which needs no training.
_PLAIN = {"friends": 0.5, "two_links": 0.25}
_PLAIN |= dict.fromkeys(["met_sharp", "met_light", "liked_sharp", "liked_light"], 1.0)
_PLAIN_WEIGHT = np.array([_PLAIN.get(panel, 0) for panel in _PANELS], np.float32)


class Voters:
    """Finds the users who have a say in a user's list."""

    def __init__(self, feedback: Feedback, views: list[Interactions]) -> None:
        self.likes = thinned(views[LIKED].matrix, _MAX_LIKES)
        self.damping = (feedback.user_count + 5).astype(np.float32) ** -0.5
        self.raters = [_raters(view, feedback.item_count) for view in views]
        raters_read = views[MET].histories @ np.diff(self.raters[MET].indptr).astype(float)
        #: For each user, the most others who can turn out to be alike.
        self.max_alike = raters_read.clip(max=feedback.shape[0])
        self.links_out = thinned(feedback.links, _LINKED)
        self.links_in = thinned(feedback.links.T.tocsr(), _LINKED)
        either = thinned((feedback.links + feedback.links.T).sign(), _LINKED)
        degree = np.diff(either.indptr)[either.indices]
        self.either_way = with_values(either, either.data / np.sqrt(degree + 3))

    def votes(self, users: np.ndarray, histories: list[csr_array]) -> "Votes":
        """Weigh the voters of these users, who have a history in each view."""
        overlaps = [own @ raters for own, raters in zip(histories, self.raters, strict=True)]
        links_out, links_in = rows_of(self.links_out, users), rows_of(self.links_in, users)
        two_steps = rows_of(self.either_way, users) @ self.either_way
        for others in (*overlaps, two_steps):
            others.data[others.indices == users[owners(others)]] = 0
        alike = [strongest(overlap, _ALIKE // len(overlaps)) for overlap in overlaps]
        groups = [links_out, links_in, strongest(two_steps, _TWO_LINKS), *alike]
        voters = hstack(groups, format="csr")
        group, voter = np.divmod(voters.indices, len(self.damping))
        sign, their_sign, two_links, *by_view = (
            voters.data * (group == g) for g in range(len(groups))
        )

        light, met, liked = self.damping[voter], by_view[MET], by_view[LIKED]
        overlap = np.zeros_like(sign)
        if links_out.nnz:
            overlap[group == 0] = overlaps[MET][owners(links_out), links_out.indices]
        met_sharp, liked_squared, is_friend = met * met * met, liked * liked, sign > 0
        panels = [
            *[met, met_sharp, met * light],
            *[liked, liked_squared * liked, liked_squared * light, met_sharp**2],
            *[is_friend * light, is_friend * overlap, two_links.clip(min=0) ** 2 * light],
            *[sign < 0, their_sign * light],
        ]
        return Votes(voters.indptr, voter, np.column_stack(panels), self.likes)


class Votes:
    """The likes of several users' voters, and each voter's weight in each panel.

    Args:
        ptr: Where each user's voters begin.
        voter: The voters.
        weight: Voters by panels.
        likes: All users by their liked items.
    """

    columns = tuple(names(["liked_by"], _PANELS))

    def __init__(
        self, ptr: np.ndarray, voter: np.ndarray, weight: np.ndarray, likes: csr_array
    ) -> None:
        self.ptr, self.likes = ptr, likes[voter]
        #: Users by panels.
        self.total_weight = row_sums(np.abs(weight), ptr)
        self.share = weight / (self.total_weight + 1e-30).repeat(np.diff(ptr), axis=0)

    def plain_scores(self) -> csr_array:
        """Return users by the items that their voters like."""
        return row_sums(self.likes, self.ptr, self.share @ _PLAIN_WEIGHT)

    def describe(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the plain score of ``[users, candidates]`` items, and their :attr:`columns`."""
        shares = (self._of_candidates(items).T @ self.share).reshape(*items.shape, len(_PANELS))
        columns = np.log(1 + 100 * np.abs(shares)) / 1.5
        return shares @ _PLAIN_WEIGHT, np.copysign(columns, shares)

    def _of_candidates(self, items: np.ndarray) -> csr_array:
        """Return voters by the flattened ``items``; each votes only on their own user's."""
        likes = self.likes
        numbers = np.arange(items.size, dtype=likes.indices.dtype).reshape(items.shape)
        number_of, column = np.full(likes.shape[1], -1, numbers.dtype), np.empty_like(likes.indices)
        for user, entries in enumerate(spans(likes.indptr[self.ptr])):
            number_of[items[user]] = numbers[user]
            column[entries] = number_of.take(likes.indices[entries])
            number_of[items[user]] = -1
        return with_entries(likes, (column >= 0).nonzero()[0], column, items.size)


def _raters(view: Interactions, item_count: np.ndarray) -> csr_array:
    """Return items by users, weighted so that rare items and choosy users count the most."""
    raters = thinned(view.matrix.T.tocsr(), _MAX_RATERS)
    sizes = (item_count + 1)[owners(raters)] * (view.user_total + 5)[raters.indices]
    return with_values(raters, raters.data / np.sqrt(sizes))
