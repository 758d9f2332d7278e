"""Weka's ARFF: text whose header declares each column's type."""

import csv
import io
import re

import pandas as pd

from drkm4mc.files import limits
from drkm4mc.files.request import Request, TableFile
from drkm4mc.files.text.delimited import read_text
from drkm4mc.files.typed.stored import Stored, table

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(?im)^[ \t]*@attribute\s+({_QUOTED}|[^\s{{]+)[ \t]*(.*)")
_LEVEL = re.compile(rf"\s*({_QUOTED}|[^,]+)")
_QUOTED_OR_COMMENT = re.compile(rf"(?m)(?:^|(?<=,))[ \t]*({_QUOTED})|(?:^|[ \t]+)%.*")
_DATE_PARTS = {"yyyy": "%Y", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S", "'T'": "T"}


def _unquoted(word: str) -> str:
    word = word.strip()
    if not re.fullmatch(_QUOTED, word):
        return word
    return re.sub(r"\\(.)", lambda match: {"n": "\n", "t": "\t", "r": "\r"}.get(match[1], match[1]), word[1:-1])


def _as_csv(match: re.Match[str]) -> str:
    """ARFF quotes with either mark, and has comments. pandas takes one mark."""
    return "" if match[1] is None else '"' + _unquoted(match[1]).replace('"', '""') + '"'


def _cells(body: str, width: int) -> pd.DataFrame:
    text = _QUOTED_OR_COMMENT.sub(_as_csv, body) if re.search("['\"%]", body) else body
    for number, row in enumerate((row for row in csv.reader(io.StringIO(text)) if "".join(row).strip()), 1):
        if len(row) != width:  # pandas would pad a short row with gaps
            raise ValueError(f"row {number} of its data has {len(row)} cells for {width} attributes")
    return pd.read_csv(io.StringIO(text), header=None, dtype=str, na_filter=False)


def _column(cells: pd.Series, declared: str) -> pd.Series:
    cells = cells.str.strip()
    cells = cells.mask(cells.isin(["?", ""]))
    if declared.startswith("{"):
        levels = list(dict.fromkeys(map(_unquoted, _LEVEL.findall(declared[1 : declared.rindex("}")]))))
        undeclared = cells[cells.notna() & ~cells.isin(levels)]
        if len(undeclared):
            raise ValueError(f"{undeclared.iloc[0]!r} is not among its declared levels")
        return cells.astype(pd.CategoricalDtype(levels))
    kind, *rest = declared.split(maxsplit=1)
    if kind.lower() in ("numeric", "real", "integer"):
        is_long = cells.str.fullmatch(r"-?\d{16,}", na=False).any()
        return pd.to_numeric(cells, dtype_backend="numpy_nullable") if is_long else cells.astype(float)
    if kind.lower() == "date":
        layout = re.sub("|".join(_DATE_PARTS), lambda match: _DATE_PARTS[match[0]], _unquoted("".join(rest)))
        return pd.to_datetime(cells, format=layout or "ISO8601")
    if kind.lower() == "string":
        return cells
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
    limits.check_shape(path, body.count("\n"), len(attributes))
    with limits.damage_refused(path, ".arff"):
        cells = _cells(body, len(attributes))
    names = [_unquoted(name) for name, _ in attributes]

    def load(j: int) -> Stored:
        with limits.damage_refused(path, ".arff", f"Correct column {names[j]!r}."):
            return Stored(_column(cells[j], attributes[j][1].strip()))

    return table(request, names, load, len(cells))
