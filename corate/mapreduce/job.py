"""The base of the MapReduce jobs: a first mapper that reads ratings."""

import gc
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from mrjob.compat import jobconf_from_env
from mrjob.job import MRJob
from mrjob.protocol import BytesValueProtocol
from mrjob.step import MRStep

from corate.errors import InputError
from corate.imports import hidden
from corate.input import formats
from corate.input.schema import RawRows, SourceSchema
from corate.input.validation import BAD, Validation
from corate.mapreduce.bundles import Source
from corate.mapreduce.plan import Plan
from corate.mapreduce.records import Records, TableProtocol, TabsProtocol, by_block


class RatingsJob(MRJob):
    INPUT_PROTOCOL = BytesValueProtocol
    INTERNAL_PROTOCOL = TableProtocol
    OUTPUT_PROTOCOL: type = TabsProtocol

    @classmethod
    def run(cls) -> None:
        gc.freeze()  # or every collection, and the exit, would walk all that was imported
        with hidden("pandas"):  # which Arrow would import, for longer than a small task takes
            super().run()

    @cached_property
    def plan(self) -> Plan:
        return Plan.shipped()

    def jobconf(self) -> dict[str, Any]:
        return {
            "mapreduce.job.reduces": self.plan.link_blocks if self.steps()[0]["reducer"] else 0,
            # Streaming puts every setting in a task's environment, where all paths may not fit.
            "stream.jobconf.truncate.limit": 20_000,
        }

    def reading_step(self, reducer: Callable[..., Records] | None = None) -> MRStep:
        if self.plan.split_files:
            return MRStep(mapper_init=self.read_split, reducer=reducer)
        return MRStep(mapper_raw=self.read_file, reducer=reducer)

    def read_split(self) -> Records:
        """Take all the lines of a split, in blocks. Only a file's first split has its header."""
        (source,) = self.plan.input(jobconf_from_env("mapreduce.map.input.file")).sources
        start = int(jobconf_from_env("mapreduce.map.input.start"))
        assert source.schema
        blocks = iter(lambda: self.stdin.read(1 << 18), b"")
        rows = formats.read_bytes(source.schema, blocks, starts_file=not start, ends_file=False)
        return self.map_rows(source, start, self._checked(source.schema, rows))

    def read_file(self, path: str, url: str) -> Records:
        for source, file in self.plan.input(url).opened(Path(path)):
            yield from self.map_rows(source, 0, self._whole(source, file))

    def _whole(self, source: Source, file: BinaryIO) -> Iterator[Validation]:
        chosen = self.plan.settings.input
        schema = formats.describe(source.url, file, "ratings", chosen, source.folders)
        if schema.columns:
            yield from self._checked(schema, formats.read_split(schema, file, formats.Split(0)))

    def map_rows(self, source: Source, start: int, validations: Iterable[Validation]) -> Records:
        """Send each rating to the block of its user."""
        return by_block(
            (self._counted(source, each) for each in validations), "user", self.plan.blocks
        )

    def _counted(self, source: Source, validation: Validation) -> pa.Table:
        if validation.dropped[BAD] and not self.plan.settings.input.max_bad_share:
            raise InputError(f"{source.url} changed during the job: {validation.bad_rows(1)[0]}")
        self.count("rows read", validation.read)
        for reason, count in validation.dropped.items():
            self.count(f"rows dropped: {reason}", count)
        return validation.table

    def count(self, name: str, amount: int) -> None:
        if amount:
            self.increment_counter("corate", name, int(amount))

    def _checked(self, schema: SourceSchema, batches: Iterable[RawRows]) -> Iterator[Validation]:
        return (_for_text_output(self.plan.check(schema, rows)) for rows in batches)


def _for_text_output(validation: Validation) -> Validation:
    """Give the table plain columns, and refuse the ids that a line of output cannot hold."""
    table, kept = validation.table, np.flatnonzero(validation.alive)
    ids = {role: table[role].cast(pa.string()) for role in ("user", "item")}
    for role, column in ids.items():
        unfit = np.zeros(len(validation.alive), bool)
        unfit[kept] = pc.match_substring_regex(column, r"[\t\n\r]").to_numpy()
        validation.refuse(unfit, role, "holds a tab or line break, which would corrupt the output.")
    rated = "value" in table.column_names
    ratings = table["value"].cast(pa.float64()) if rated else np.ones(len(table))
    if "learn" in table.column_names:  # bought but not rated, which is only kept out of the list
        ratings = pc.if_else(table["learn"], ratings, np.nan)
    plain = pa.table({**ids, "rating": ratings, "time": table["time"]})
    validation.table = plain.filter(validation.alive[kept])
    return validation
