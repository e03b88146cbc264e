"""Rows of JSON: a record on each line, a list of records, or {user: {item: rating}}."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.json

from corate.errors import Unreadable, shown
from corate.input import limits
from corate.input.delimited import line_finder
from corate.input.problems import BadRow
from corate.input.schema import RawRows, SourceSchema, with_row_numbers
from corate.input.shapes import MAY_BE_UNUSABLE, not_an_id
from corate.input.text import count_lines

_BATCH_ROWS = 500_000
# Numbers stay as typed, since they may be ids.
_AS_TYPED: dict[str, Any] = {"parse_int": str, "parse_float": str, "parse_constant": str}
_RECORD = json.JSONDecoder(**_AS_TYPED)


def read_json_lines(schema: SourceSchema, blocks: Iterable[str]) -> Iterator[RawRows]:
    before = 0
    for block in blocks:
        last = before + count_lines(block)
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
    all_read = len({*schema.columns.values()}) == len(schema.names)
    return schema.feedback == "presence" and all_read and not schema.fields


def _regular_table(schema: SourceSchema, block: str) -> pa.Table | None:
    data = block.encode()
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(
                schema.json_types,
                unexpected_field_behavior="error" if _every_key_matters(schema) else "ignore",
            ),
        )
        table.validate(full=True)
    except pa.ArrowInvalid:
        return None
    keys = [schema.names[at] for at in schema.columns.values()]
    return table.select(keys).rename_columns(list(schema.columns))


def _record(schema: SourceSchema, line: str) -> dict[str, Any]:
    try:
        record = _RECORD.decode(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise ValueError("the line is not one whole JSON object.")
    if _every_key_matters(schema):
        for key in record.keys() - set(schema.names):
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
        yield with_row_numbers(_table(schema, records[start : start + _BATCH_ROWS]), start)


def _table(schema: SourceSchema, records: list[dict[str, Any]]) -> pa.Table:
    try:
        return pa.table({role: _column(schema, role, records) for role in schema.columns})
    except UnicodeEncodeError as error:
        raise Unreadable(f"{shown(error.object)} holds half of a surrogate pair.") from None


def _column(schema: SourceSchema, role: str, records: list[dict[str, Any]]) -> pa.Array:
    """Text, or lists of it where rows are to be made of them."""
    key, *path = schema.path_of(role)
    values = [record.get(key) for record in records]
    if path:
        values = [_at(value, path) for value in values]
    if {*map(type, values)} <= {str, type(None)}:
        return pa.array(values, pa.string())

    def text(value: Any) -> str | None:
        if isinstance(value, dict | tuple) and role in ("user", "item"):
            raise not_an_id(schema, role, list(dict(value)))
        return None if isinstance(value, dict | tuple) and role in MAY_BE_UNUSABLE else _text(value)

    if not (schema.is_paired and any(isinstance(value, list) for value in values)):
        return pa.array(map(text, values), pa.string())
    lists = [None if value is None else list(map(text, _leaves(value))) for value in values]
    return pa.array(lists, pa.list_(pa.string()))


def _at(value: Any, path: Sequence[str]) -> Any:
    """What a path leads to. Through a list, it leads to a list."""
    if not path:
        return value
    if isinstance(value, list):
        return [_at(element, path) for element in value]
    return _at(dict(value).get(path[0]), path[1:]) if isinstance(value, dict | tuple) else None


def _leaves(value: Any) -> list[Any]:
    return (
        [leaf for each in value for leaf in _leaves(each)] if isinstance(value, list) else [value]
    )


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        try:
            return " ".join(str(float(part)) for part in value)
        except ValueError:
            return "|".join(value)
    return json.dumps(value, ensure_ascii=False)
