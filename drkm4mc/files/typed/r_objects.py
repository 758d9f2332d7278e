"""R's .rds and .RData files.

rdata parses them. Its own conversion drops a class that it does not know to the storage beneath, and fails on any
odd object in a workspace, so the data frame is taken from the parsed tree here, one known class at a time.
"""

import codecs
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rdata.parser import CharFlags, RData, RObject

from drkm4mc.advice import Advice
from drkm4mc.files import limits
from drkm4mc.files.request import AN_ENCODING, Request, TableFile
from drkm4mc.files.typed.r_parsing import parse
from drkm4mc.files.typed.stored import Stored, table
from drkm4mc.files.typed.times import durations

_WRAPPERS = {"AsIs", "ts", "matrix", "array", "numeric", "double", "integer", "character", "logical", "vctrs_vctr"}
_LABELLED = {"haven_labelled", "haven_labelled_spss", "labelled", "labelled_spss"}
_UNDERSTOOD = {"factor", "ordered", "Date", "IDate", "POSIXct", "POSIXt", "difftime", "hms", "integer64", "glue"}
_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86400, "weeks": 604800}
_ALONE = "Check its type, or save the data frame alone with saveRDS."


def _resolved(node: RObject) -> RObject:
    return node.referenced_object or node


def _kind(node: RObject) -> str:
    return _resolved(node).info.type.name


def _pairs(node: RObject | None) -> dict[str, RObject]:
    """The entries of a pairlist, such as a workspace or an object's attributes."""
    entries = {}
    while node is not None and _kind(node) == "LIST":
        if node.tag is not None:
            entries[_resolved(node.tag).value.value.decode(errors="replace")] = _resolved(node.value[0])
        node = node.value[1]
    return entries


def _integers(values: np.ndarray, is_gap: np.ndarray) -> pd.Series:
    return pd.Series(pd.arrays.IntegerArray(values, is_gap) if is_gap.any() else values)


class _Objects:
    """Reads the objects of one file, whose unmarked text shares an encoding."""

    def __init__(self, path: Path, encoding: str) -> None:
        self.path = path
        self.encoding = encoding

    def strings(self, node: RObject | None) -> list[Any]:
        try:
            return [None if char.value is None else self._text(char) for char in (node.value if node else [])]
        except UnicodeDecodeError as error:
            cause = f"{self.path} holds text that is not in {error.encoding}."
            raise limits.Refusal(Advice(cause, " Name its encoding, as in ", AN_ENCODING, ".")) from error

    def _text(self, char: RObject) -> str:
        if char.info.gp & CharFlags.LATIN1:
            return str(char.value.decode("windows-1252", "replace"))  # as R takes that mark
        return str(char.value.decode("utf-8" if char.info.gp & CharFlags.UTF8 else self.encoding))

    def classes(self, node: RObject) -> list[str]:
        return self.strings(_pairs(node.attributes).get("class"))

    def is_frame(self, node: RObject) -> bool:
        return _kind(node) == "VEC" and "data.frame" in self.classes(node)

    def vector(self, node: RObject) -> pd.Series:
        """A vector's storage, without regard to its class."""
        if _kind(node) == "STR":
            return pd.Series(self.strings(node), dtype=object).infer_objects()
        values = np.ma.getdata(node.value)
        is_gap = np.ma.getmaskarray(node.value)
        if _kind(node) == "REAL":
            return pd.Series(np.where(np.isnan(values), np.nan, values))  # NumPy warns of sums with R's own NA
        if _kind(node) == "LGL":
            return pd.Series(pd.arrays.BooleanArray(values, is_gap) if is_gap.any() else values)
        return _integers(values.astype(np.int64), is_gap)

    def row_names(self, frame: RObject) -> tuple[int, pd.Series | None]:
        """The number of rows, and their names unless R made those up."""
        names = self.vector(_pairs(frame.attributes)["row.names"])
        if names.dtype.kind != "i":
            return len(names), names
        if len(names) == 2 and pd.isna(names[0]):
            return abs(int(names[1])), None
        return len(names), None if np.array_equal(names, np.arange(1, len(names) + 1)) else names

    def _check_class(self, name: str, node: RObject, n_rows: int) -> None:
        classes = self.classes(node)
        unknown = [kind for kind in classes if kind not in _WRAPPERS | _LABELLED | _UNDERSTOOD]
        if unknown:
            what = f"has the R class {unknown[0]!r}"
        elif _kind(node) not in ("LGL", "INT", "REAL", "STR"):
            what = {"CPLX": "holds complex numbers", "VEC": "is an R list"}.get(_kind(node), "holds raw bytes")
        elif len(node.value) != n_rows:
            what = f"is a matrix of {len(node.value) // n_rows} columns"
        else:
            return
        raise limits.Refusal(
            f"Column {name!r} of {self.path} {what}, which is not read. "
            "In R, convert it with as.numeric, as.character or factor, or drop it."
        )

    def _factor(self, node: RObject, ordered: bool) -> pd.Series:
        levels = self.strings(_pairs(node.attributes)["levels"])
        categories = pd.Index([level for level in dict.fromkeys(levels) if level is not None])
        places = np.array([-1, *categories.get_indexer(levels)])
        codes = places[np.ma.filled(node.value, 0)]
        return pd.Series(pd.Categorical.from_codes(codes, categories, ordered=ordered))

    def _labelled(self, values: pd.Series, attributes: dict[str, RObject]) -> Stored:
        if "na_values" in attributes:
            values = values.mask(values.isin(self.vector(attributes["na_values"])))
        if "na_range" in attributes:
            values = values.mask(values.between(*self.vector(attributes["na_range"])).fillna(False))
        if "labels" not in attributes:
            return Stored(values)
        codes = attributes["labels"]
        labels = zip(self.vector(codes), self.strings(_pairs(codes.attributes).get("names")), strict=False)
        return Stored(values, {code: label for code, label in labels if label and not pd.isna(code)})

    def column(self, name: str, node: RObject, n_rows: int) -> Stored:
        self._check_class(name, node, n_rows)
        classes = set(self.classes(node))
        attributes = _pairs(node.attributes)
        if "factor" in classes:
            return Stored(self._factor(node, "ordered" in classes))
        if "integer64" in classes:
            whole = np.asarray(node.value).view(np.int64)
            return Stored(_integers(whole, whole == np.iinfo(np.int64).min))

        values = self.vector(node)
        if classes & {"Date", "POSIXct"}:
            moments = durations(values, _SECONDS["days" if "Date" in classes else "secs"]) + np.datetime64(0, "us")
            zone = next(iter(self.strings(attributes.get("tzone"))), "")
            if zone and zone not in ("UTC", "GMT"):
                moments = moments.dt.tz_localize("UTC").dt.tz_convert(zone)
            return Stored(moments)
        if "difftime" in classes:
            return Stored(durations(values, _SECONDS[self.strings(attributes["units"])[0]]))
        return self._labelled(values, attributes) if classes & _LABELLED else Stored(values)


def _native_encoding(parsed: RData) -> str:
    """Of text without a mark. R names ASCII in the C locale, whatever the text is."""
    name = parsed.extra.encoding or "utf-8"
    return "utf-8" if codecs.lookup(name).name == "ascii" else name


def read(request: Request) -> TableFile:
    path = request.path
    suffix = path.suffix.lower()
    data = limits.expanded(path)
    with limits.damage_refused(path, suffix, _ALONE):
        parsed = parse(path, data)
        objects = _Objects(path, request.reading.encoding or _native_encoding(parsed))
        held = _pairs(parsed.object) or {path.stem: parsed.object}
        frames = {name: node for name, node in held.items() if objects.is_frame(node)}
    del data
    if not frames:
        raise ValueError(
            f"{path} holds no data frame, only {', '.join(list(held)[:10])}. In R, save a data frame with saveRDS."
        )
    frame = frames[request.one_table(frames)]

    with limits.damage_refused(path, suffix, _ALONE):
        n_rows, row_names = objects.row_names(frame)
        names = [name or "" for name in objects.strings(_pairs(frame.attributes).get("names"))]
        limits.check_shape(path, n_rows, len(names))

    def load(j: int) -> Stored:
        with limits.damage_refused(path, suffix, _ALONE):
            return objects.column(names[j], _resolved(frame.value[j]), n_rows)

    return table(request, names, load, n_rows, row_names)
