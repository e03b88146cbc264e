"""Taking rows out of a batch, and accounting for each."""

from __future__ import annotations

from collections import Counter

import numpy as np
import pyarrow as pa

from corate.errors import shown
from corate.input.problems import BadRow
from corate.input.schema import RawRows, SourceSchema
from corate.input.survey import Survey

BAD = "bad row"
_SHOWN_CAUSES = 20


class Validation:
    """Takes rows out of a batch, each for the first reason that applies to it."""

    def __init__(self, schema: SourceSchema, rows: RawRows) -> None:
        self.schema, self.rows = schema, rows
        self.alive = np.ones(len(rows.table), bool)
        self.dropped = Counter({BAD: len(rows.malformed)})
        self.read = len(rows.table) + len(rows.malformed)
        self.survey = Survey(Counter(_cause(row.reason) for row in rows.malformed))
        self.table: pa.Table = None  # the valid rows, once a check has finished
        self.by_products: dict[str, pa.Table] = {}  # guests, titles and segments
        self._refusals: list[tuple[np.ndarray, str, str]] = []

    def column(self, name: str) -> pa.Array:
        column = self.rows.table[name]
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()

    def ignore(self, mask: np.ndarray) -> None:
        """These are no rows at all: empty lines, or the header again."""
        self.read -= len(self._take(mask))

    def drop(self, mask: np.ndarray, reason: str) -> None:
        self.dropped[reason] += len(self._take(mask))

    def refuse(self, mask: np.ndarray, name: str, fault: str, cause: str | None = None) -> None:
        if len(refused := self._take(mask)):
            self.dropped[BAD] += len(refused)
            self.survey.causes[cause or _cause(f"the {name} {fault}")] += len(refused)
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


def _cause(reason: str) -> str:
    """A reason without its advice."""
    return reason.partition(". ")[0].removesuffix(".")


def spread(mask: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """A fact about each distinct value, as a fact about each row."""
    return mask[codes] if mask.any() else np.zeros(len(codes), bool)


def count_bad(causes: Counter[str], read: int, allowed: float | None) -> str:
    """For a message: how many rows are bad, and why."""
    bad = causes.total()
    count = f"{bad:,} of {read:,} rows {'is' if bad == 1 else 'are'} bad"
    if allowed:
        count += f", more than input.max_bad_share = {allowed:g} allows"
    ranked = sorted(causes.items(), key=lambda pair: (-pair[1], pair[0]))
    lines = [f"  {rows:,}: {cause}" for cause, rows in ranked[:_SHOWN_CAUSES]]
    if rest := sum(rows for _, rows in ranked[_SHOWN_CAUSES:]):
        lines.append(f"  {rest:,}: other causes")
    if allowed == 0:
        lines.append("To set a share of bad rows aside and go on, set input.max_bad_share.")
    return "\n".join([f"{count}:", *lines])
