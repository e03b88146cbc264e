"""SQL conditions on columns of text, for `rules.condition` and `input.where`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.data.interactions import Catalogue
from corate.errors import InputError
from corate.input.inference import Use, is_literal_text, stray_advice, typed
from corate.input.times import DateFormat

Path = tuple[str, ...]  # a column in lower case, and the way to a field inside it
Node = dict[str, Any]

_CLOCK = re.compile(
    "now|today|age|ago|(get_)?current_(local)?(date|time|timestamp)|local(time|timestamp)|"
    "transaction_timestamp"
)
_TEXT_FUNCTION = re.compile(
    r".*(~~|like|regexp|strptime|trim|split|concat|substr|_with|contains|\|\|).*|"
    "lower|upper|lcase|ucase|len|length|left|right|prefix|suffix|replace|position|instr|strpos"
)


@dataclass(frozen=True)
class Condition:
    text: str
    setting: str
    columns: dict[Path, frozenset[Use]]  # every name in it that may be a column
    reads_clock: bool

    def met(
        self,
        cells: Mapping[Path, pa.Array],
        rows: int,
        names: Sequence[str],
        dates: DateFormat,
    ) -> np.ndarray:
        """The rows for which the condition is true. `names` are all columns, for a message."""
        import duckdb

        if not rows:
            return np.zeros(0, bool)
        try:
            columns = {
                path: typed(".".join(path), column, self.columns[path], dates)
                for path, column in cells.items()
            }
        except ValueError as error:
            raise InputError(f"{self.setting}: {error}") from None
        table = pa.table({" row": pa.nulls(rows, pa.bool_())} | _nested(columns))
        try:
            with _database() as database:
                expression = duckdb.SQLExpression(self.text).cast("BOOLEAN").alias("met")
                met = database.from_arrow(table).select(expression).fetchnumpy()["met"]
        except duckdb.Error as error:
            advice = (stray_advice(".".join(path), column) for path, column in columns.items())
            raise _wrong(
                self.setting,
                self.text,
                str(error),
                f"{next(filter(None, advice), '')}The columns are {', '.join(names)}. ",
            ) from None
        if len(met) != rows:
            raise _wrong(self.setting, self.text, "it should be true or false for each row")
        return np.ma.filled(met, False)


@lru_cache
def parsed(text: str, setting: str) -> Condition:
    with _database() as database:
        [(tree,)] = database.execute(
            "SELECT json_serialize_sql(?)", [f"SELECT ({text}\n)"]
        ).fetchall()
    if (tree := json.loads(tree))["error"]:
        raise _wrong(setting, text, tree["error_message"])
    columns: dict[Path, frozenset[Use]] = {}
    words = []
    for parent, node in _walk(tree):
        words.append(node.get("function_name", ""))
        if node["class"] == "COLUMN_REF":
            path = (node["column_names"][0].lower(), *node["column_names"][1:])
            columns[path] = columns.get(path, frozenset()) | {_use(parent)}
            words.append(path[0])
    return Condition(text, setting, columns, any(map(_CLOCK.fullmatch, map(str.lower, words))))


def reads_clock(condition: str | None) -> bool:
    """Whether a condition may give another result on another day."""
    try:
        return bool(condition and parsed(condition, "the condition").reads_clock)
    except InputError:  # a run reports it, unless it is a lone name with spaces
        return False


def items_meeting(items: Catalogue | None, text: str) -> pa.Array:
    """The ids of the items for which `rules.condition` is true."""
    if items is None:
        raise InputError("rules.condition needs the items' columns. Give --items.")
    if text.lower() in items.columns:  # --set takes the quotes off a lone "in stock"
        text = '"{}"'.format(text.replace('"', '""'))
    condition = parsed(text, "rules.condition")
    named = [name for name in items.columns[1:] if (name,) in condition.columns]
    parts = items.table.map(lambda part: part.select(["item", *named])).collect()
    table = pa.concat_tables(parts)
    ids = table["item"].combine_chunks()
    cells: dict[Path, pa.Array] = {(name,): table[name].combine_chunks() for name in named}
    if ("item",) in condition.columns:
        cells["item",] = ids.dictionary_encode()
    return ids.filter(condition.met(cells, len(ids), items.columns, DateFormat()))


def _database() -> Any:
    import duckdb

    database = duckdb.connect(config={"enable_external_access": False, "threads": 1})
    return database.execute("SET TimeZone = 'UTC'")


def _operands(value: Any) -> Iterator[Node]:
    """The nearest expressions inside a part of DuckDB's syntax tree."""
    for inner in value.values() if isinstance(value, dict) else value:
        if isinstance(inner, dict) and "class" in inner:
            yield inner
        elif isinstance(inner, dict | list):
            yield from _operands(inner)


def _walk(parent: Node) -> Iterator[tuple[Node, Node]]:
    for node in _operands(parent):
        yield parent, node
        yield from _walk(node)


def _use(parent: Node) -> Use:
    if _TEXT_FUNCTION.fullmatch(parent.get("function_name", "").lower()):
        return "text"
    if not parent.get("type", "").startswith("COMPARE_"):
        return "value"
    for node in _operands(parent):
        if node["class"] == "CONSTANT":
            constant = node.get("literal") or node["value"]  # by DuckDB's version
            text = constant.get("text", constant.get("value"))
            if constant.get("kind", "STRING") == "STRING" and is_literal_text(text):
                return "text"
    return "compared"


def _nested(columns: Mapping[Path, pa.Array]) -> dict[str, pa.Array]:
    """Columns by their paths, as the structs that those paths lead through."""
    nested = {path[0]: column for path, column in columns.items() if len(path) == 1}
    for name in {path[0] for path in columns} - nested.keys():
        fields = _nested({path[1:]: column for path, column in columns.items() if path[0] == name})
        nested[name] = pc.make_struct(*fields.values(), field_names=list(fields))
    return nested


def _wrong(setting: str, text: str, problem: str, advice: str = "") -> InputError:
    return InputError(
        f"{setting} = {text!r}: {problem.splitlines()[0].rstrip('.!')}. {advice}"
        "Text goes in single quotes and a name with spaces in double ones, as in "
        "\"main colour\" = 'red'."
    )
