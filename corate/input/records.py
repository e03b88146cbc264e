"""Rows of JSON: a record on each line, a list of records, or {user: {item: rating}}."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.json

from corate.errors import Unreadable, shown
from corate.input import limits
from corate.input.delimited import line_finder
from corate.input.problems import BadRow
from corate.input.schema import RawRows, SourceSchema, numbered

_BATCH_ROWS = 500_000
_ARROW_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64()}
# Numbers stay as typed, since they may be ids.
_AS_TYPED: dict[str, Any] = {"parse_int": str, "parse_float": str, "parse_constant": str}
_RECORD = json.JSONDecoder(**_AS_TYPED)


def is_record(line: str) -> bool:
    """Whether a first line starts JSON Lines, rather than a document."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return False
    return isinstance(record, dict) and not all(isinstance(v, dict) for v in record.values())


def key_types(head: str) -> dict[str, pa.DataType]:
    """The keys of the first records, with the types that Arrow should try for them."""
    types: dict[str, pa.DataType] = {}
    for line in head.split("\n"):
        with suppress(ValueError, AttributeError, RecursionError):  # reading the rows reports it
            for key, value in json.loads(line).items():
                if key not in types or isinstance(value, float):
                    types[key] = _ARROW_TYPES.get(type(value), pa.string())
    return types


def read_json_lines(schema: SourceSchema, blocks: Iterable[str]) -> Iterator[RawRows]:
    before = 0
    for block in blocks:
        last = before + block.count("\n")
        source = line_finder(block, before)
        table = _regular_table(schema, block)
        if table is not None and len(table) == last - before:
            yield RawRows(table, range(before + 1, last + 1), last, source)
        else:
            records, lines, malformed = [], [], []
            for line in range(before + 1, last + 1):
                if source(line).strip():
                    try:
                        records.append(_record(schema, source(line)))
                        lines.append(line)
                    except ValueError as error:
                        malformed.append(BadRow(line, source(line), str(error)))
            yield RawRows(_table(schema, records), lines, last, source, malformed)
        before = last


def _every_key_matters(schema: SourceSchema) -> bool:
    """Whether a key that the first records lack, a rating say, would have been read."""
    return schema.feedback == "presence" and len(schema.columns) == len(schema.names)


def _regular_table(schema: SourceSchema, block: str) -> pa.Table | None:
    keys = [schema.names[at] for at in schema.columns.values()]
    types = pa.schema({key: schema.json_types[key] for key in keys})
    for role, key in zip(schema.columns, keys, strict=True):
        if role not in ("rating", "count", "time") and schema.json_types[key] == pa.float64():
            return None  # the number's text is wanted
    data = block.encode()
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(
                types,
                unexpected_field_behavior="error" if _every_key_matters(schema) else "ignore",
            ),
        )
        table.validate(full=True)
    except pa.ArrowInvalid:
        return None
    return table.rename_columns(list(schema.columns))


def _record(schema: SourceSchema, line: str) -> dict[str, Any]:
    try:
        record = _RECORD.decode(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise ValueError("the line is not one whole JSON object.")
    if _every_key_matters(schema):
        for key in record.keys() - schema.json_types.keys():
            raise ValueError(f"the first records lack {shown(key)}. Add it to one, even as null.")
    return record


def document_records(texts: Iterable[str]) -> list[dict[str, Any]]:
    parts, length = [], 0
    for text in texts:
        parts.append(text)
        if (length := length + len(text)) > limits.JSON_DOCUMENT_CHARACTERS:
            raise Unreadable(
                f"a JSON document is limited to {limits.JSON_DOCUMENT_CHARACTERS:,} characters. "
                "Write JSON Lines, CSV or Parquet."
            )
    try:
        # Objects become tuples of pairs, so that a repeated key is a repeat and is not lost.
        document = json.loads("".join(parts), object_pairs_hook=tuple, **_AS_TYPED)
    except json.JSONDecodeError as error:
        raise Unreadable(f"not valid JSON: {error.msg}.", error.lineno) from None
    except RecursionError:
        raise Unreadable("the JSON is nested too deeply.") from None
    if isinstance(document, list) and all(isinstance(record, tuple) for record in document):
        return [dict(record) for record in document]
    if isinstance(document, tuple) and all(isinstance(rated, tuple) for _, rated in document):
        return [
            {"user": user, "item": item, "rating": rating}
            for user, rated in document
            for item, rating in rated
        ]
    raise Unreadable('the JSON should be a list of records, or {"user": {"item": rating}}.')


def read_document(schema: SourceSchema, texts: Iterable[str]) -> Iterator[RawRows]:
    records = document_records(texts)
    for start in range(0, len(records), _BATCH_ROWS):
        yield numbered(_table(schema, records[start : start + _BATCH_ROWS]), start)


def _table(schema: SourceSchema, records: list[dict[str, Any]]) -> pa.Table:
    try:
        return pa.table(
            {
                name: pa.array([_text(row.get(schema.names[at])) for row in records], pa.string())
                for name, at in schema.columns.items()
            }
        )
    except UnicodeEncodeError as error:
        raise Unreadable(f"{shown(error.object)} holds half of a surrogate pair.") from None


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        try:
            return " ".join(str(float(part)) for part in value)
        except ValueError:
            return "|".join(value)
    return json.dumps(value, ensure_ascii=False)
