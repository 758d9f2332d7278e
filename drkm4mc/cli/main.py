"""Parsing the command line, and reporting an error in one line."""

import argparse
import io
import sys
from collections.abc import Sequence
from typing import NoReturn

from drkm4mc import __version__
from drkm4mc.cli import compare, demo, fit, inspect, predict, reproduce


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"drkm4mc: error: {message} (see '{self.prog} --help')\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="drkm4mc", description="Train classifiers on tables with missing values.")
    parser.add_argument("--version", action="version", version=f"drkm4mc {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (demo, fit, predict, inspect, compare, reproduce):
        module.register(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack the letters of a column's name
    args = build_parser().parse_args(argv)
    try:
        return args.run(args) or 0
    except (ValueError, TypeError, OSError, MemoryError, ImportError) as error:
        print(f"drkm4mc: error: {' '.join(str(error).split())}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("drkm4mc: interrupted", file=sys.stderr)
        return 130
