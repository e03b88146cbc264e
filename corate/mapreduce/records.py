"""Records between steps: a key as JSON, and a batch of rows as an Arrow table."""

import base64
import json
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.core.entries import route
from corate.core.packing import Array

Records = Iterator[tuple[Any, pa.Table]]
LINKS = ("row", "neighbour", "similarity", "overlap", "offset")
_BATCH_ROWS = 100_000  # Hadoop holds a record whole, several times over
_JOINED_ROWS = 500_000


def is_links(table: pa.Table) -> bool:
    return tuple(table.column_names) == LINKS


class TableProtocol:
    """The second field is for jobs that sort values: a reducer gets links before ratings."""

    def write(self, key: Any, table: pa.Table) -> bytes:
        codec = pa.Codec("zstd", 1)
        sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression=codec)
        with pa.ipc.new_stream(sink, table.schema, options=options) as stream:
            stream.write_table(table)
        order = b"0" if is_links(table) else b"1"
        return b"\t".join([json.dumps(key).encode(), order, base64.b64encode(sink.getvalue())])

    def read(self, line: bytes) -> tuple[Any, pa.Table]:
        key, _, packed = line.split(b"\t", 2)
        return json.loads(key), pa.ipc.open_stream(base64.b64decode(packed)).read_all()


class TabsProtocol:
    """Results: a line for each row of a table, with tabs between its cells."""

    def write(self, _: None, table: pa.Table) -> bytes:
        line = "\t".join(["{}"] * table.num_columns)
        return "\n".join(map(line.format, *(each.to_numpy().tolist() for each in table))).encode()

    def read(self, line: bytes) -> tuple[str, list[str]]:
        key, *cells = line.decode().split("\t")
        return key, cells


def encode_sorted(*columns: pa.ChunkedArray) -> tuple[pa.Array, list[Array]]:
    """The distinct ids of the columns in order, and each column as positions among them."""
    chunks = [chunk for column in columns for chunk in column.chunks]
    coded = pa.chunked_array(chunks, pa.string()).combine_chunks().dictionary_encode()
    order = pc.sort_indices(coded.dictionary)
    positions = np.argsort(order.to_numpy()).take(coded.indices.to_numpy())
    ends = np.cumsum([len(column) for column in columns])
    return coded.dictionary.take(order), np.split(positions, ends[:-1])


def blocks_of(column: pa.ChunkedArray, blocks: int) -> Array:
    coded = column.combine_chunks().dictionary_encode()
    names = coded.dictionary.cast(pa.binary()).to_numpy(zero_copy_only=False)
    hashes = np.fromiter(map(zlib.crc32, names), np.int64)  # unlike hash(), the same in every task
    return (hashes % blocks).take(coded.indices.to_numpy())


def batches(table: pa.Table) -> Iterator[pa.Table]:
    return (table.slice(start, _BATCH_ROWS) for start in range(0, len(table), _BATCH_ROWS))


def joined(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The same rows in fewer tables, as every record has a cost of its own."""
    held, rows = [], 0
    for table in tables:
        held.append(table)
        rows += len(table)
        if rows >= _JOINED_ROWS:
            yield pa.concat_tables(held)
            held, rows = [], 0
    if held:
        yield pa.concat_tables(held)


def by_block(tables: Iterable[pa.Table], column: str, blocks: int) -> Records:
    """Deal the tables' rows into blocks, by their id in `column`."""
    for table in map(pa.Table.combine_chunks, joined(tables)):  # or each `take` would
        for block, rows in route(blocks_of(table[column], blocks)):
            yield from ((block, batch) for batch in batches(table.take(rows)))
