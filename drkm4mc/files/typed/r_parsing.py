"""Parsing an R file into rdata's tree, within limits on what it expands to.

No public call of rdata stops at a count of objects, or passes over a kind that it does not know, as a workspace may
hold beside its data frame. So its parser of R's usual form is extended here.
"""

import io
import struct
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rdata.parser import DEFAULT_ALTREP_MAP, CharFlags, RData, RObject, RObjectInfo, RObjectType, parse_data
from rdata.parser._xdr import ParserXDR

from drkm4mc.files import limits

_STRING, _STRINGS, _LIST, _EXPRESSIONS, _RAW, _BASE_NAMESPACE, _UNBOUND_VALUE = 9, 16, 19, 20, 24, 250, 252
_HAS_ATTRIBUTES = 1 << 9
_FORMAT_MARK = b"X\n"
_DIGITS = 15


class _Tally:
    """What a file has said that it holds, so far."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.counts: Counter[str] = Counter()
        self.most = {
            "numbers in sequences": limits.MAX_TYPED_CELLS,
            "strings": limits.MAX_R_STRINGS,
            "elements of lists": limits.MAX_R_OBJECTS,
            "objects": limits.MAX_R_OBJECTS,
        }

    def add(self, what: str, count: int) -> None:
        self.counts[what] += count
        if self.counts[what] > self.most[what]:
            raise limits.Refusal(
                f"{self.path} holds at least {self.counts[what]:,} {what}, over the limit of {self.most[what]:,}. "
                "In R, save the data frame alone, with its text as factors, or as CSV or Parquet."
            )


class _Parser(ParserXDR):
    tally: _Tally

    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: Any = None
    ) -> RObject:
        if info_int:  # in bytecode, where an object's flags may have been read already
            self.tally.add("objects", 1)
            return super().parse_R_object(reference_list, bytecode_rep_list, info_int)
        place = self.file.tell()
        flags, length = struct.unpack(">ii", self.file.read(8).ljust(8, b"\0"))
        kind = flags & 0xFF
        if kind != _STRING:
            self.tally.add("objects", 1)
        if kind in (_STRINGS, _LIST, _EXPRESSIONS):
            self.tally.add("strings" if kind == _STRINGS else "elements of lists", max(length, 0))
        if kind not in (_RAW, _BASE_NAMESPACE, _UNBOUND_VALUE):
            self.file.seek(place)
            return super().parse_R_object(reference_list, bytecode_rep_list, info_int)

        self.file.seek(place + 8 + max(length, 0) if kind == _RAW else place + 4, io.SEEK_SET)
        if kind == _RAW and flags & _HAS_ATTRIBUTES:
            self.parse_R_object(reference_list, bytecode_rep_list)
        return RObject(_info(RObjectType.NILVALUE), None, None)


def _info(kind: RObjectType, flags: int = 0) -> RObjectInfo:
    return RObjectInfo(kind, False, False, False, flags, 0)


def _as_character(number: Any, scipen: int) -> bytes | None:
    """As R writes a number: to 15 digits, and with an exponent only if that is shorter."""
    if number is None or np.isnan(number):
        return None
    if isinstance(number, int) or np.isinf(number):
        return str(number).replace("inf", "Inf").encode()
    rounded = float(f"{number:.{_DIGITS}g}") or 0.0
    fixed, scientific = np.format_float_positional(rounded, trim="-"), np.format_float_scientific(rounded, trim="-")
    return (scientific if len(fixed) > len(scientific) + scipen else fixed).encode()


def _expanders(tally: _Tally) -> dict[bytes, Callable[..., Any]]:
    """For what R stores in a few bytes until it is needed: the likes of 1:1e9, and numbers as text."""

    def sequence(kind: RObjectType, dtype: type, state: RObject) -> Any:
        length, first, step = state.value  # rdata's own loses the end of one that falls
        tally.add("numbers in sequences", abs(int(length)))
        return _info(kind), (first + step * np.arange(length)).astype(dtype)

    def numbers_as_text(state: RObject) -> Any:
        numbers, scipen = state.value[0].value, int(state.value[1].value[0])
        tally.add("strings", len(numbers))
        info = _info(RObjectType.CHAR, CharFlags.ASCII)
        return _info(RObjectType.STR), [RObject(info, _as_character(own, scipen), None) for own in numbers.tolist()]

    return {
        **DEFAULT_ALTREP_MAP,
        b"compact_intseq": partial(sequence, RObjectType.INT, np.int32),
        b"compact_realseq": partial(sequence, RObjectType.REAL, float),
        b"deferred_string": numbers_as_text,
    }


def parse(path: Path, data: bytes) -> RData:
    tally = _Tally(path)
    start = data.find(_FORMAT_MARK, 0, 7)
    if start < 0:
        limits.check_bytes(path, len(data), "is not in R's usual form, and has", limits.MAX_R_TEXT_BYTES)
        return parse_data(data, altrep_constructor_dict=_expanders(tally))
    body = memoryview(data)[start + len(_FORMAT_MARK) :]
    parser = _Parser(body, expand_altrep=True, altrep_constructor_dict=_expanders(tally))
    parser.tally = tally
    parsed = parser.parse_all()
    if parser.file.tell() != len(body):
        raise ValueError("its length is not what it states")
    return parsed
