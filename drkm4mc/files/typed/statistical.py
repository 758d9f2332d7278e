"""The files of SPSS, Stata and SAS, through pyreadstat, which turns their declared missing values into gaps."""

from typing import Any

import pandas as pd
import pyreadstat

from drkm4mc.advice import Advice
from drkm4mc.files import limits
from drkm4mc.files.request import AN_ENCODING, Request, TableFile
from drkm4mc.files.typed.stored import Stored, table

_READERS: dict[str, Any] = {
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".dta": pyreadstat.read_dta,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
}


def _stored(column: pd.Series, metadata: Any) -> Stored:
    kind = pd.api.types.infer_dtype(column) if column.dtype == object else None
    if kind in ("date", "datetime"):
        column = column.astype("datetime64[us]")
    elif kind == "time":
        column = pd.to_timedelta(column.map(str, na_action="ignore"))
    elif kind == "integer":
        column = column.astype("Int64")
    elif kind == "empty":
        column = column.astype(float)
    labels = metadata.variable_value_labels.get(column.name, {})
    return Stored(column, labels, ordered=metadata.variable_measure.get(column.name) == "ordinal")


def read(request: Request) -> TableFile:
    path = request.path
    suffix = path.suffix.lower()
    reader = _READERS[suffix]
    options: dict[str, Any] = {"encoding": request.reading.encoding}
    remedy = Advice("Check its type, save it again, or name the encoding of its text, as in ", AN_ENCODING, ".")
    with limits.damage_refused(path, suffix, remedy):
        _, metadata = reader(str(path), metadataonly=True, **options)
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
        frame, metadata = reader(str(path), usecols=wanted, **options)
        limits.check_shape(path, len(frame), len(wanted))
        limits.check_bytes(path, len(frame) * row_bytes, "expands to at least")
        columns = {name: _stored(frame[name], metadata) for name in wanted}
    return table(request, names, lambda j: columns[names[j]], len(frame))
