"""One pass that parses an input, checks it, keeps it and counts its rows."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from corate.data.tables import BAD_ROWS
from corate.engine import Blocks, Engine
from corate.errors import InputError, Unreadable, shown
from corate.input.problems import BadRow, OpenQuote
from corate.input.schema import RawRows, Reading, ScanPlan, SourceSchema
from corate.input.validation import BAD, Validation

Check = Callable[[SourceSchema, RawRows], Validation]
Place = tuple[int, int]


@dataclass
class Tally:
    """What a task saw in one split."""

    read: int = 0
    lines: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    first_bad: BadRow | None = None
    failure: Unreadable | OpenQuote | None = None
    found: dict[str, set[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Scanned:
    tables: Blocks[pa.Table]  # persisted
    read: int
    dropped: dict[str, int]
    bad_rows: Blocks[pa.Table] | None
    found: dict[str, set[str]]  # which of the sought ids occur


def scan(
    engine: Engine,
    plan: ScanPlan,
    check: Check,
    max_bad_share: float | None = None,
    sought: dict[str, pa.Array] | None = None,
) -> Scanned:
    """Without `max_bad_share`, no bad row can be allowed."""
    unsplit: set[int] = set()
    while True:
        readings = plan.readings(unsplit)
        tables, tallies = _run(engine, readings, check, sought or {})
        # A cut inside quotes spoils the splits after it, so such a file is read again, whole.
        spoilt = {at[0] for at, tally in tallies.items() if isinstance(tally.failure, OpenQuote)}
        if not spoilt:
            break
        tables.unpersist()
        unsplit |= spoilt

    lines: Counter[int] = Counter()
    lines_before = {}
    for place, tally in tallies.items():
        lines_before[place] = lines[place[0]]
        lines[place[0]] += tally.lines
    read = sum(tally.read for tally in tallies.values())
    dropped = sum((tally.dropped for tally in tallies.values()), Counter[str]())
    too_many = dropped[BAD] > (max_bad_share or 0) * read * (1 + 1e-12)
    found: dict[str, set[str]] = {}
    for place, tally in sorted(tallies.items(), key=lambda pair: not pair[1].failure):
        schema = plan.schemas[place[0]]
        if isinstance(tally.failure, Unreadable):
            tables.unpersist()
            raise tally.failure.located(schema.name, lines_before[place])
        if too_many and tally.first_bad:
            tables.unpersist()
            first = _describe(schema, tally.first_bad, lines_before[place])
            raise InputError(f"{first}\n{_count(dropped[BAD], read, max_bad_share)}")
        for role, ids in tally.found.items():
            found.setdefault(role, set()).update(ids)

    bad_rows = None
    if dropped[BAD]:
        starts = {place: lines_before[place] for place in tallies if tallies[place].first_bad}
        bad_rows = engine.union(
            [part.flat_map(partial(_bad_rows, check=check, starts=starts)) for part in readings]
        )
    return Scanned(tables, read, dict(sorted(dropped.items())), bad_rows, found)


def _run(
    engine: Engine, readings: list[Blocks[Reading]], check: Check, sought: dict[str, pa.Array]
) -> tuple[Blocks[pa.Table], dict[Place, Tally]]:
    def valid_tables(reading: Reading, tallies: dict[Place, Tally]) -> Iterator[pa.Table]:
        place, schema, batches = reading
        tally = tallies[place] = Tally()
        try:
            for rows in batches:
                tally.lines = rows.last_line
                validation = check(schema, rows)
                tally.read += validation.read
                tally.dropped += validation.dropped
                if validation.dropped[BAD] and not tally.first_bad:
                    tally.first_bad = validation.bad_rows(most=1)[0]
                if len(validation.table):
                    for role, ids in sought.items():
                        present = validation.table[role].chunk(0).dictionary
                        hits = present.filter(pc.is_in(present, ids))
                        tally.found.setdefault(role, set()).update(hits.to_pylist())
                    yield validation.table
        except (Unreadable, OpenQuote) as failure:
            tally.failure = failure

    def task(_: int, own: Iterator[Reading]) -> list[tuple[Iterator[pa.Table], dict[Place, Tally]]]:
        tallies: dict[Place, Tally] = {}
        return [((table for each in own for table in valid_tables(each, tallies)), tallies)]

    # A union passes its blocks through the JVM, so it must come after the tables are made.
    done = [part.map_partitions(task).compute_and_reduce(operator.or_) for part in readings]
    tallies = {place: tally for _, own in done for place, tally in own.items()}
    return united(engine, [tables for tables, _ in done]), dict(sorted(tallies.items()))


def united(engine: Engine, parts: list[Blocks[pa.Table]]) -> Blocks[pa.Table]:
    """Persisted parts as one collection, which `unpersist` frees."""
    if len(parts) == 1:
        return parts[0]
    whole = engine.union(parts).compute()
    for part in parts:
        part.unpersist()
    return whole


def _bad_rows(reading: Reading, check: Check, starts: dict[Place, int]) -> Iterator[pa.Table]:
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


def _count(bad: int, read: int, allowed: float | None) -> str:
    count = f"{bad:,} of {read:,} rows {'is' if bad == 1 else 'are'} bad"
    if allowed is None:
        return f"{count}."
    if allowed:
        return f"{count}, more than input.max_bad_share = {allowed:g} allows."
    return f"{count}. To set a share of bad rows aside and go on, set input.max_bad_share."
