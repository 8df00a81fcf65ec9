"""The ``pyg-signed`` command."""

import os
import sys
from collections.abc import Sequence
from io import TextIOWrapper

from torch_geometric_signed.cli.messages import describe_error, messages_on_stderr
from torch_geometric_signed.cli.parser import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    args = build_parser().parse_args(argv)
    if isinstance(sys.stdout, TextIOWrapper):  # An id need not exist in the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with messages_on_stderr():
            # Imported late, so that --help and usage errors do not wait for torch.
            from torch_geometric_signed.cli import camps, commands, live

            (vars(camps) | vars(commands) | vars(live))[args.command](args)
            sys.stdout.flush()
    except KeyboardInterrupt:
        print("pyg-signed: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # The reader, such as head, has what it wanted.
        _abandon_stdout()
        return 141
    except Exception as error:
        if (cause := describe_error(error)) is None:
            raise
        print(f"pyg-signed: error: {cause}", file=sys.stderr)
        try:
            sys.stdout.flush()
        except OSError:
            _abandon_stdout()
        return 1
    return 0


def _abandon_stdout() -> None:
    """Keep Python from failing once more on what is left to write when it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
