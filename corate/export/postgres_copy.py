"""Rows in the formats of PostgreSQL's COPY, made column by column."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from corate.export.rows import Delivery, joined

_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)  # with no flags and no extension
_TRAILER = b"\xff\xff"
_JSONB_VERSION = b"\x01"


def as_csv(rows: Delivery) -> Iterator[memoryview]:
    """The server converts text to whatever types the columns have."""
    for batch in rows.flat():
        text = pa.BufferOutputStream()
        pa.csv.write_csv(batch, text, pa.csv.WriteOptions(include_header=False))
        yield memoryview(text.getvalue())


def as_binary(rows: Delivery) -> Iterator[memoryview]:
    """A quarter less work for the server, but only for columns of exactly our types.

    A row is its number of fields, and then the length (-1 for null) and the bytes of each.
    """
    yield memoryview(_HEADER)
    for batch in rows.flat():
        pieces = [batch.num_columns.to_bytes(2, "big")]
        for name, column in zip(batch.column_names, batch.columns, strict=True):
            value = _as_bytes(column.combine_chunks())
            if name == "reasons":
                value = pc.binary_join_element_wise(_JSONB_VERSION, value, b"")
            pieces += [_as_bytes(pc.binary_length(value).fill_null(-1)), value]
        yield joined(pc.binary_join_element_wise(*pieces, b"", null_handling="replace"))
    yield memoryview(_TRAILER)


def _as_bytes(column: pa.Array) -> pa.Array:
    """Text as UTF-8, and numbers with their highest byte first."""
    if pa.types.is_primitive(column.type):
        numbers: np.ndarray = column.fill_null(0).to_numpy()
        swapped = numbers.astype(numbers.dtype.newbyteorder(">"))
        buffers = [column.is_valid().buffers()[1], pa.py_buffer(swapped)]
        column = pa.Array.from_buffers(pa.binary(numbers.itemsize), len(column), buffers)
    return column.cast(pa.binary())
