"""Writing a table of results, in which the user's text stays text."""

import re
from pathlib import Path

import pandas as pd

from drkm4mc.files.atomic import check_writable, replacing

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")
_FORMULA = re.compile(r"\s*[=+@-]|[\t\r]")
_HARMLESS = re.compile(r"[+-]?[\d.,]*(?:[eE][+-]?\d+)?")  # a number, or a bare sign


def check_output(path: Path) -> None:
    check_writable(path)
    if path.suffix.lower() not in ("", *SUFFIXES):
        raise ValueError(f"Cannot write a table as {path.suffix}. Use one of {', '.join(SUFFIXES)}.")


def _defused(cell: object) -> object:
    """A spreadsheet would run text such as =1+1 from a CSV file, unless an apostrophe comes first."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell):
        return f"'{cell}"
    return cell


def write_table(table: pd.DataFrame, path: Path) -> None:
    check_output(path)
    suffix = path.suffix.lower()
    with replacing(path) as file:
        if suffix == ".parquet":
            table.to_parquet(file, index=False)
        elif suffix == ".xlsx":
            with pd.ExcelWriter(file, engine="openpyxl") as writer:
                table.to_excel(writer, index=False)
                for row in writer.book.active:
                    for cell in row:
                        if cell.data_type in "fe":  # text that openpyxl took for a formula or an error
                            cell.data_type = "s"
        else:
            text = {name: column.map(_defused) for name, column in table.items() if column.dtype.kind == "O"}
            safe = table.assign(**text).rename(columns=_defused)
            safe.to_csv(file, index=False, sep="\t" if suffix == ".tsv" else ",")
