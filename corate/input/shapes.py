"""Rows of any shape as flat ones: wide tables, nested fields, lists of items, partition folders."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.data.cells import as_text, flags, is_list
from corate.errors import Unreadable, listed, shown
from corate.input.schema import WHERE, RawRows, SourceSchema

MAY_BE_UNUSABLE = ("title", "basket", "clock")  # taken for their names alone


def flat_rows(schema: SourceSchema, rows: RawRows, per_item: bool) -> RawRows:
    """A column for each role. With `per_item`, a list of items gives a row for each."""
    if schema.wide:
        rows = _melted(schema, rows)
    elif schema.fields or any(pa.types.is_nested(kind) for kind in rows.table.schema.types):
        rows = _unnested(schema, rows, per_item)
    table = rows.table
    for role, value in schema.constants.items():
        codes = np.zeros(len(table), np.int32)
        table = table.append_column(role, pa.DictionaryArray.from_arrays(codes, [value]))
    return replace(rows, table=table)


def _melted(schema: SourceSchema, rows: RawRows) -> RawRows:
    table = rows.table
    items = pa.array([schema.names[at].strip() for at in schema.columns.values()][1:], "string")
    row = np.tile(np.arange(len(table)), len(items))
    item = np.repeat(np.arange(len(items), dtype=np.int32), len(table))
    cells = [as_text(column.combine_chunks()) for column in table.columns[1:]]
    long = {
        "user": table["user"].take(row),
        "item": pa.DictionaryArray.from_arrays(item, items),
        "rating": pa.chunked_array(cells, pa.string()),
    }
    return replace(rows, table=pa.table(long), lines=np.asarray(rows.lines)[row])


def _unnested(schema: SourceSchema, rows: RawRows, per_item: bool) -> RawRows:
    columns = {
        role: _field(schema, role, column.combine_chunks(), schema.fields.get(role, ()))
        for role, column in zip(rows.table.column_names, rows.table.columns, strict=True)
    }
    while per_item and "item" in columns and is_list(columns["item"].type):
        columns, rows = _exploded(schema, columns, rows)
    for role, column in columns.items():
        if role in ("user", "item") and pa.types.is_struct(column.type):
            raise not_an_id(schema, role, [field.name for field in column.type])
        if per_item and role in MAY_BE_UNUSABLE and pa.types.is_nested(column.type):
            columns[role] = pa.nulls(len(column), pa.string())
    return replace(rows, table=pa.table(columns))


def not_an_id(schema: SourceSchema, role: str, fields: list[str]) -> Unreadable:
    name = schema.name_of(role)
    usual = [field for field in fields if field.lower().endswith(("id", "sku"))]
    return Unreadable(
        f"{shown(name)} holds objects, and an object is no id. Name one of its fields, "
        f"{listed(fields)}, as in input.{role}={shown('.'.join([name, *(usual or fields)[:1]]))}."
    )


def _field(schema: SourceSchema, role: str, column: pa.Array, path: tuple[str, ...]) -> pa.Array:
    """What `path` leads to. Through a list, it leads to a list."""
    kind = column.type
    if is_list(kind) and path:
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
        inner = _field(schema, role, pc.list_flatten(column), path)
        return pa.ListArray.from_arrays(offsets, inner, mask=column.is_null())
    if not path or pa.types.is_null(kind) or (schema.is_json and not pa.types.is_struct(kind)):
        return column  # the slower reader of JSON follows paths itself
    if pa.types.is_map(kind):
        return _field(schema, role, pc.map_lookup(column, path[0], "first"), path[1:])
    names = [field.name for field in kind] if pa.types.is_struct(kind) else []
    same = [at for at, name in enumerate(names) if name.lower() == path[0].lower()]
    if not same:
        raise Unreadable(
            f"{shown(schema.name_of(role))} names no field: in place of {shown(path[0])} there "
            f"is {listed(names) or f'a value of the type {kind}'}."
        )
    return _field(schema, role, pc.struct_field(column, same[:1]), path[1:])


def _exploded(
    schema: SourceSchema, columns: dict[str, pa.Array], rows: RawRows
) -> tuple[dict[str, pa.Array], RawRows]:
    """Other lists, such as quantities, go in step with the items. An empty one leaves one row."""
    items = pc.list_value_length(columns["item"])
    lengths = items.fill_null(0).to_numpy()
    counts = np.maximum(lengths, 1)
    parents = np.repeat(np.arange(len(counts)), counts)
    within = np.arange(len(parents)) - (np.cumsum(counts) - counts)[parents]

    def elements(role: str, column: pa.Array) -> pa.Array:
        if not is_list(column.type):
            return column.take(parents)
        own = pc.list_value_length(column).fill_null(0).to_numpy()
        if not ((own == lengths) | (own == 0)).all():
            if role in MAY_BE_UNUSABLE or role.startswith(WHERE):
                return column.take(parents)
            raise Unreadable(
                f"the lists in {shown(schema.name_of(role))} and {shown(schema.name_of('item'))} "
                "differ in length. Name fields of one list."
            )
        places = (np.cumsum(own) - own)[parents] + within
        return pc.list_flatten(column).take(pa.array(places, mask=own[parents] == 0))

    itemless = flags(pc.equal(items, 0))
    if rows.itemless is not None:
        itemless = itemless | rows.itemless
    rows = replace(rows, lines=np.asarray(rows.lines)[parents], itemless=itemless[parents])
    return {role: elements(role, column) for role, column in columns.items()}, rows
