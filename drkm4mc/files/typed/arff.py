"""Weka's ARFF: text whose header declares each column's type."""

import re

import pandas as pd

from drkm4mc.files import limits
from drkm4mc.files.request import Request, TableFile
from drkm4mc.files.text.delimited import read_text
from drkm4mc.files.typed.stored import Stored, table

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(?im)^[ \t]*@attribute\s+({_QUOTED}|[^\s{{]+)[ \t]*(.*)")
_LEVEL = re.compile(rf"\s*({_QUOTED}|[^,]+)")
_BEFORE_COMMENT = re.compile(rf"(?:(?<![^\s,])(?:{_QUOTED})|[^%])*")
_CELL_BY_COMMAS = re.compile(rf"(?:^|,)\s*((?:{_QUOTED})(?=\s*(?:,|$))|[^,]*)")
_CELL_BY_SPACES = re.compile(rf"{_QUOTED}|[^\s,]+")
_JAVA_DATE_PARTS = {  # the first that matches counts
    "y{3,}|y(?!y)": "%Y",
    "yy": "%y",
    "M{4,}": "%B",
    "MMM": "%b",
    "M+": "%m",
    "d+": "%d",
    "D+": "%j",
    "E{4,}": "%A",
    "E+": "%a",
    "H+": "%H",
    "h+": "%I",
    "a+": "%p",
    "m+": "%M",
    "s+": "%S",
    "S+": "%f",
    "Z+|X+": "%z",
    "z+": "%Z",
}


def _unquoted(word: str) -> str:
    word = word.strip()
    if not re.fullmatch(_QUOTED, word):
        return word
    return re.sub(r"\\(.)", lambda match: {"n": "\n", "t": "\t", "r": "\r"}.get(match[1], match[1]), word[1:-1])


def _split(line: str, width: int) -> list[str]:
    """A row's cells, with any quotation marks. Weka parts them by commas or by spaces."""
    cells = _CELL_BY_COMMAS.findall(line) if "'" in line or '"' in line else line.split(",")
    return cells if len(cells) >= width else _CELL_BY_SPACES.findall(line)


def _cells(body: str, width: int) -> pd.DataFrame:
    rows: list[list[str]] = []
    for line in body.split("\n"):
        if "%" in line:
            line = _BEFORE_COMMENT.findall(line)[0]
        if line.strip():
            rows.append(_split(line, width))
            if len(rows[-1]) != width:
                raise ValueError(f"row {len(rows)} of its data has {len(rows[-1])} cells for {width} attributes")
    return pd.DataFrame(rows, columns=range(width), dtype=object)


def _date_layout(pattern: str) -> str:
    """From Java's pattern to Python's."""

    def translated(part: re.Match[str]) -> str:
        directives = (own for letters, own in _JAVA_DATE_PARTS.items() if re.fullmatch(letters, part[0]))
        return next(directives, part[0].strip("'"))

    return re.sub(r"'[^']*'|([A-Za-z])\1*", translated, pattern)


def _check_cells(cells: pd.Series, is_wrong: pd.Series, fault: str) -> None:
    if is_wrong.any():
        raise ValueError(f"in row {is_wrong.argmax() + 1} of its data, {cells[is_wrong].iloc[0]!r} is not {fault}")


def _column(cells: pd.Series, declared: str) -> pd.Series:
    cells = cells.str.strip()
    cells = cells.mask(cells.isin(["?", ""]))  # in quotation marks, ? is a value
    is_quoted = cells.str.startswith(("'", '"'), na=False)
    cells = cells.mask(is_quoted, cells[is_quoted].map(_unquoted))
    if declared.startswith("{"):
        levels = list(dict.fromkeys(map(_unquoted, _LEVEL.findall(declared[1 : declared.rindex("}")]))))
        _check_cells(cells, cells.notna() & ~cells.isin(levels), "among its declared levels")
        return cells.astype(pd.CategoricalDtype(levels))
    kind, *rest = declared.split(maxsplit=1)
    if kind.lower() in ("numeric", "real", "integer"):
        cells = cells.mask(cells.isin(["?", "NaN"]))
        _check_cells(cells, cells.notna() & pd.to_numeric(cells, errors="coerce").isna(), "a number")
        is_long = cells.str.fullmatch(r"-?\d{16,}", na=False).any()
        return pd.to_numeric(cells, dtype_backend="numpy_nullable") if is_long else cells.astype(float)
    if kind.lower() == "date":
        layout = _date_layout(_unquoted("".join(rest)))
        return pd.to_datetime(cells, format=layout or "ISO8601")
    if kind.lower() == "string":
        return cells.infer_objects()
    raise ValueError(f"the type {kind} is not read")


def read(request: Request) -> TableFile:
    path = request.path
    text = re.sub(r"\r\n?", "\n", read_text(request))
    head, *rest = re.split(r"(?im)^[ \t]*@data\b", text, maxsplit=1)
    attributes = _ATTRIBUTE.findall(head)
    if not rest or not attributes:
        raise ValueError(f"{path} cannot be read as .arff: it lacks @attribute or @data lines. Check its type.")
    body = rest[0]
    if re.search(r"(?m)^[ \t]*\{", body):
        raise ValueError(f"{path} is sparse ARFF, which is not read. Save it as ordinary ARFF or as CSV.")
    limits.check_shape(path, body.count("\n"), len(attributes), limits.MAX_OBJECT_CELLS)
    with limits.damage_refused(path, ".arff"):
        cells = _cells(body, len(attributes))
    names = [_unquoted(name) for name, _ in attributes]

    def load(j: int) -> Stored:
        with limits.damage_refused(path, ".arff", f"Correct column {names[j]!r}."):
            return Stored(_column(cells[j], attributes[j][1].strip()))

    return table(request, names, load, len(cells))
