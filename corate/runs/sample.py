"""A bounded part of a table, so that a report or a check costs the same for a run of any size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import pyarrow as pa

from corate.runs.run import Run

_PLACES = 16

Each = TypeVar("Each")


@dataclass(frozen=True)
class Sample:
    rows: pa.Table
    total: int

    @property
    def whole(self) -> bool:
        return len(self.rows) == self.total

    @property
    def extent(self) -> dict[str, int] | None:
        """What the page says of a sample. Nothing needs saying of a whole table."""
        return None if self.whole else {"rows": len(self.rows), "total": self.total}


def sample(run: Run, table: str, columns: list[str], most: int) -> Sample:
    """At most so many rows, from the starts of row groups spread evenly over the table."""
    total = run.manifest["tables"][table]
    if total <= most:
        run.expect_rows(table, sum(file.rows for file in run.files(table)))
        rows = run.read(table, columns)
        return Sample(rows, len(rows))
    heads = list(_heads(run, table, run.columns_to_read(table, columns), most))
    schema = heads[0].schema
    if run.withheld.needs(table):
        heads = [batch for head in heads for batch in run.withheld.applied(table, [head])]
    return Sample(pa.Table.from_batches(heads, schema).select(columns), total)


def evenly(choices: Sequence[Each], most: int) -> list[Each]:
    count = min(most, len(choices))
    return [choices[(2 * place + 1) * len(choices) // (2 * count)] for place in range(count)]


def distinct_ids(column: pa.ChunkedArray, most: int) -> list[str]:
    ids = column.unique()
    return [ids[index].as_py() for index in evenly(range(len(ids)), most)]


def _heads(run: Run, table: str, columns: list[str] | None, most: int) -> Iterator[pa.RecordBatch]:
    sizes = {
        (number, group): file.rows_in(group)
        for number, file in enumerate(run.files(table))
        for group in file.groups
    }
    run.expect_rows(table, sum(sizes.values()))
    chosen = evenly([place for place, rows in sizes.items() if rows], _PLACES)
    for number, file in enumerate(run.files(table)):
        for group in (group for owner, group in chosen if owner == number):
            yield next(file.batches([group], columns, most // len(chosen)))
