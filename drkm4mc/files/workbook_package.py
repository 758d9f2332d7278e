"""What a workbook's zip package shows, which openpyxl's streaming reader does not."""

import re
import zipfile
from pathlib import Path

from openpyxl.reader.excel import ExcelReader
from openpyxl.worksheet.cell_range import CellRange

from drkm4mc.files import limits

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_STRICT = b"purl.oclc.org/ooxml"
_HOLDS_CELLS = re.compile(r"(worksheets/[^/]*|sharedStrings)\.xml$")
_CELL_TAGS = (b"<c ", b"<c>", b"<c/>", b"<si")
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")


def check_package(path: Path) -> None:
    limits.check_bytes(path, path.stat().st_size, "is", limits.MAX_WORKBOOK_BYTES)
    with path.open("rb") as file:
        if file.read(len(_COMPOUND_FILE)) == _COMPOUND_FILE:
            raise ValueError(f"{path} has a password, or is an old .xls workbook. Save it as xlsx without a password.")
    with limits.damage_refused(path, path.suffix), zipfile.ZipFile(path) as archive:
        limits.check_bytes(path, sum(entry.file_size for entry in archive.infolist()))
        names = archive.namelist()
        if "xl/workbook.xml" in names and _STRICT in archive.read("xl/workbook.xml"):
            raise limits.Refusal(
                f"{path} is Strict Open XML, which is not read. Save it as an ordinary Excel workbook."
            )
        for name in filter(_HOLDS_CELLS.search, names):  # openpyxl takes minutes to count them
            text = archive.read(name)
            _check_count(path, sum(map(text.count, _CELL_TAGS)))


def merged_ranges(path: Path, title: str) -> list[CellRange]:
    reader = ExcelReader(path, read_only=True, keep_links=False)
    with reader.archive as archive:
        reader.read_manifest()
        reader.read_workbook()
        text = archive.read(next(link.target for sheet, link in reader.parser.find_sheets() if sheet.name == title))
    merged = [CellRange(span.decode()) for span in _MERGED.findall(text)]
    _check_count(path, sum(span.size["rows"] for span in merged))
    return merged


def _check_count(path: Path, n_cells: int) -> None:
    if n_cells > limits.MAX_OBJECT_CELLS:
        raise limits.Refusal(
            f"{path} has {n_cells:,} cells, over the limit of {limits.MAX_OBJECT_CELLS:,}. Save it as CSV."
        )
