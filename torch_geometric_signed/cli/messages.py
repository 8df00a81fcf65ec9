"""The library's notes, warnings and errors as single lines that speak of the command's flags."""

import logging
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_OPTION = re.compile(r"the options? '\w+'(?:(?:,| or) '\w+')*")
# How torch reports that memory ran out, on a GPU and on a CPU.
_OUT_OF_MEMORY = re.compile(r"out of memory|can't allocate memory|not enough memory|bad_alloc")


def describe_error(error: Exception) -> str | None:
    """Return the cause in one line, or ``None`` if the error is a fault of the program."""
    is_exhausted = isinstance(error, RuntimeError) and _OUT_OF_MEMORY.search(str(error))
    if is_exhausted or isinstance(error, MemoryError):
        return "out of memory; a fit needs less with --batch-size and --map-folder"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, ValueError | OSError | ImportError | FloatingPointError):
        return _with_flags(" ".join(str(error).splitlines()))
    return None


def _with_flags(text: str) -> str:
    """Turn "the option 'skip_time'" into "--skip-time"."""

    def flags(options: re.Match[str]) -> str:
        names = options[0].split(" ", 2)[2].replace("_", "-")
        return re.sub(r"'([\w-]+)'", r"--\1", names)

    return _OPTION.sub(flags, text)


class _Notes(logging.Handler):
    """Prints each message once, and of several ranks only on the first."""

    def __init__(self) -> None:
        super().__init__()
        self.seen: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        self.show(record.getMessage())

    def warn(self, message: Warning | str, *_: object, **__: object) -> None:
        self.show(f"pyg-signed: warning: {_with_flags(str(message))}")

    def show(self, text: str) -> None:
        from torch_geometric_signed.train.distributed import is_first

        if text not in self.seen and is_first():
            print(text, file=sys.stderr)
        self.seen.add(text)


@contextmanager
def messages_on_stderr() -> Iterator[None]:
    logger, notes = logging.getLogger("torch_geometric_signed"), _Notes()
    level = logger.level
    logger.addHandler(notes)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            # Those that libraries address to each other's programmers.
            warnings.simplefilter("ignore", DeprecationWarning)
            warnings.simplefilter("ignore", FutureWarning)
            warnings.filterwarnings("always", module="torch_geometric_signed")
            warnings.showwarning = notes.warn
            yield
    finally:
        logger.removeHandler(notes)
        logger.setLevel(level)
