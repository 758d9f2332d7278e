"""R's .rds and .RData files.

rdata parses them. Its own conversion drops a class that it does not know to the storage beneath, and fails on any
odd object in a workspace, so the data frame is taken from the parsed tree here, one known class at a time.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rdata.conversion import convert_char
from rdata.parser import DEFAULT_ALTREP_MAP, RData, RObject, parse_data

from drkm4mc.advice import Advice
from drkm4mc.files import limits
from drkm4mc.files.request import AN_ENCODING, Request, TableFile
from drkm4mc.files.typed.stored import Stored, table

_STRING_MARKS = (b"\0\x04\0\x09", b"\0\0\x80\x09", b"\0\0\x40\x09", b"\0\0\0\x09\xff\xff\xff\xff")  # ASCII to NA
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


def _check_strings(path: Path, count: int) -> None:
    if count > limits.MAX_R_STRINGS:
        raise limits.Refusal(
            f"{path} holds {count:,} strings, over the limit of {limits.MAX_R_STRINGS:,} for R's files. "
            "Make its text columns factors, or save it as CSV or Parquet."
        )


def _expanders(path: Path) -> dict[bytes, Callable[..., Any]]:
    """rdata's ways to expand the likes of 1:1e9, which R stores in a few bytes, each behind a check."""
    totals = {"numbers": 0, "strings": 0}

    def sequence(name: bytes) -> Callable[..., Any]:
        def expand(state: RObject) -> Any:
            totals["numbers"] += abs(int(state.value[0]))
            limits.check_shape(path, totals["numbers"], 1)
            return DEFAULT_ALTREP_MAP[name](state)

        return expand

    def numbers_as_text(state: RObject) -> Any:
        numbers = state.value[0].value
        totals["strings"] += len(numbers)
        _check_strings(path, totals["strings"])
        is_gap = np.ma.getmaskarray(numbers) | np.isnan(np.ma.getdata(numbers))
        state.value[0].value = np.where(is_gap, 0, np.ma.getdata(numbers))  # rdata would spell out a gap
        info, strings = DEFAULT_ALTREP_MAP[b"deferred_string"](state)
        for i in np.flatnonzero(is_gap):
            strings[i].value = None
        return info, strings

    checked = {name: sequence(name) for name in (b"compact_intseq", b"compact_realseq")}
    return {**DEFAULT_ALTREP_MAP, **checked, b"deferred_string": numbers_as_text}


def _parse(path: Path, data: bytes) -> RData:
    try:
        return parse_data(data, altrep_constructor_dict=_expanders(path))
    except (ValueError, NotImplementedError) as error:
        if isinstance(error, limits.Refusal) or b"X\n" not in data[:7]:
            raise
    from drkm4mc.files.typed.r_workspace import parse_leniently  # slower, and rests on a private class of rdata

    return parse_leniently(data, _expanders(path))


def _integers(values: np.ndarray, is_gap: np.ndarray) -> pd.Series:
    return pd.Series(pd.arrays.IntegerArray(values, is_gap) if is_gap.any() else values)


def _durations(values: pd.Series, seconds: int) -> pd.Series:
    microseconds = np.round(values.to_numpy(float, na_value=np.nan) * seconds * 1e6)
    microseconds[~(np.abs(microseconds) < 2**62)] = np.nan  # the latest of no dates is -Inf
    return pd.Series(microseconds.astype("timedelta64[us]"))


class _Objects:
    """Reads the objects of one file, whose unmarked text shares an encoding."""

    def __init__(self, path: Path, encoding: str) -> None:
        self.path = path
        self.encoding = encoding

    def strings(self, node: RObject | None) -> list[Any]:
        if node is None:
            return []
        words = [convert_char(char, default_encoding=self.encoding) for char in node.value]
        if any(isinstance(word, bytes) for word in words):
            cause = f"{self.path} holds text that is not in {self.encoding}."
            raise limits.Refusal(Advice(cause, " Name its encoding, as in ", AN_ENCODING, "."))
        return words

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
            moments = _durations(values, _SECONDS["days" if "Date" in classes else "secs"]) + np.datetime64(0, "us")
            zone = next(iter(self.strings(attributes.get("tzone"))), "")
            if zone and zone not in ("UTC", "GMT"):
                moments = moments.dt.tz_localize("UTC").dt.tz_convert(zone)
            return Stored(moments)
        if "difftime" in classes:
            return Stored(_durations(values, _SECONDS[self.strings(attributes["units"])[0]]))
        return self._labelled(values, attributes) if classes & _LABELLED else Stored(values)


def read(request: Request) -> TableFile:
    path = request.path
    suffix = path.suffix.lower()
    data = limits.expanded(path)
    _check_strings(path, sum(map(data.count, _STRING_MARKS)))
    with limits.damage_refused(path, suffix, _ALONE):
        parsed = _parse(path, data)
        objects = _Objects(path, request.reading.encoding or parsed.extra.encoding or "utf-8")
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
