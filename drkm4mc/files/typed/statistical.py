"""The files of SPSS, Stata and SAS, through pyreadstat, which turns their declared missing values into gaps."""

import codecs
import io
import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat

from drkm4mc.advice import Advice
from drkm4mc.files import limits
from drkm4mc.files.request import AN_ENCODING, Request, TableFile
from drkm4mc.files.typed.stored import Stored, table
from drkm4mc.files.typed.times import SAS_FORMATS, SPSS_FORMATS, STATA_FORMATS, TimeFormat, with_format

_PROGRAMS: dict[str, tuple[Any, list[TimeFormat]]] = {
    ".sav": (pyreadstat.read_sav, SPSS_FORMATS),
    ".zsav": (pyreadstat.read_sav, SPSS_FORMATS),
    ".dta": (pyreadstat.read_dta, STATA_FORMATS),
    ".sas7bdat": (pyreadstat.read_sas7bdat, SAS_FORMATS),
    ".xpt": (pyreadstat.read_xport, SAS_FORMATS),
}
_ICONV_NAMES = {"utf-8-sig": "utf-8", "mac-roman": "macintosh", "mac-latin2": "mac-centraleurope", "cp273": "ibm273"}
_CARD = 80  # bytes in each record of a transport file
_MEMBER = re.compile(rb"HEADER RECORD\*{7}MEMB(ER|V8)  HEADER RECORD!{7}")


def _iconv_name(encoding: str) -> str:
    """pyreadstat knows encodings by other names than Python does."""
    name = codecs.lookup(encoding).name
    return _ICONV_NAMES.get(name, name.replace("iso8859", "iso-8859").replace("_", "-")).upper()


def _one_data_set(request: Request) -> bytes:
    """A transport file with the chosen data set alone. pyreadstat would read the others as rows of the first."""
    data = request.path.read_bytes()
    headers = [found for found in _MEMBER.finditer(data) if found.start() % _CARD == 0]
    if not headers:
        return data
    data_sets = {}
    for found, end in zip(headers, [*(own.start() for own in headers[1:]), len(data)], strict=True):
        name_start = found.start() + 2 * _CARD + 8
        name = data[name_start : name_start + (8 if found[1] == b"ER" else 32)]
        data_sets[name.decode("latin-1").strip()] = slice(found.start(), end)
    return data[: headers[0].start()] + data[data_sets[request.one_table(data_sets)]]


def _stored(column: pd.Series, metadata: Any, formats: list[TimeFormat]) -> Stored:
    name = column.name
    kind = pd.api.types.infer_dtype(column) if column.dtype == object else None
    if kind in ("integer", "empty"):
        column = column.astype("Int64" if kind == "integer" else float)
    if metadata.readstat_variable_types.get(name) == "float":  # so that 0.1 is not widened to 0.10000000149
        column = pa.array(column.to_numpy(np.float32)).cast(pa.string()).cast(pa.float64()).to_pandas()
    if column.dtype.kind in "if":
        column = with_format(column, metadata.original_variable_types.get(name) or "", formats)
    labels = {} if column.dtype.kind in "mM" else metadata.variable_value_labels.get(name, {})
    return Stored(column, labels, ordered=metadata.variable_measure.get(name) == "ordinal")


def read(request: Request) -> TableFile:
    path = request.path
    suffix = path.suffix.lower()
    reader, formats = _PROGRAMS[suffix]
    data_set = _one_data_set(request) if suffix == ".xpt" else None
    encoding = request.reading.encoding
    # pyreadstat knows only some formats of dates, and wraps durations at a day.
    options: dict[str, Any] = {"encoding": encoding and _iconv_name(encoding), "disable_datetime_conversion": True}

    def source() -> str | io.BytesIO:
        return str(path) if data_set is None else io.BytesIO(data_set)

    remedy = Advice("Check its type, save it again, or name the encoding of its text, as in ", AN_ENCODING, ".")
    with limits.damage_refused(path, suffix, remedy):
        _, metadata = reader(source(), metadataonly=True, **options)
        names = [name or "" for name in metadata.column_names]
    wanted = [names[j] for j in request.needed(names)] or names[:1]

    with limits.damage_refused(path, suffix, remedy):
        row_bytes = max(sum(metadata.variable_storage_width.get(name, 8) for name in wanted), 1)
        if (metadata.number_rows or 0) > 0:
            limits.check_shape(path, metadata.number_rows, len(wanted))
            limits.check_bytes(path, metadata.number_rows * row_bytes)
        else:
            # Some files do not state their length. One row too many shows that they are over the limit.
            most_rows = min(limits.MAX_TYPED_CELLS // max(len(wanted), 1), limits.MAX_BYTES // row_bytes)
            options["row_limit"] = most_rows + 1
        frame, metadata = reader(source(), usecols=wanted, **options)
        limits.check_shape(path, len(frame), len(wanted))
        limits.check_bytes(path, len(frame) * row_bytes, "expands to at least")
        columns = {name: _stored(frame[name], metadata, formats) for name in wanted}
    return table(request, names, lambda j: columns[names[j]], len(frame))
