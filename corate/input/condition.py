"""Which items may be offered at all."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.data.cells import stated
from corate.data.interactions import Catalogue
from corate.errors import InputError
from corate.input.times import as_seconds

# The first pattern that fits every cell of a column gives its type.
# 007 is a code, and so is a number too long to be held exactly.
_TYPES = {
    "DOUBLE": r"[-+]?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)(e[-+]?\d+)?",
    "BOOLEAN": r"true|false|yes|no|t|f|y|n|1|0",
    "TIMESTAMP": r"\d{4}-\d\d-\d\d([ t]\d\d:\d\d\S*)?",
}
_WRITTEN_DATE = (
    r"^(\d\d?[.-]\d\d?[.-]\d{4}|\d\d?/\d\d?/\d\d(\d\d)?|\d{4}[./]\d\d?[./]\d\d?"
    r"|\d\d?[ -]\pL{3,9}[ -]\d{4}|\pL{3,9} \d\d?, \d{4})($| \d\d?:)"
)


def items_meeting(items: Catalogue | None, condition: str) -> pa.Array:
    """The ids of the items for which the SQL condition is true."""
    if items is None:
        raise InputError("rules.condition needs the items' columns. Give --items.")
    named = ["item", *(name for name in items.columns[1:] if name in condition.lower())]
    table = pa.concat_tables(items.table.map(lambda part: part.select(named)).collect())
    return table["item"].filter(meeting(table, condition, items.columns)).combine_chunks()


def meeting(items: pa.Table, condition: str, columns: list[str]) -> np.ndarray:
    """The rows for which the SQL condition is true, which it is not for an unlisted item."""
    import duckdb

    if condition.lower() in columns:  # --set takes the quotes off a lone "in stock"
        condition = '"{}"'.format(condition.replace('"', '""'))
    cells = {name: stated(items[name]) for name in items.column_names[1:]}
    if "strptime" not in condition.lower():
        cells = {name: _with_iso_dates(name, column) for name, column in cells.items()}
    types = {name: _type_of(column) for name, column in cells.items()}
    as_given = {name: items[name] for name, kind in types.items() if kind == "VARCHAR"}
    table = pa.table({"item": items["item"]} | cells | as_given)
    try:
        with duckdb.connect(config={"enable_external_access": False, "threads": 1}) as database:
            quoted = {'"{}"'.format(name.replace('"', '""')): kind for name, kind in types.items()}
            casts = [f"CAST({name} AS {kind}) AS {name}" for name, kind in quoted.items()]
            typed = database.from_arrow(table).select(", ".join(["item", *casts]))
            met = typed.select(duckdb.SQLExpression(condition).cast("BOOLEAN").alias("met"))
            passing = np.ma.filled(met.fetchnumpy()["met"], False)
    except duckdb.Error as error:
        raise InputError(
            f"rules.condition = {condition!r}: {str(error).splitlines()[0].rstrip('.!')}. "
            f"{_strays(cells, types)}The columns are {', '.join(columns)}; "
            "text goes in single quotes and a name with spaces in double ones, as in "
            "\"main colour\" = 'red'."
        ) from None
    return passing & np.array(items["item"].is_valid())


def _with_iso_dates(name: str, cells: pa.Array) -> pa.Array:
    """As text, 31.12.2020 would be later than 2027-01-01."""
    written = pc.sum(pc.match_substring_regex(cells, _WRITTEN_DATE), min_count=0).as_py()
    if not written or 2 * written < pc.count(cells).as_py():
        return cells
    seconds, unreadable = as_seconds(pa.chunked_array(cells).combine_chunks())
    for at in np.flatnonzero(unreadable)[:1]:
        raise InputError(
            f"rules.condition: {name} holds {cells[at].as_py()!r}, which cannot be read as a date "
            f"in just one way. Write it as 2026-03-22, or use strptime({name}, '%d/%m/%Y')."
        )
    whole = pa.array(np.floor(seconds), from_pandas=True).cast(pa.int64())
    return whole.cast(pa.timestamp("s")).cast(pa.string())


def _type_of(cells: pa.Array) -> str:
    fitting = (kind for kind in _TYPES if pc.all(_fit(cells, kind), min_count=0).as_py())
    return next(fitting, "VARCHAR")


def _fit(cells: pa.Array, kind: str) -> pa.Array:
    return pc.match_substring_regex(cells, f"^({_TYPES[kind]})$", ignore_case=True)


def _strays(cells: dict[str, pa.Array], types: dict[str, str]) -> str:
    """Names the cell that keeps a column of mostly numbers from being one."""
    for name, column in cells.items():
        numeric = _fit(column, "DOUBLE")
        if types[name] == "VARCHAR" and pc.any(numeric).as_py():
            stray = column.filter(pc.invert(numeric))[0].as_py()
            name = name if re.fullmatch(r"\w+", name) else f'"{name}"'
            return f"{name} is text, as it holds {stray!r}: try_cast({name} AS DOUBLE) reads it. "
    return ""
