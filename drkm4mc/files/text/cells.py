"""Columns of text cells to columns of numbers or words, with their gaps emptied."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from drkm4mc.advice import Advice, option
from drkm4mc.files.request import Reading, Request
from drkm4mc.files.text import decimals
from drkm4mc.files.text.decimals import Convention, Evidence

GAPS = ["", "NA", "?", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>", "NULL"]
NUMBER_GAPS = [*GAPS, "."]  # SAS and Stata write a dot
_EXACT_BELOW = 2**53  # from here on, floats skip whole numbers
_PADDED_DIGITS = 3
_PROVEN_POINTS = Evidence(proofs={".": 1, ",": 0}, doubts={".": 0, ",": 0})
_BLANKS = " \t\r\n\u00a0\u202f\u2009\u3000\u200b\ufeff"

Cells: TypeAlias = pa.Array | pa.ChunkedArray


@dataclass(frozen=True)
class _Words:
    """A column as its distinct words, so that each is judged once."""

    words: pa.Array
    codes: np.ndarray  # each row's place among the words
    is_gap: np.ndarray  # by word
    fits: dict[str, np.ndarray]  # by mark and word, whether it is a number
    counts: np.ndarray  # by word

    def cells(self, chosen: np.ndarray) -> int:
        return int(self.counts[chosen].sum())

    def are_codes(self) -> bool:
        """Whether these are whole numbers with leading zeros, too many or too uneven to be a measurement's padding."""
        words = self.words.filter(~self.is_gap)
        is_padded = decimals.matches(words, r"0\d{2,}")
        if not (is_padded.any() and decimals.matches(words, r"\d+").all()):
            return False
        widths = pc.utf8_length(words).to_numpy()
        return bool(widths[is_padded].max() > _PADDED_DIGITS or np.ptp(widths) > 0)

    def evidence(self) -> Evidence:
        proofs = {mark: self.cells(self.fits[mark] & ~self.fits[other]) for mark, other in decimals.OTHER_MARK.items()}
        doubts = {mark: self.cells(decimals.in_doubt(self.words, mark) & ~self.is_gap) for mark in self.fits}
        return Evidence(proofs, doubts)


def _among(cells: Cells, words: Iterable[str]) -> Cells:
    return pc.is_in(cells, pa.array(words, pa.string()))


def _emptied(cells: Cells, words: Iterable[str]) -> Cells:
    is_gap = _among(cells, words)
    return pc.if_else(is_gap, pa.scalar(None, pa.string()), cells) if pc.any(is_gap).as_py() else cells


def stripped(cells: Cells) -> Cells:
    return pc.utf8_trim(cells, _BLANKS)


def verbatim(cells: Cells) -> pd.Series:
    """Text in which only an empty cell is a gap."""
    return _emptied(stripped(cells), [""]).to_pandas()


def spells_code(words: pa.Array, codes: list[float]) -> np.ndarray:
    """Which words spell one of these numbers, with either decimal mark."""
    found = np.zeros(len(words), bool)
    if not codes:
        return found
    for mark in ".,":
        is_number = decimals.matches(words, rf"{decimals.SIGN}\d+(?:[{mark}]\d*)?")
        values = decimals.plain(words.filter(is_number), mark).cast(pa.float64()).to_numpy()
        found[is_number] |= np.isin(values, codes)
        could_be_thousands = decimals.in_doubt(words, mark) & ~decimals.matches(words, "-.*")
        found &= ~could_be_thousands
    return found


def proves_decimal_points(sample: list[str], reading: Reading) -> bool:
    """Whether a column that starts so can be left to Arrow's own parser of floats, which is far quicker."""
    words = pa.array([word for word in sample if word not in (*NUMBER_GAPS, *reading.gap_words)], pa.string())
    words = words.filter(~spells_code(words, reading.gap_codes))
    is_plain = decimals.matches(words, r"-?\d*\.?\d+(?:[eE][+-]?\d+)?")
    is_proof = decimals.matches(words, r".*\..*") & ~decimals.in_doubt(words, ".")
    return bool(reading.decimal != "," and is_plain.all() and is_proof.any())


def _without_codes(numbers: Cells, codes: list[float]) -> pd.Series:
    values = np.require(numbers.to_numpy(zero_copy_only=False), requirements=["WRITEABLE"])
    values[np.isin(values, codes)] = np.nan
    return pd.Series(values, copy=False)


def _distinct(request: Request, name: str, cells: Cells, other_numbers: int) -> tuple[_Words, bool]:
    """The column's words, and whether it is one of numbers. Which words are gaps depends on that."""
    reading = request.reading
    encoded = cells.fill_null("").dictionary_encode()
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    words = stripped(encoded.dictionary)
    codes = encoded.indices.to_numpy()
    counts = np.bincount(codes, minlength=len(words))

    def listed(gaps: Iterable[str]) -> np.ndarray:
        return _among(words, gaps).to_numpy(zero_copy_only=False)

    is_named_gap = listed(["", *reading.gap_words]) | spells_code(words, reading.gap_codes)
    fits = {mark: decimals.matches(words, decimals.pattern(mark)) & ~is_named_gap for mark in ".,"}
    is_number = fits["."] | fits[","]
    is_number_gap = is_named_gap | listed(NUMBER_GAPS)
    numbers = counts[is_number].sum() + other_numbers
    strays = counts[~is_number & ~is_number_gap].sum()
    is_numeric = request.holds_numbers(name)
    if is_numeric is None:
        is_numeric = bool(numbers >= strays and (numbers or name not in request.as_text))

    is_text_gap = is_named_gap if reading.gap_words else is_named_gap | listed(GAPS)
    return _Words(words, codes, is_number_gap if is_numeric else is_text_gap, fits, counts), is_numeric


def _as_text(column: _Words) -> pd.Series:
    return column.words.take(pa.array(column.codes, mask=column.is_gap[column.codes])).to_pandas()


def _as_long_integers(column: _Words, digits: pa.Array, is_number: np.ndarray) -> pd.Series:
    places = (np.cumsum(is_number) - 1)[column.codes]
    rows = pa.array(places, mask=~is_number[column.codes])
    for kind, dtype in ((pa.int64(), pd.Int64Dtype()), (pa.uint64(), pd.UInt64Dtype())):
        try:
            return digits.cast(kind).take(rows).to_pandas(types_mapper={kind: dtype}.get)
        except pa.ArrowInvalid:
            continue
    return _as_text(column)


def _as_numbers(column: _Words, mark: str, codes: list[float]) -> pd.Series:
    """Floats, unless they would lose digits. Stray words stay among them, for the caller to name."""
    is_number = column.fits[mark]
    is_stray = ~is_number & ~column.is_gap
    digits = decimals.plain(column.words.filter(is_number), mark)
    values = np.full(len(is_number), np.nan)
    values[is_number] = digits.cast(pa.float64()).to_numpy()

    if (np.abs(values) >= _EXACT_BELOW).any() and decimals.matches(digits, r"-?\d+").all():
        return _as_text(column) if is_stray.any() else _as_long_integers(column, digits, is_number)
    values[np.isin(values, codes)] = np.nan
    if is_stray.any():
        values = values.astype(object)
        values[is_stray] = column.words.filter(is_stray).to_pylist()
    return pd.Series(values[column.codes], dtype=values.dtype, copy=False)


def _doubt(request: Request, name: str, column: _Words, rows: pd.Index) -> ValueError:
    is_doubtful = decimals.in_doubt(column.words, ".,") & ~column.is_gap
    first = int(is_doubtful[column.codes].argmax())
    word = column.words[column.codes[first]].as_py()
    cell = f"Column {name!r} of {request.path}, row {rows[first]}, holds {word!r}"
    remedy = Advice("Pass ", option("decimal", "."), " or ", option("decimal", ","), ".")
    return ValueError(Advice(cell, ", which could have a decimal mark or a thousands separator. ", remedy))


def parse_columns(
    request: Request,
    columns: Iterable[tuple[str, Cells]],
    rows: pd.Index,
    convention: Convention,
    other_numbers: Mapping[str, int],
) -> dict[str, pd.Series]:
    """Each column as numbers or text, indexed from 0.

    A column is text, or floats if `proves_decimal_points` allowed that.
    `other_numbers` counts by column the cells that a workbook holds as numbers, which are absent from `columns`.
    """
    reading = request.reading
    parsed: dict[str, pd.Series] = {}
    awaiting_mark: dict[str, _Words] = {}
    evidence: dict[str, Evidence] = {}
    for name, cells in columns:
        if name in request.verbatim:
            parsed[name] = verbatim(cells)
            continue
        if cells.type == pa.float64():
            parsed[name] = _without_codes(cells, reading.gap_codes)
            evidence[name] = _PROVEN_POINTS
            continue
        column, is_numeric = _distinct(request, name, cells, other_numbers.get(name, 0))
        if name in request.as_text or not is_numeric or (name not in request.expected and column.are_codes()):
            parsed[name] = _as_text(column)
            continue
        parsed[name] = None  # holds the column's place
        awaiting_mark[name] = column
        evidence[name] = column.evidence()

    for name, column in awaiting_mark.items():
        mark = reading.decimal or decimals.column_mark(evidence[name], evidence.values(), convention)
        if mark is None:
            raise _doubt(request, name, column, rows)
        parsed[name] = _as_numbers(column, mark, reading.gap_codes)
    return parsed
