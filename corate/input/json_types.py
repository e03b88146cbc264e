"""What the first records of JSON Lines say about the rest."""

import json
from contextlib import suppress
from typing import Any

import pyarrow as pa

from corate.input.schema import WHERE, SourceSchema

Path = tuple[str, ...]

_NUMERIC = ("rating", "count", "time", "rank")  # of other numbers, the text is wanted


def starts_json_lines(head: str) -> bool:
    """A single line of objects inside an object is the document {user: {item: rating}}."""
    first, _, rest = head.lstrip().partition("\n")
    return any(
        rest.strip() or not all(isinstance(value, dict) for value in record.values())
        for record in first_records(first)
    )


def first_records(head: str) -> list[dict[str, Any]]:
    records = []
    for line in head.split("\n"):
        with suppress(ValueError, RecursionError):  # reading the rows reports it
            records.append(json.loads(line))
    return [record for record in records if isinstance(record, dict)]


def arrow_types(schema: SourceSchema, records: list[dict[str, Any]]) -> pa.Schema:
    """The types that Arrow should try. Where they do not fit, a block is read the slow way."""
    wanted = [(schema.path_of(role), role) for role in schema.columns]
    return pa.schema(_type_of(records, wanted, schema.is_paired) if wanted else [])


def _type_of(values: list[Any], wanted: list[tuple[Path, str]], lists: bool) -> pa.DataType:
    inner = [(path, role) for path, role in wanted if path]
    if (lists or inner) and any(isinstance(value, list) for value in values):
        elements = [each for value in values if isinstance(value, list) for each in value]
        return pa.list_(_type_of(elements, wanted, lists))
    if inner:
        objects = [value for value in values if isinstance(value, dict)]
        fields = {
            key: _type_of(
                [each.get(key) for each in objects],
                [(path[1:], role) for path, role in inner if path[0] == key],
                lists,
            )
            for key in dict.fromkeys(path[0] for path, _ in inner)
        }
        return pa.struct(fields) if len(inner) == len(wanted) else pa.null()
    kinds = set(map(type, values)) - {type(None)}
    numeric = all(role in _NUMERIC or role.startswith(WHERE) for _, role in wanted)
    if kinds and kinds <= {int, float} and numeric and (float in kinds or wanted[0][1] != "time"):
        return pa.float64()
    return pa.int64() if kinds == {int} else pa.bool_() if kinds == {bool} else pa.string()
