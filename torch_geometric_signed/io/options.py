import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

FORMATS = ("table", "matrix", "graphml", "gml", "pajek", "mtx", "npz")
#: The options that describe one file. A table of links or authors has its own, with a prefix.
PER_FILE_OPTIONS = ("columns", "header", "sep", "sheet", "format")
#: The options that only a table of links can use.
SIGN_OPTIONS = ("signs", "threshold", "unsigned")


class TableError(ValueError):
    """A table is broken or ambiguous. The message names the file, the row and the remedy."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Settles what a reader cannot tell from the file. An error names the option that it needs.

    Args:
        columns: The columns in the reader's order, each by its heading or by its position counted
            from 0. For links that is source, target, sign, time and weight, and for ratings user,
            item, rating and time. ``None`` passes over the time.
        header: Whether the table's first row holds headings.
        sep: The separator of a text file; ``" "`` stands for any run of blanks.
        comments: The characters that begin a comment row; ``""`` for none.
        quotes: Whether ``"`` encloses cells, which may then span several lines.
        decimal: ``"."`` or ``","``. The other one is then read as a thousands separator.
        dayfirst: Whether 01/02/2024 is the first of February.
        skip_time: Leave a column of times unread.
        skip_blank: Leave out the rows that have no sign or rating.
        signs: The sign of each value in the sign column, such as ``{1: 1, 2: -1, "unknown": 0}``.
        threshold: Values above it are positive, those below negative, and it is neutral itself.
            A value's distance from it is the link's weight.
        unsigned: There is no sign column, and every link is positive.
        bipartite: Sources and targets are different kinds of node, even if their ids are equal.
            The ids become ``"source:7"`` and ``"target:7"``. By default, whether headings such as
            user and item say so.
        raw_ids: Keep the ``'`` in an id such as ``'@ann``, which is otherwise taken for a guard
            against spreadsheet formulas.
        encoding: The encoding of a text file.
        sheet: The name of a workbook's sheet.
        format: ``"table"``, ``"matrix"``, ``"graphml"``, ``"gml"``, ``"pajek"``, ``"mtx"`` or
            ``"npz"``, if the file's suffix does not tell.
    """

    columns: Sequence[str | int | None] | None = None
    header: bool | None = None
    sep: str | None = None
    comments: str | None = None
    quotes: bool | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    skip_time: bool = False
    skip_blank: bool = False
    signs: Mapping[str | float, int] | None = None
    threshold: float | None = None
    unsigned: bool = False
    bipartite: bool | None = None
    raw_ids: bool = False
    encoding: str = "utf-8"
    sheet: str | None = None
    format: str | None = None

    def __post_init__(self) -> None:
        if self.sep is not None and (not self.sep or not self.sep.isascii()):
            raise TableError(f"the option 'sep' must be ASCII characters, got {self.sep!r}")
        if self.decimal not in (None, ".", ","):
            raise TableError(f"the option 'decimal' must be '.' or ',', got {self.decimal!r}")
        if self.format not in (None, *FORMATS):
            raise TableError(f"the option 'format' must be one of {', '.join(FORMATS)}")
        if self.signs is not None and not set(self.signs.values()) <= {1, -1, 0}:
            raise TableError("the option 'signs' must map each value to 1, -1 or 0")
        if self.threshold is not None and not math.isfinite(self.threshold):
            raise TableError("the option 'threshold' must be a finite number")
        if len(self.sign_options) > 1:
            raise TableError("set only one of the options 'signs', 'threshold' or 'unsigned'")

    @property
    def comment_marks(self) -> tuple[str, ...]:
        return tuple("#%" if self.comments is None else self.comments)

    @property
    def sign_options(self) -> list[str]:
        """The names of the given options that say how to read signs."""
        given = (self.signs is not None, self.threshold is not None, self.unsigned)
        return [name for name, is_given in zip(SIGN_OPTIONS, given, strict=True) if is_given]
