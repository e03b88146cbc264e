"""Rows of Parquet and ORC."""

from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from corate.errors import Unreadable
from corate.input import limits
from corate.input.schema import Format, SourceSchema

BATCH_ROWS = 1 << 20
_BATCH_BYTES = 14 * limits.MIB
_NAMES = {"parquet": "Parquet", "orc": "ORC"}
_REPEATING = ("user", "item", "event", "title", "segment", "basket")


def column_names(file: BinaryIO, kind: Format) -> list[str]:
    return (_parquet(file).schema_arrow if kind == "parquet" else _orc(file).schema).names


def columnar_tables(
    schema: SourceSchema, file: BinaryIO, start: int, stop: int | None
) -> Iterator[pa.Table]:
    """The schema's columns in its order: of an ORC file, or of a range of row groups."""
    names = [schema.names[at] for at in schema.columns.values()]
    narrow = schema.is_paired
    # Items may carry long texts or vectors, and a wide table has many cells in a row.
    rows = BATCH_ROWS if narrow else max(1, min(BATCH_ROWS // len(names), 20_000))
    if schema.format == "orc":
        orc = _orc(file)
        stripes = (orc.read_stripe(at, [*{*names}]) for at in range(orc.nstripes))
        batches = (batch for stripe in stripes for batch in pa.table(stripe).to_batches(rows))
    else:
        parquet = _parquet(file)
        repeating = [role for role in _REPEATING if narrow and role in schema.columns]
        fields = (parquet.schema_arrow.field(schema.columns[role]) for role in repeating)
        if text := [f.name for f in fields if f.type in (pa.string(), pa.large_string())]:
            parquet = _parquet(file, text, parquet.metadata)
        groups = range(parquet.num_row_groups)[start:stop]
        rows = min(
            [rows, *(_rows_that_fit(parquet.metadata.row_group(at), names) for at in groups)]
        )
        batches = parquet.iter_batches(rows, groups, [*dict.fromkeys(names)], use_threads=False)
    try:
        for batch in batches:
            yield pa.table(batch).select(names)
    except (pa.ArrowException, OSError, KeyError) as error:
        raise Unreadable(f"the {_NAMES[schema.format]} data cannot be read ({error}).") from None


def _rows_that_fit(group: pq.RowGroupMetaData, names: list[str]) -> int:
    """Long ids make for short batches."""
    chunks = map(group.column, range(group.num_columns))
    size = sum(each.total_uncompressed_size for each in chunks if each.path_in_schema in names)
    return max(_BATCH_BYTES * group.num_rows // size, 1) if size and group.num_rows else BATCH_ROWS


def _parquet(file: BinaryIO, encoded: Sequence[str] = (), metadata: Any = None) -> pq.ParquetFile:
    try:
        return pq.ParquetFile(
            file,
            metadata=metadata,
            read_dictionary=encoded,
            buffer_size=limits.MIB,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",  # nanoseconds end in 2262, and then wrap
        )
    except (pa.ArrowException, OSError) as error:
        raise _not_whole("parquet", error) from None


def _orc(file: BinaryIO) -> Any:
    from pyarrow import orc

    try:
        return orc.ORCFile(file)
    except (pa.ArrowException, OSError) as error:
        raise _not_whole("orc", error) from None


def _not_whole(kind: Format, error: Exception) -> Unreadable:
    return Unreadable(f"not a whole {_NAMES[kind]} file ({error}). Copy it again.")
