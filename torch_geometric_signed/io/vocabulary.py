"""The words that users' tables have for columns and for signs, and how their values are spelled."""

import re
from collections.abc import Sequence
from typing import NamedTuple


class Schema(NamedTuple):
    """The columns that a reader needs, two of ids first, and those that it takes if they are there.

    The last three fields carry over what a model's training table showed: the headings of its ids,
    that 0 stands for a neutral link even beside nothing but 1, and that numbers are signed weights
    even if none is negative.
    """

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    id_headings: tuple[str, ...] = ()
    zero_is_neutral: bool = False
    has_weights: bool = False


#: The columns that a table may lack: then every link is positive, and every item liked.
LABELS = ("sign", "rating")
EDGES = Schema(("source", "target", "sign"), ("time", "weight"))
UNSIGNED_EDGES = Schema(("source", "target"), ("time", "weight"))
RATINGS = Schema(("user", "item", "rating"), ("time",))
AUTHORS = Schema(("item", "author"))

# Groups are separated by commas. An earlier group wins if a table has headings of several.
_HEADINGS = {
    "source": "source src from truster trustor rater voter sender blocker follower "
    "user1 usera node1 u, user",
    "target": "target tgt dst dest destination to trustee ratee votee candidate receiver "
    "recipient blocked followee user2 userb node2 v",
    "sign": "sign edgesign, label polarity trust vote relation relationship sentiment, "
    "rating weight value score, type",
    "weight": "weight edgeweight strength",
    "time": "time timestamp edgetime date datetime ts, created createdat when",
    "user": "user rater customer member reviewer uid",
    "item": "item product movie film book article iid, title",
    "rating": "rating stars, score grade value",
    "author": "author writer creator, user",
}

# Headings of nodes that are judged and do not judge.
_THINGS = re.compile("(item|product|movie|film|book|article|bill|paper|seller)s?(id|name)?")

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
#: These answer the question in a column's heading, and have no sign of their own.
FLAG_WORDS = ("yes", "no", "true", "false")
#: How programs write that a number is missing.
BLANK_WORDS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")

_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_TIME = re.compile(
    r"\d{9,}([.,]\d+)?|\d[.,]\d*e\+?0*([89]|1\d)"  # Unix time
    r"|(19|20)\d\d[01]\d[0-3]\d|\d{1,4}([./-])\d\d?\4\d{1,4}.*"
    r"|(?=.*\d).*\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*",
    re.IGNORECASE,
)


def plain(heading: object) -> str:
    """Return a heading without letter case, punctuation, a unit in brackets or RecBole's type."""
    return re.sub(r"\(.*\)|:(token|float)$|[\W_]", "", str(heading).casefold())


def columns_called(role: str, headings: Sequence[str]) -> list[int]:
    """Return the positions of the headings that best name a role, such as ``"Source ID"``."""
    for group in _HEADINGS[role].split(","):
        pattern = re.compile(f"({'|'.join(group.split())})(node|user)?(id|name)?")
        if found := [k for k, heading in enumerate(headings) if pattern.fullmatch(plain(heading))]:
            return found
    return []


def are_two_kinds(headings: Sequence[str]) -> bool:
    """Whether the headings of a link's ends name two kinds of node, as user and item do."""
    return sum(_THINGS.fullmatch(plain(heading)) is not None for heading in headings) == 1


def is_row_label(heading: str) -> bool:
    """Whether table programs write this heading above the rows' own numbers."""
    return re.fullmatch(r"|unnamed\d+|index|level0|idx", plain(heading)) is not None


def signs_named(heading: str) -> set[int]:
    """Return the signs that the words of a heading speak of: ``{-1}`` for ``"isDistrust"``."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", heading)]
    return {-1} if "not" in words else {SIGN_WORDS[word] for word in words if word in SIGN_WORDS}


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_value(cell: str) -> bool:
    """Whether a cell reads as a number or a sign."""
    return is_number(cell) or cell.casefold() in SIGN_WORDS


def is_time(cell: str) -> bool:
    """Whether a cell is evidently a time: a date, or a number as large as a Unix time."""
    return _TIME.fullmatch(cell) is not None
