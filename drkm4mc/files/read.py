"""Reading a table: the choice of a format by the file's name."""

import os
from collections.abc import Collection, Iterable
from importlib import import_module
from numbers import Real
from pathlib import Path

import pandas as pd

from drkm4mc.files import limits
from drkm4mc.files.request import Reading, Request, TableFile
from drkm4mc.options import check_choice

__all__ = ["SUFFIXES", "Reading", "TableFile", "is_table", "read_file", "read_table"]

_DELIMITED = "text.delimited"
# Each module has a `read(request)`, and is imported with its libraries only when a file needs it.
_MODULES = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".tab", ".dat", ".data"), _DELIMITED),
    **dict.fromkeys((".xlsx", ".xlsm"), "workbook"),
    ".parquet": "typed.parquet",
    **dict.fromkeys((".rds", ".rda", ".rdata"), "typed.r_objects"),
    **dict.fromkeys((".sav", ".zsav", ".dta", ".sas7bdat", ".xpt"), "typed.statistical"),
    ".arff": "typed.arff",
}
SUFFIXES = tuple(_MODULES)
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
_READ_COMPRESSED = (_DELIMITED, "typed.arff", "typed.r_objects")
_NOT_READ = {
    ".xls": "an old Excel workbook",
    ".xlsb": "a binary Excel workbook",
    ".ods": "an OpenDocument spreadsheet",
    ".numbers": "a Numbers spreadsheet",
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "a JSON file"),
    **dict.fromkeys((".feather", ".arrow"), "a Feather file"),
    **dict.fromkeys((".h5", ".hdf5"), "an HDF5 file"),
    **dict.fromkeys((".pkl", ".pickle"), "a Python pickle"),
    **dict.fromkeys((".mdb", ".accdb"), "an Access database"),
    ".dbf": "a dBase file",
    ".fst": "an fst file",
    ".mat": "a MATLAB file",
    ".orc": "an ORC file",
    ".por": "an SPSS portable file",
    ".zip": "a zip archive",
}


def _format_suffix(path: Path) -> str:
    is_compressed = path.suffix.lower() in _COMPRESSED
    return Path(path.stem if is_compressed else path.name).suffix.lower()


def is_table(path: str | os.PathLike[str]) -> bool:
    """Whether the name is that of a table format, whether or not it is one that is read."""
    suffix = _format_suffix(Path(path))
    return suffix in _MODULES or suffix in _NOT_READ


def _module_name(path: Path) -> str:
    suffix = _format_suffix(path)
    if suffix in _NOT_READ:
        raise ValueError(
            f"{path} is {_NOT_READ[suffix]} ({suffix}), a format that is not read. "
            "Save the table as CSV, xlsx or Parquet."
        )
    name = _MODULES.get(suffix, _DELIMITED)
    if path.suffix.lower() in _COMPRESSED and name not in _READ_COMPRESSED:
        raise ValueError(f"{path} is a compressed {suffix} file, which is not read. Unpack it first.")
    return name


def read_file(
    path: str | os.PathLike[str],
    reading: Reading = Reading(),  # noqa: B008 (it is frozen)
    *,
    as_text: Collection[str] = (),
    verbatim: Collection[str] = (),
    expected: Collection[str] = (),
    only_expected: bool = False,
) -> TableFile:
    """Read a table, choosing the format by the file's extension.

    Text in `as_text` columns keeps its spelling. In `verbatim` columns it also keeps the words for a gap. A column
    takes the spelling of a name in these or in `expected` that differs from its own only in letter case. With
    `only_expected`, columns named in none of the three are not looked at, and those in `expected` hold numbers.
    """
    path = Path(path)
    size = path.stat().st_size
    if path.is_dir():
        raise IsADirectoryError(f"Cannot read {path}: it is a folder. Give the name of a file.")
    module = import_module(f"drkm4mc.files.{_module_name(path)}")
    limits.check_bytes(path, size, "is")
    request = Request(path, reading, tuple(as_text), tuple(verbatim), tuple(expected), only_expected)
    try:
        return module.read(request)
    except MemoryError as error:
        raise ValueError(f"{path}, of {size / 1e6:,.0f} MB, does not fit in memory. Split it.") from error


def read_table(
    path: str | os.PathLike[str],
    *,
    decimal: str | None = None,
    sheet: str | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    header: bool = True,
    na: str | float | Iterable[str | float] = (),
    categorical: str | Collection[str] = (),
    header_rows: int | None = None,
    keep_codes: bool = False,
) -> pd.DataFrame:
    """Read a table from a file, as the command line does.

    Parameters
    ----------
    path : str or path-like
        The extension gives the format: .xlsx, .xlsm, .parquet, .rds, .rda, .RData, .sav, .zsav, .dta, .sas7bdat,
        .xpt or .arff. Any other file is read as delimited text, which may be gzipped.
    decimal : {".", ","} or None, default=None
        The decimal mark. Needed only if the file's numbers leave it in doubt.
    sheet : str or None, default=None
        The Excel sheet, R data frame or SAS data set to read. Needed only if the file holds several.
    sep : str or None, default=None
        The character between cells of text, where " " means any run of spaces. By default a comma, semicolon, tab,
        bar or spaces, whichever fits.
    encoding : str or None, default=None
        The encoding of text, such as "cp1250". By default UTF-8, UTF-16 with its mark, or else Windows-1252.
    header : bool, default=True
        Whether text or a sheet has a row of names. If not, the columns are V1, V2 and so on.
    na : number, str or list of these, default=()
        Codes and words for a gap, in any format. Numbers, such as -999, add to the usual words (NA, ?, N/A and
        the like). Words replace the usual ones in columns of text, so with ``na=[""]`` NA is a level.
    categorical : str or list of str, default=()
        Columns whose numbers are codes. They keep their spelling, and become categories.
    header_rows : int, optional
        The rows that the header takes, of which the first has the names. Needed only if the file leaves it in doubt.
    keep_codes : bool, default=False
        Take codes that are labelled as no answer, such as -1 for "Don't know", as values rather than as gaps.

    Returns
    -------
    DataFrame of shape (n_rows, n_columns)
        The table with its gaps as missing values, indexed by its row names or else by row number. Factors, and
        columns whose every value has a label, are categorical. Stray words in a column of numbers are kept.

    Raises
    ------
    ValueError
        If the file is damaged, ambiguous, too large, or in a format that is not read.

    Examples
    --------
    >>> import drkm4mc as km
    >>> with open("trial.csv", "w") as file:
    ...     print("dose;ward", "1,5;east", "-999;north", sep="\\n", file=file)
    >>> km.read_table("trial.csv", na=[-999])["dose"].tolist()
    [1.5, nan]
    """
    gaps = [na] if isinstance(na, str | Real) or not isinstance(na, Iterable) else na
    words = tuple(str(gap) for gap in gaps if not pd.isna(gap))
    coded = [categorical] if isinstance(categorical, str) else list(categorical)
    table = read_file(
        path, Reading(decimal, sheet, sep, encoding, header, words, header_rows, keep_codes), as_text=coded
    )
    frame = table.frame
    for name in coded:
        check_choice("column", name, list(frame))
        frame[name] = frame[name].astype("category")
    return frame if table.row_names is None else frame.set_axis(pd.Index(table.row_names).rename(None))
