"""Parquet files."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from drkm4mc.files import limits
from drkm4mc.files.request import Request, TableFile
from drkm4mc.files.typed.stored import Stored, table

_BATCH_ROWS = 256


def _check_metadata(path: Path, metadata: Any, fields: list[str]) -> None:
    # Sizes are taken by row group, since Arrow ends the process when asked about a damaged column chunk.
    groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
    n_rows = max(metadata.num_rows, sum(group.num_rows for group in groups))
    limits.check_shape(path, n_rows, len(fields))
    limits.check_bytes(path, sum(group.total_byte_size for group in groups))
    fixed_widths = [max(leaf.length, 0) for leaf in metadata.schema if leaf.path in fields]
    limits.check_bytes(path, n_rows * sum(fixed_widths))


def _text_bytes(column: pa.ChunkedArray) -> int:
    """The size of a column of text once each row has its own copy, which the metadata does not tell."""
    chunks = [chunk for chunk in column.chunks if pa.types.is_dictionary(chunk.type)]
    return sum(pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0 for chunk in chunks)


def _series(column: pa.ChunkedArray, kind: pa.DataType) -> pd.Series:
    """A column of the stored type `kind`."""
    column.validate(full=True)
    if pa.types.is_dictionary(kind):
        return column.to_pandas()
    if pa.types.is_dictionary(column.type) or pa.types.is_binary(kind) or pa.types.is_time(kind):
        return column.cast(pa.large_string()).to_pandas()
    if pa.types.is_decimal(kind) and kind.scale == 0:
        digits = column.cast(pa.string())
        try:
            return _series(digits.cast(pa.int64()), pa.int64())
        except pa.ArrowInvalid:
            return digits.to_pandas()
    if pa.types.is_decimal(kind):
        return column.cast(pa.string()).cast(pa.float64()).to_pandas()  # the direct cast is off in the last digit
    if pa.types.is_null(kind) or pa.types.is_float16(kind):
        return column.cast(pa.float64()).to_pandas()
    if column.null_count and pa.types.is_boolean(kind):
        return column.to_pandas(types_mapper={kind: pd.BooleanDtype()}.get)
    if column.null_count and pa.types.is_integer(kind):
        nullable = pd.UInt64Dtype() if kind == pa.uint64() else pd.Int64Dtype()
        return column.to_pandas(types_mapper={kind: nullable}.get)
    return column.to_pandas(date_as_object=False)


def _check_type(path: Path, field: pa.Field) -> None:
    is_opaque = isinstance(field.type, pa.BaseExtensionType) or pa.types.is_fixed_size_binary(field.type)
    if pa.types.is_nested(field.type) or is_opaque:
        raise limits.Refusal(
            f"Column {field.name!r} of {path} has the type {field.type}, which is not read. "
            "Convert it to numbers or text, or drop it."
        )


def _read(path: Path, fields: list[str], text: list[str]) -> pa.Table:
    """Text as dictionaries, which cannot swell. Arrow expands its delta encodings, so those go in batches."""
    try:
        with pq.ParquetFile(path, read_dictionary=text) as file:
            table = file.read(fields, use_threads=False)
    except (OSError, NotImplementedError):
        batches, size = [], 0
        with pq.ParquetFile(path) as file:
            for batch in file.iter_batches(_BATCH_ROWS, columns=fields, use_threads=False):
                size += batch.nbytes
                limits.check_bytes(path, size, "expands to at least")
                batches.append(batch)
        table = pa.Table.from_batches(batches).combine_chunks()
    limits.check_bytes(path, sum(_text_bytes(table[name]) for name in text))
    return table


def _load(request: Request, fields: list[str]) -> dict[str, pd.Series]:
    path = request.path
    with pq.ParquetFile(path) as file:
        schema = file.schema_arrow
        for name in fields:
            _check_type(path, schema.field(name))
        _check_metadata(path, file.metadata, fields)
        text = [leaf.path for leaf in file.schema if leaf.physical_type == "BYTE_ARRAY" and leaf.path in fields]
    table = _read(path, fields, text)
    columns = {name: _series(table[name], schema.field(name).type) for name in fields}

    # Parquet itself keeps categories only if they are text, and reading those as dictionaries forgets any order.
    for described in (schema.pandas_metadata or {}).get("columns", []):
        name = described.get("field_name")
        if described["pandas_type"] == "categorical" and name in columns:
            categories = columns[name].astype("category")
            columns[name] = categories.cat.as_ordered() if described["metadata"]["ordered"] else categories
    return columns


def _index(schema: pa.Schema, n_rows: int) -> tuple[list[str], dict[str, pd.Series]]:
    """The fields in which pandas stored its index, and by name any range that it stored in their place."""
    levels = (schema.pandas_metadata or {}).get("index_columns", [])
    fields = [level for level in levels if isinstance(level, str) and level in schema.names]
    ranges = {}
    for level in levels:
        if isinstance(level, dict) and level["name"] is not None:
            numbers = range(level["start"], level["stop"], level["step"])
            if len(numbers) == n_rows and str(level["name"]) not in schema.names:
                ranges[str(level["name"])] = pd.Series(numbers)
    return fields, ranges


def _joined(levels: list[pd.Series]) -> pd.Series | None:
    if len(levels) <= 1:
        return levels[0] if levels else None
    return pd.Series([", ".join(map(str, parts)) for parts in zip(*levels, strict=True)])


def read(request: Request) -> TableFile:
    path = request.path
    with limits.damage_refused(path, ".parquet"), pq.ParquetFile(path) as file:
        n_rows = file.metadata.num_rows
        limits.check_shape(path, n_rows, 1)
        fields = file.schema_arrow.names
        index_fields, ranges = _index(file.schema_arrow, n_rows)

    index = [*index_fields, *ranges]
    every_name = [*fields, *ranges]
    spellings = zip(every_name, request.respelled(every_name), strict=True)
    names = [name for name, spelling in spellings if name not in index or spelling in request.asked]
    wanted = [*index_fields, *(names[j] for j in request.needed(names))]
    with limits.damage_refused(path, ".parquet"):
        columns = _load(request, [name for name in dict.fromkeys(wanted) if name not in ranges]) | ranges
        if any(len(column) != n_rows for column in columns.values()):
            raise ValueError("its columns differ in length")
    row_names = _joined([columns[name] for name in index])
    return table(request, names, lambda j: Stored(columns[names[j]]), n_rows, row_names)
