from collections.abc import Sequence
from dataclasses import dataclass


class TableError(ValueError):
    """A table is broken or ambiguous. The message names the file, the row and the remedy."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Settles what a reader cannot tell from the file. All are found automatically by default.

    Args:
        columns: The columns in the reader's order, such as source, target, sign and optionally
            time, each by its heading or by its position counted from 0.
        header: Whether the table's first row holds headings.
        sep: The separator of a text file; ``" "`` stands for any run of blanks.
        comments: The characters that begin a comment row; ``""`` for none.
        decimal: ``"."`` or ``","``. The other one is then read as a thousands separator.
        dayfirst: Whether 01/02/2024 is the first of February.
        skip_time: Leave a column of times unread.
        encoding: The encoding of a text file.
        sheet: The name of a workbook's sheet.
    """

    columns: Sequence[str | int] | None = None
    header: bool | None = None
    sep: str | None = None
    comments: str | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    skip_time: bool = False
    encoding: str = "utf-8"
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.sep is not None and (len(self.sep) != 1 or not self.sep.isascii()):
            raise TableError(f"The option 'sep' must be one ASCII character, got {self.sep!r}")
        if self.decimal not in (None, ".", ","):
            raise TableError(f"The option 'decimal' must be '.' or ',', got {self.decimal!r}")

    @property
    def comment_marks(self) -> tuple[str, ...]:
        return tuple("#%" if self.comments is None else self.comments)
