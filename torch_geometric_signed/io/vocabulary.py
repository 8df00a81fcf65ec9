"""The words that users' tables have for columns and for signs."""

import re
from typing import NamedTuple


class Schema(NamedTuple):
    """The columns that a reader needs, and those that it takes if they are there."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()


EDGES = Schema(("source", "target", "sign"), ("time", "weight"))
RATINGS = Schema(("user", "item", "rating"), ("time",))
NODE_PAIRS = Schema(("source", "target"))
USER_ITEMS = Schema(("user", "item"))
AUTHORS = Schema(("item", "author"))

# Groups are separated by commas. An earlier group wins if a table has headings of several.
_HEADINGS = {
    "source": "source src from truster trustor rater voter sender blocker "
    "user1 usera node1 u, user",
    "target": "target tgt dst dest destination to trustee ratee votee candidate receiver "
    "recipient blocked user2 userb node2 v",
    "sign": "sign edgesign, label polarity trust vote relation relationship sentiment, "
    "rating weight value score, type",
    "weight": "weight edgeweight strength",
    "time": "time timestamp edgetime date datetime, created createdat when",
    "user": "user rater customer member reviewer uid",
    "item": "item product movie film book article iid, title",
    "rating": "rating stars, score grade value",
    "author": "author writer creator, user",
}

SIGN_WORDS = {
    word: sign
    for sign, words in {
        1: "+ positive pos trust trusts trusted friend friends ally like likes support yes true",
        -1: "- negative neg distrust distrusts distrusted foe foes enemy dislike dislikes oppose "
        "block blocks blocked no false",
        0: "neutral",
    }.items()
    for word in words.split()
}


def plain(heading: object) -> str:
    """Return a heading without letter case, punctuation or a unit in brackets."""
    return re.sub(r"\(.*\)|[\W_]", "", str(heading).casefold())


def columns_called(role: str, headings: list[str]) -> list[int]:
    """Return the positions of the headings that best name a role, such as ``"Source ID"``."""
    for group in _HEADINGS[role].split(","):
        pattern = re.compile(f"({'|'.join(group.split())})(node|user)?(id|name)?")
        if found := [k for k, heading in enumerate(headings) if pattern.fullmatch(plain(heading))]:
            return found
    return []


def is_value(cell: str) -> bool:
    """Whether a cell reads as a number or a sign."""
    is_number = re.fullmatch(r"[-+\u2212]?[.,]?\d[\d.,]*([eE][-+]?\d+)?", cell)
    return bool(is_number) or cell.casefold() in SIGN_WORDS
