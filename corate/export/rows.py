"""The rows of one table on their way to a target. DuckDB turns them into text, batch by batch."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import pyarrow as pa

from corate.engine.cores import usable_cores
from corate.export.lists import RUN_COLUMN, ListTable
from corate.runs import Run

_MOST_THREADS = 4  # more would wait for the one thread that reads and writes


@dataclass
class Delivery:
    run: Run
    table: ListTable
    place: str  # the name of the table, or the path, that they go to
    count: int = 0  # read so far; newer rules may leave fewer than the run has

    def source(self) -> Iterator[pa.RecordBatch]:
        """Batches of the run's own columns."""
        self.count = 0
        for batch in self.run.batches(self.table.name, self.table.source_schema.names):
            self.count += len(batch)
            if len(batch):
                yield batch

    def stamped(self) -> Iterator[pa.Table]:
        """Batches with the exported columns, in their own types."""
        return (batch.cast(self.table.schema) for batch in self.select("*"))

    def flat(self) -> Iterator[pa.Table]:
        """Batches with the exported columns, and reasons as JSON."""
        nested = "reasons" in self.table.columns
        return self.select("* REPLACE (to_json(reasons)::VARCHAR AS reasons)" if nested else "*")

    def select(self, expressions: str) -> Iterator[pa.Table]:
        """SQL expressions over the exported columns, for each batch in order."""
        import duckdb

        names = ", ".join(f'"{name}"' for name in self.table.source_schema.names)
        edition = self.run.edition.replace("'", "''")
        threads = min(usable_cores(), _MOST_THREADS)
        with duckdb.connect(config={"threads": 1}) as database, ThreadPoolExecutor(threads) as pool:

            def evaluate(batch: pa.RecordBatch) -> pa.Table:
                with database.cursor() as cursor:
                    stamped = cursor.from_arrow(batch).select(
                        f"{names}, '{edition}' AS {RUN_COLUMN}"
                    )
                    return stamped.select(expressions).to_arrow_table()

            ahead: deque[Future[pa.Table]] = deque()
            for batch in self.source():
                ahead.append(pool.submit(evaluate, batch))
                if len(ahead) > 2 * threads:
                    yield ahead.popleft().result()
            yield from (waiting.result() for waiting in ahead)


def json_object(columns: Iterable[str]) -> str:
    """SQL for the text of an object with these columns."""
    fields = ", ".join(f"'{name}': \"{name}\"" for name in columns)
    return f"to_json({{{fields}}})::VARCHAR"


def joined(values: pa.Array) -> memoryview:
    """The bytes of all the texts, which Arrow keeps end to end."""
    _, offsets, content = values.buffers()
    ends = memoryview(offsets).cast("i")
    return memoryview(content)[ends[values.offset] : ends[values.offset + len(values)]]
