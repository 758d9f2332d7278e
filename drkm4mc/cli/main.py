"""Running a command, and reporting a user's mistake in one line."""

import io
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from numpy.linalg import LinAlgError

from drkm4mc.cli.messages import for_command, tell
from drkm4mc.cli.parser import build_parser

# What bad input, a bad path, a tight budget or a missing extra raises. Anything else is our bug, and shows as one.
_REFUSALS = (ValueError, OSError, MemoryError, ImportError)


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack the letters of a column's name
    words = sys.argv[1:] if argv is None else list(argv)
    args = build_parser().parse_args(words)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *where: tell(f"warning: {for_command(message)}")
            import_module(f"drkm4mc.cli.{args.command}").run(args)
    except LinAlgError:  # a ValueError, but never the user's mistake
        raise
    except _REFUSALS as error:
        if args.traceback:
            raise
        print(f"drkm4mc: error: {for_command(error, words)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("drkm4mc: interrupted", file=sys.stderr)
        return 130
    return 0
