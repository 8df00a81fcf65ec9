"""The ``pyg-signed`` command."""

import os
import sys
from collections.abc import Sequence

from torch_geometric_signed.cli.parser import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    args = build_parser().parse_args(argv)
    try:
        # Imported late, so that --help and usage errors do not wait for torch.
        from torch_geometric_signed.cli import commands

        getattr(commands, args.command)(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("pyg-signed: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # The reader, such as head, has what it wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError, ImportError, FloatingPointError, MemoryError) as error:
        cause = str(error) or "out of memory"
        if isinstance(error, OSError) and error.filename:
            cause = f"{error.filename}: {error.strerror}"
        print(f"pyg-signed: error: {' '.join(cause.splitlines())}", file=sys.stderr)
        return 1
    return 0
