"""What a caller asks of a table file, and what comes back. Every format's reader takes the one and gives the other."""

import codecs
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from drkm4mc.advice import Advice, option
from drkm4mc.options import check_choice, check_count

_UNNAMED = re.compile(r"|Unnamed: \d+|\.\.\.\d+")  # as R, pandas and readr leave a column without a name
_CODE = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?")
_SEPARATOR_NAMES = {"\\t": "\t", "tab": "\t", "space": " ", "whitespace": " ", "\\s+": " ", "": " "}
AN_ENCODING = option("encoding", "cp1250")
A_SEPARATOR = option("sep", ";")


@dataclass(frozen=True)
class Reading:
    """The user's options for reading a file, as `read_table` describes them."""

    decimal: str | None = None
    sheet: str | None = None
    sep: str | None = None
    encoding: str | None = None
    header: bool = True
    na: tuple[str, ...] = ()
    header_rows: int | None = None
    keep_codes: bool = False

    def __post_init__(self) -> None:
        if self.decimal is not None:
            check_choice("decimal", self.decimal, (".", ","))
        if not isinstance(self.header, bool):
            raise ValueError("The header option is True or False. For a file without one, pass header=False.")
        if self.header_rows is not None:
            check_count("header_rows", self.header_rows)
        sep = self.separator
        if sep is not None and not (isinstance(sep, str) and re.fullmatch(r"[\x01-\x7f]", sep) and sep not in '"\r\n'):
            raise ValueError(
                Advice(f"Cells cannot be split by {sep!r}. Give one ASCII character, as in ", A_SEPARATOR, ".")
            )
        if self.encoding is not None:
            try:
                "a".encode(codecs.lookup(self.encoding).name)
            except (LookupError, TypeError, ValueError) as error:
                cause = f"Unknown encoding {self.encoding!r}."
                raise ValueError(Advice(cause, " Name one, as in ", AN_ENCODING, ".")) from error

    @property
    def separator(self) -> str | None:
        """`sep` as one character. A space stands for any run of spaces and tabs."""
        return None if self.sep is None else _SEPARATOR_NAMES.get(self.sep, self.sep)

    @property
    def gap_codes(self) -> list[float]:
        """The numbers in `na`."""
        return [float(word.replace(",", ".")) for word in map(str.strip, self.na) if _CODE.fullmatch(word)]

    @property
    def gap_words(self) -> list[str]:
        """The rest of `na`."""
        return [word for word in map(str.strip, self.na) if not _CODE.fullmatch(word)]


@dataclass(frozen=True)
class TableFile:
    """`frame` is indexed by the row numbers that a spreadsheet would show. Row names are kept apart."""

    frame: pd.DataFrame
    row_names: pd.Series | None


@dataclass(frozen=True)
class Request:
    """A file, the user's options, and what the caller knows of its columns, as `read_file` describes it."""

    path: Path
    reading: Reading
    as_text: tuple[str, ...] = ()
    verbatim: tuple[str, ...] = ()
    expected: tuple[str, ...] = ()
    only_expected: bool = False

    @property
    def asked(self) -> list[str]:
        return list(dict.fromkeys([*self.expected, *self.as_text, *self.verbatim]))

    def holds_numbers(self, name: str) -> bool | None:
        """Whether a column's cells are numbers, if the caller knows. Then no cell can change how another is read."""
        return name in self.expected if self.only_expected else None

    def keeps_spelling(self, name: str) -> bool:
        return name in self.as_text or name in self.verbatim

    def respelled(self, names: Sequence[str]) -> list[str]:
        """The names, each with the spelling of an asked name that differs from it alone, and only in letter case."""
        asked = set(self.asked)
        absent = {name.casefold(): name for name in sorted(asked.difference(names))}
        spare = {name for name in names if name not in asked}
        rivals = Counter(name.casefold() for name in spare)
        unique = {name for name in spare if rivals[name.casefold()] == 1}
        return [absent.get(name.casefold(), name) if name in unique else name for name in names]

    def columns(self, names: Sequence[str]) -> dict[int, str]:
        """The named columns to read, by position."""
        asked = set(self.asked)
        named = {j: name for j, name in enumerate(self.respelled(names)) if not _UNNAMED.fullmatch(name)}
        chosen = {j: name for j, name in named.items() if name in asked or not self.only_expected}
        for name, count in Counter(chosen.values()).items():
            if count > 1:
                raise ValueError(f"{self.path} has two columns named {name!r}. Rename one.")
        return chosen

    def needed(self, names: Sequence[str]) -> list[int]:
        """The positions of the columns that `columns` or `row_names` may ask for."""
        unnamed = [j for j, name in enumerate(names) if _UNNAMED.fullmatch(name)]
        looked_at = [j for rank, j in enumerate(unnamed) if j == rank or not self.only_expected]
        return sorted([*self.columns(names), *looked_at])

    def row_names(self, names: Sequence[str], load: Callable[[int], pd.Series]) -> pd.Series | None:
        """Leading columns without a name may hold row names. Any other without a name must be empty."""
        row_names = None
        unnamed = [j for j, name in enumerate(names) if _UNNAMED.fullmatch(name)]
        for rank, j in enumerate(unnamed):
            follows_named_column = j > rank
            if follows_named_column and self.only_expected:
                break
            column = load(j)
            if column.isna().all():
                continue
            if follows_named_column:
                raise ValueError(
                    f"Column {j + 1} of {self.path} has values but no name. Name it in the header, or delete it."
                )
            row_names = column
        return row_names

    def one_table(self, tables: Collection[str]) -> str:
        """The name of the sheet or data frame to read."""
        if self.reading.sheet is not None:
            check_choice("sheet", self.reading.sheet, tables)
            return self.reading.sheet
        first, *others = tables
        if others:
            cause = f"{self.path} holds several tables: {', '.join(tables)}."
            raise ValueError(Advice(cause, " Choose one with ", option("sheet", first), "."))
        return first
