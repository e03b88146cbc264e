"""One way in for every format: describe a file, cut it into splits, and read a split."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from corate.errors import Unreadable
from corate.input import limits
from corate.input.columns import recognise, role_of_folder
from corate.input.delimited import read_delimited
from corate.input.header import describe_delimited
from corate.input.records import (
    document_records,
    is_record,
    key_types,
    read_document,
    read_json_lines,
)
from corate.input.schema import Format, Kind, RawRows, SourceSchema, numbered
from corate.input.text import byte_blocks, decoded, decoder_for, whole_lines

if TYPE_CHECKING:
    from corate.settings.input import InputSettings

BLOCK_CHARACTERS = 8_000_000  # parsing a block takes many times its size in memory
BATCH_ROWS = 1 << 20
_HEAD_CHARACTERS = 200_000
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')
_JSON_NAME = re.compile(r"\.(jsonl?|ndjson)(\.gz)?$", re.IGNORECASE)
_FOREIGN = re.compile(r"\.(xlsx?|ods|zip|bz2|xz|zst|7z|tar|tgz|tar\.gz|orc|avro)$", re.IGNORECASE)
_DECLARED: dict[str | None, Format] = {"csv": "csv", "tsv": "csv", "jsonl": "jsonl"}


@dataclass(frozen=True)
class Split:
    """A range of a file: of bytes for text, of row groups for Parquet."""

    file: int
    start: int = 0
    stop: int | None = None


def describe(
    name: str,
    file: BinaryIO,
    kind: Kind,
    settings: InputSettings,
    folders: Mapping[str, str] | None = None,
) -> SourceSchema:
    """Look at the start of a file. One without any text has no columns."""
    try:
        schema = _describe(name, file, kind, settings)
    except Unreadable as error:
        raise error.located(name) from None
    if kind != "ratings":
        return schema
    constants = {
        role: value
        for key, value in (folders or {}).items()
        if (role := role_of_folder(key, value, settings)) and role not in schema.columns
    }
    return replace(schema, wide=settings.format == "wide", constants=constants)


def describe_frame(
    name: str, names: Sequence[str], kind: Kind, settings: InputSettings
) -> SourceSchema:
    wide = kind == "ratings" and settings.format == "wide"
    try:
        return _named(SourceSchema(name, "frame", wide=wide), names, kind, settings)
    except Unreadable as error:
        raise error.located(name) from None


def _named(
    schema: SourceSchema, names: Sequence[str], kind: Kind, settings: InputSettings
) -> SourceSchema:
    columns = recognise(kind, names, settings) if names else {}
    return replace(schema, names=tuple(names), columns=columns)


def _describe(name: str, file: BinaryIO, kind: Kind, settings: InputSettings) -> SourceSchema:
    if foreign := _FOREIGN.search(name):
        raise Unreadable(f"{foreign[0]} files are not read. Save it as CSV, gzip or Parquet.")
    declared = settings.format if kind == "ratings" else None
    magic = file.read(5)
    if declared == "parquet" or name.endswith(".parquet") or magic == b"PAR1\x15":
        return _named(
            SourceSchema(name, "parquet"), _parquet(file).schema_arrow.names, kind, settings
        )

    gzipped = magic.startswith(b"\x1f\x8b")
    if name.endswith(".gz") and len(magic) < 2:
        raise Unreadable("the gzip file is truncated. Copy it again.")
    decoder = decoder_for(settings.encoding)
    texts = decoded(byte_blocks(file, gzipped), decoder)
    head = ""
    while len(head) < _HEAD_CHARACTERS and (text := next(texts, None)) is not None:
        head += text
    schema = SourceSchema(name, "csv", encoding=decoder.encoding.name, gzipped=gzipped)
    if declared in _DECLARED:
        schema = replace(schema, format=_DECLARED[declared])
    elif head.strip() and (
        declared == "json" or _JSON_NAME.search(name) or _JSON_START.match(head)
    ):
        lines = is_record(head.lstrip().partition("\n")[0])
        schema = replace(schema, format="jsonl" if lines else "json")

    texts = decoded(byte_blocks(file, gzipped), decoder_for(settings.encoding))
    if schema.format == "json":
        keys = {key: None for record in document_records(texts) for key in record}
        return _named(schema, list(keys), kind, settings)
    head = next(whole_lines(texts, _HEAD_CHARACTERS), "")
    if schema.format == "csv":
        return describe_delimited(schema, head, kind, settings)
    types = key_types(head)
    if head.strip() and not types:
        raise Unreadable("its first lines are not JSON objects. Check input.format.")
    return _named(replace(schema, json_types=types), list(types), kind, settings)


def _parquet(file: BinaryIO, encoded: Sequence[str] = ()) -> pq.ParquetFile:
    try:
        return pq.ParquetFile(
            file, read_dictionary=encoded, buffer_size=limits.MIB, pre_buffer=False
        )
    except (pa.ArrowException, OSError) as error:
        raise Unreadable(f"not a whole Parquet file ({error}). Copy it again.") from None


def cut(index: int, schema: SourceSchema, path: str, size: int, split_bytes: int) -> list[Split]:
    """Cut a local file into splits of about `split_bytes`."""
    count = -(-size // split_bytes)
    if count <= 1 or not schema.splittable:
        return [Split(index)]
    if schema.format == "parquet":
        size = pq.read_metadata(path).num_row_groups
    starts = sorted({size * part // count for part in range(count)})
    return [Split(index, *span) for span in zip(starts, [*starts[1:], None], strict=True)]


def read_split(schema: SourceSchema, file: BinaryIO, split: Split) -> Iterator[RawRows]:
    if schema.format != "parquet":
        blocks = byte_blocks(file, schema.gzipped, split.start, split.stop)
        return read_bytes(schema, blocks, starts_file=not split.start, ends_file=not split.stop)
    return read_tables(schema, _parquet_tables(schema, file, split))


def read_bytes(
    schema: SourceSchema, blocks: Iterable[bytes], starts_file: bool = True, ends_file: bool = True
) -> Iterator[RawRows]:
    texts = decoded(blocks, decoder_for(schema.encoding))
    if schema.format == "json":
        return read_document(schema, texts)
    # A wide table has a cell for nearly every character.
    lines = whole_lines(texts, BLOCK_CHARACTERS // 4 if schema.wide else BLOCK_CHARACTERS)
    if schema.format == "jsonl":
        return read_json_lines(schema, lines)
    return read_delimited(schema, lines, schema.skip_lines * starts_file, ends_file)


def read_tables(schema: SourceSchema, tables: Iterable[pa.Table]) -> Iterator[RawRows]:
    """Number the rows of tables that have the schema's columns, in its order."""
    before = 0
    for table in tables:
        yield numbered(table.rename_columns(list(schema.columns)), before)
        before += len(table)


def _parquet_tables(schema: SourceSchema, file: BinaryIO, split: Split) -> Iterator[pa.Table]:
    names = [schema.names[at] for at in schema.columns.values()]
    narrow = schema.has("user") and schema.has("item")
    ids = [schema.names[schema.columns[role]] for role in ("user", "item") if narrow]
    types = _parquet(file).schema_arrow
    parquet = _parquet(file, [name for name in ids if types.field(name).type == pa.string()])
    groups = range(parquet.num_row_groups)[split.start : split.stop]
    # Items may carry long texts or vectors, and a wide table has many cells in a row.
    rows = BATCH_ROWS if narrow else max(1, min(BATCH_ROWS // len(names), 20_000))
    try:
        for batch in parquet.iter_batches(rows, groups, names, use_threads=False):
            yield pa.table(batch).select(names)
    except (pa.ArrowException, OSError, KeyError) as error:
        raise Unreadable(f"the Parquet data cannot be read ({error}).") from None
