"""One pass that parses an input, checks it, keeps it and counts its rows."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, TypeVar

import pyarrow as pa

from corate.data.tables import BAD_ROWS
from corate.engine import Blocks, Engine
from corate.errors import InputError, Unreadable, shown
from corate.input.id_checks import Check
from corate.input.problems import BadRow, OpenQuote
from corate.input.schema import Reading, ScanPlan, SourceSchema
from corate.input.survey import Survey
from corate.input.validation import BAD, count_bad

Place = tuple[int, int]
AnyCheck = TypeVar("AnyCheck", bound=Check)
_ROWS = "rows"


@dataclass
class _Tally:
    """What a task saw in one split."""

    lines: int = 0
    first_bad: BadRow | None = None
    failure: InputError | OpenQuote | None = None


@dataclass
class _Summary:
    tallies: dict[Place, _Tally] = field(default_factory=dict)
    read: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    by_products: set[str] = field(default_factory=set)
    survey: Survey = field(default_factory=Survey)

    def __add__(self, other: _Summary) -> _Summary:
        return _Summary(
            self.tallies | other.tallies,
            self.read + other.read,
            self.dropped + other.dropped,
            self.by_products | other.by_products,
            self.survey + other.survey,
        )


@dataclass(frozen=True)
class Scanned(Generic[AnyCheck]):
    tables: Blocks[pa.Table]  # persisted, as the by-products are
    by_products: dict[str, Blocks[pa.Table]]
    read: int
    dropped: dict[str, int]
    bad_rows: Blocks[pa.Table] | None
    survey: Survey
    check: AnyCheck  # as it was revised

    def release(self) -> None:
        for tables in (self.tables, *self.by_products.values()):
            tables.unpersist()


def scan(
    engine: Engine, plan: ScanPlan, check: AnyCheck, max_bad_share: float | None = None
) -> Scanned[AnyCheck]:
    """Without `max_bad_share`, no bad row can be allowed."""
    unsplit: set[int] = set()
    while True:
        readings = plan.readings(unsplit)
        task = partial(_task, check)
        done = [part.map_partitions(task).compute_and_reduce(operator.add) for part in readings]
        parts, summary = [tables for tables, _ in done], sum((own for _, own in done), _Summary())
        tallies = summary.tallies.items()
        # A cut inside quotes spoils the splits after it, so such a file is read again, whole.
        spoilt = {place[0] for place, tally in tallies if isinstance(tally.failure, OpenQuote)}
        failed = any(tally.failure for _, tally in tallies)
        revised = check if failed else check.revised(summary.survey)
        if not spoilt and revised is check:
            break
        _release(parts)
        unsplit, check = unsplit | spoilt, revised
    try:
        plan.require_unchanged()
        starts = _refuse_faults(plan, summary, max_bad_share)
    except InputError:
        _release(parts)
        raise
    bad_rows = None
    if starts:
        bad_rows = engine.union([p.flat_map(partial(_bad_rows, check, starts)) for p in readings])
    tables = _apart(engine, parts, summary.by_products)
    dropped = dict(sorted(summary.dropped.items()))
    return Scanned(
        tables.pop(_ROWS), tables, summary.read, dropped, bad_rows, summary.survey, check
    )


def _task(
    check: Check, _: int, own: Iterator[Reading]
) -> list[tuple[Iterable[pa.Table], _Summary]]:
    summary = _Summary()
    return [((table for reading in own for table in _valid(check, reading, summary)), summary)]


def _valid(check: Check, reading: Reading, summary: _Summary) -> Iterator[pa.Table]:
    """A split's valid rows, and its by-products with their name in their metadata."""
    place, schema, batches = reading
    tally = summary.tallies[place] = _Tally()
    try:
        for rows in batches:
            tally.lines = rows.last_line
            validation = check(schema, rows)
            summary.read += validation.read
            summary.dropped += validation.dropped
            summary.survey += validation.survey
            summary.by_products |= validation.by_products.keys()
            if validation.dropped[BAD] and not tally.first_bad:
                tally.first_bad = validation.bad_rows(most=1)[0]
            if len(validation.table):
                yield validation.table
            for name, table in validation.by_products.items():
                yield table.replace_schema_metadata({"name": name})
    except (InputError, OpenQuote) as failure:
        tally.failure = failure.with_traceback(None)


def _apart(
    engine: Engine, parts: list[Blocks[pa.Table]], by_products: set[str]
) -> dict[str, Blocks[pa.Table]]:
    """The rows and each by-product, as collections that are persisted and freed on their own."""
    if len(parts) == 1 and not by_products:
        return {_ROWS: parts[0]}
    whole = engine.union(parts)
    tables = {
        name: whole.flat_map(partial(_named, name)).compute() for name in (_ROWS, *by_products)
    }
    _release(parts)
    return tables


def _named(name: str, table: pa.Table) -> Iterator[pa.Table]:
    if (table.schema.metadata or {}).get(b"name", _ROWS.encode()) == name.encode():
        yield table.replace_schema_metadata()


def _release(parts: list[Blocks[pa.Table]]) -> None:
    for part in parts:
        part.unpersist()


def _refuse_faults(plan: ScanPlan, summary: _Summary, allowed: float | None) -> dict[Place, int]:
    """Raise the first failure, or too many bad rows. Gives the lines before each split with any."""
    lines: Counter[int] = Counter()
    starts, first = {}, ""
    for place, tally in sorted(summary.tallies.items(), key=operator.itemgetter(0)):
        schema, before = plan.schemas[place[0]], lines[place[0]]
        if isinstance(tally.failure, Unreadable):
            raise tally.failure.located(schema.name, before)
        if tally.failure:
            raise tally.failure
        if tally.first_bad:
            starts[place], first = before, first or _describe(schema, tally.first_bad, before)
        lines[place[0]] += tally.lines
    if summary.dropped[BAD] > (allowed or 0) * summary.read * (1 + 1e-12):
        raise InputError(f"{first}\n{count_bad(summary.survey.causes, summary.read, allowed)}")
    return starts


def _bad_rows(check: Check, starts: dict[Place, int], reading: Reading) -> Iterator[pa.Table]:
    place, schema, batches = reading
    for rows in batches if place in starts else ():
        if bad := check(schema, rows).bad_rows():
            lines, texts, reasons = zip(*bad, strict=True)
            numbers = [starts[place] + line if schema.counts_rows else None for line in lines]
            yield pa.table([[schema.name] * len(bad), numbers, texts, reasons], schema=BAD_ROWS)


def _describe(schema: SourceSchema, row: BadRow, lines_before: int) -> str:
    unit = "line" if schema.has_lines else "row"
    place = f", {unit} {lines_before + row.line}" if schema.counts_rows else ""
    return f"{schema.name}{place}: {row.reason}\nThe row is {shown(row.text)}."
