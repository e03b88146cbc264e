"""One way in for every format: describe a file, cut it into splits, and read a split."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, BinaryIO

import pyarrow as pa

from corate.errors import Unreadable
from corate.input.columnar import BATCH_ROWS as BATCH_ROWS
from corate.input.columnar import column_names, columnar_tables
from corate.input.columns import with_columns
from corate.input.delimited import read_delimited
from corate.input.header import describe_delimited
from corate.input.json_types import arrow_types, first_records, starts_json_lines
from corate.input.packed import compression_of
from corate.input.records import document_records, read_document, read_json_lines
from corate.input.schema import Format, Kind, RawRows, SourceSchema, with_row_numbers
from corate.input.text import ahead, byte_blocks, decoded, decoder_for, whole_lines

if TYPE_CHECKING:
    from corate.settings.input import InputSettings

BLOCK_CHARACTERS = 8_000_000  # parsing a block takes many times its size in memory
_HEAD_CHARACTERS = 200_000
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')
_JSON_NAME = re.compile(r"\.(jsonl?|ndjson)(\.(gz|zst|bz2))?$", re.IGNORECASE)
_FOREIGN = re.compile(r"\.(zip|xz|7z|tar|tgz|tar\.\w+|avro)$", re.IGNORECASE)
_COLUMNAR: dict[Format, bytes] = {"parquet": rb"PAR1\x15", "orc": rb"(?s)ORC.*[\0\2-\10]"}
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
        return _describe(name, file, kind, settings, folders or {})
    except Unreadable as error:
        raise error.located(name) from None


def describe_frame(
    name: str, names: Sequence[str], kind: Kind, settings: InputSettings
) -> SourceSchema:
    try:
        return with_columns(SourceSchema(name, "frame"), names, kind, settings, {})
    except Unreadable as error:
        raise error.located(name) from None


def _describe(
    name: str, file: BinaryIO, kind: Kind, settings: InputSettings, folders: Mapping[str, str]
) -> SourceSchema:
    if foreign := _FOREIGN.search(name):
        raise Unreadable(f"{foreign[0]} files are not read. Save it as CSV, gzip or Parquet.")
    declared = settings.format if kind == "ratings" else None
    start = file.read(16)
    for columnar, magic in _COLUMNAR.items():
        if declared == columnar or name.endswith(f".{columnar}") or re.match(magic, start):
            names = column_names(file, columnar)
            return with_columns(SourceSchema(name, columnar), names, kind, settings, folders)

    compression = compression_of(name, start)
    if compression == "excel":
        dialect = {"separator": "\t", "quote": '"', "escape": "quote"}
        settings = settings.model_copy(update=dialect)
    decoder = decoder_for(settings.encoding)
    texts = decoded(byte_blocks(file, compression), decoder)
    head = ""
    while len(head) < _HEAD_CHARACTERS and (text := next(texts, None)) is not None:
        head += text
    schema = SourceSchema(name, "csv", encoding=decoder.encoding.name, compression=compression)
    if declared in _DECLARED:
        schema = replace(schema, format=_DECLARED[declared])
    elif head.strip() and (
        declared == "json" or _JSON_NAME.search(name) or _JSON_START.match(head)
    ):
        schema = replace(schema, format="jsonl" if starts_json_lines(head) else "json")

    texts = chain([head], texts)
    if schema.format == "json":
        keys = {key: None for record in document_records(texts) for key in record}
        return with_columns(schema, list(keys), kind, settings, folders)
    head = next(whole_lines(texts, _HEAD_CHARACTERS), "")
    if schema.format == "csv":
        return describe_delimited(schema, head, kind, settings, folders)
    records = first_records(head)
    keys = {key: None for record in records for key in record}
    if head.strip() and not keys:
        raise Unreadable("its first lines are not JSON objects. Check input.format.")
    schema = with_columns(schema, list(keys), kind, settings, folders)
    return replace(schema, json_types=arrow_types(schema, records))


def read_split(schema: SourceSchema, file: BinaryIO, split: Split) -> Iterator[RawRows]:
    if schema.format not in _COLUMNAR:
        blocks = byte_blocks(file, schema.compression, split.start, split.stop)
        return read_bytes(schema, blocks, starts_file=not split.start, ends_file=not split.stop)
    return read_tables(schema, columnar_tables(schema, file, split.start, split.stop))


def read_bytes(
    schema: SourceSchema, blocks: Iterable[bytes], starts_file: bool = True, ends_file: bool = True
) -> Iterator[RawRows]:
    texts = decoded(blocks, decoder_for(schema.encoding))
    if schema.format == "json":
        return read_document(schema, texts)
    # A wide table has a cell for nearly every character.
    lines = whole_lines(texts, BLOCK_CHARACTERS // 4 if schema.wide else BLOCK_CHARACTERS)
    if schema.compression:  # one task has the whole file, and other cores may be idle
        lines = ahead(lines)
    if schema.format == "jsonl":
        return read_json_lines(schema, lines)
    return read_delimited(schema, lines, schema.skip_lines * starts_file, ends_file)


def read_tables(schema: SourceSchema, tables: Iterable[pa.Table]) -> Iterator[RawRows]:
    """Number the rows of tables that have the schema's columns, in its order."""
    before = 0
    for table in tables:
        yield with_row_numbers(table.rename_columns(list(schema.columns)), before)
        before += len(table)
