"""Taking rows out of a batch, and accounting for each."""

from __future__ import annotations

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.data.cells import as_ids, as_text, flags
from corate.errors import shown
from corate.input.problems import BadRow
from corate.input.schema import RawRows, SourceSchema

BAD = "bad row"


class Validation:
    """Takes rows out of a batch, each for the first reason that applies to it."""

    def __init__(self, schema: SourceSchema, rows: RawRows) -> None:
        self.schema, self.rows = schema, rows
        self.alive = np.ones(len(rows.table), bool)
        self.dropped = Counter({BAD: len(rows.malformed)})
        self.read = len(rows.table) + len(rows.malformed)
        self.table: pa.Table = None  # the valid rows, once a check has finished
        self._refusals: list[tuple[np.ndarray, str, str]] = []

    def column(self, name: str) -> pa.Array:
        column = self.rows.table[name]
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()

    def ignore(self, mask: np.ndarray) -> None:
        """These are no rows at all: empty lines, or the header again."""
        self.read -= len(self._take(mask))

    def drop(self, mask: np.ndarray, reason: str) -> None:
        self.dropped[reason] += len(self._take(mask))

    def refuse(self, mask: np.ndarray, name: str, fault: str) -> None:
        refused = self._take(mask)
        self.dropped[BAD] += len(refused)
        self._refusals.append((refused, name, fault))

    def bad_rows(self, most: int | None = None) -> list[BadRow]:
        found = list(self.rows.malformed[:most])
        for indices, name, fault in self._refusals:
            column = self.column(name)
            for at in indices[:most].tolist():
                cell = column[at].as_py()
                reason = f"{name} {shown('' if cell is None else cell)} {fault}"
                found.append(self.rows.bad_row(at, reason))
        return sorted(found)[:most]

    def finish(self, columns: dict[str, pa.Array]) -> Validation:
        table = pa.table(columns)
        self.table = table if self.alive.all() else table.filter(self.alive)
        return self

    def _take(self, mask: np.ndarray) -> np.ndarray:
        taken = np.flatnonzero(mask & self.alive) if mask.any() else np.empty(0, int)
        self.alive[taken] = False
        return taken


def spread(mask: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """A fact about each distinct value, as a fact about each row."""
    return mask[codes] if mask.any() else np.zeros(len(codes), bool)


def validate_ids(
    validation: Validation, roles: list[str], excluded_users: pa.Array | None
) -> dict[str, pa.Array]:
    """The id columns, as dictionaries. RawRows without ids, and excluded users' rows, go."""
    schema = validation.schema
    ids = {role: as_ids(validation.column(role), schema.format == "csv") for role in roles}

    def ignore_rows_of(texts: dict[str, str]) -> None:
        alike = np.ones(len(validation.alive), bool)
        for name in sorted(texts, key=lambda name: name not in ids):
            if name in ids:
                codes, names = ids[name]
                alike &= spread(flags(pc.equal(names.fill_null(""), texts[name])), codes)
            elif alike.any():
                cells = as_text(validation.column(name), trim=True).fill_null("")
                alike &= flags(pc.equal(cells, texts[name]))
        validation.ignore(alike)

    ignore_rows_of(dict.fromkeys(["user", "rating"] if schema.wide else schema.columns, ""))
    if schema.format == "csv" and schema.has_header and not schema.wide:  # files joined by cat
        ignore_rows_of({name: schema.names[at].strip() for name, at in schema.columns.items()})
    if excluded_users is not None and "user" in ids:
        codes, names = ids["user"]
        validation.drop(spread(flags(pc.is_in(names, excluded_users)), codes), "excluded user")
    for role, (codes, names) in ids.items():
        validation.refuse(
            spread(flags(names.is_null()), codes), role, "is empty. Every row needs an id."
        )
    return {
        role: pa.DictionaryArray.from_arrays(
            codes.astype(np.int32, copy=False), names.fill_null(""), safe=False
        )
        for role, (codes, names) in ids.items()
    }
