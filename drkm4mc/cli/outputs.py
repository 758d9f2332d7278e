"""Checking, before any work, that a command's outputs can be written and that nothing else is lost by it."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from drkm4mc.files.atomic import check_writable, is_stream, replacing
from drkm4mc.files.read import is_table, read_file
from drkm4mc.files.write import check_output
from drkm4mc.reporting.axes import Plot, png
from drkm4mc.storage.model_file import is_model


class Kind(NamedTuple):
    """A kind of output, and how an earlier file of that kind is told from any other."""

    name: str
    is_one: Callable[[Path], bool]


def _starts_with(start: bytes) -> Callable[[Path], bool]:
    def check(path: Path) -> bool:
        with open(path, "rb") as file:
            return file.read(len(start)) == start

    return check


def _has_columns(*names: str) -> Callable[[Path], bool]:
    def check(path: Path) -> bool:
        try:
            return set(names) <= set(read_file(path, verbatim=names, only_expected=True).frame)
        except ValueError:
            return False

    return check


MODEL = Kind("a saved model", is_model)
PAGE = Kind("a page written by drkm4mc", _starts_with(b'<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'))
PICTURE = Kind("a PNG image", _starts_with(b"\x89PNG"))
PREDICTIONS = Kind("a table of predictions", _has_columns("prediction"))
COMPARISON = Kind("a comparison", _has_columns("strategy", "excess"))
MEASURE_TABLE = Kind("a table of measures", _has_columns("measure", "observed_low"))
COEFFICIENTS = Kind("a table of coefficients", _has_columns("term", "complete_cases_estimate"))
IMPUTATIONS = Kind("a table of imputations", _has_columns("imputation"))
_TABLES = (PREDICTIONS, COMPARISON, MEASURE_TABLE, COEFFICIENTS, IMPUTATIONS)


def check_destination(out: Path | None, kind: Kind, *inputs: Path) -> None:
    if out is None:
        return
    check_writable(out)
    if kind in _TABLES:
        check_output(out)
    if is_stream(out):
        return
    if out.exists() and any(out.samefile(path) for path in inputs):
        raise ValueError(f"{out} is also an input, and would be overwritten. Choose another name.")
    if out.exists() and out.stat().st_size and not kind.is_one(out):
        raise FileExistsError(
            f"{out} exists and is not {kind.name}, so it is left alone. Choose another name, or remove it."
        )
    if kind not in _TABLES and is_table(out):
        raise ValueError(f"{out} is named like a table, and would hold {kind.name}. Choose another name.")
    if kind is PICTURE and out.suffix.lower() not in ("", ".png"):
        raise ValueError(f"The plot is a PNG image. Give --plot a name that ends in .png, not {out}.")


def write_picture(plot: Plot, out: Path, inches: tuple[float, float] = (6.4, 4.8)) -> None:
    with replacing(out) as file:
        file.write(png(plot, inches))


def announce(text: object, *outputs: Path | None) -> None:
    """Print a command's report, out of the way of any output that is itself a stream."""
    has_stream = any(is_stream(out) for out in outputs if out)
    print(text, file=sys.stderr if has_stream else sys.stdout)
