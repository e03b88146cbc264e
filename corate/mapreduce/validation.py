"""A map-only pass before the job proper: it checks every row, and finds the scale and sizes."""

import pickle
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc
from mrjob.step import MRStep

from corate.core.scale import Extremes
from corate.core.timeline import Timeline
from corate.errors import InputError, Unreadable, shown
from corate.input.grouping import added_up
from corate.input.problems import OpenQuote
from corate.input.validation import BAD, Validation
from corate.mapreduce.bundles import Source
from corate.mapreduce.findings import Findings, SplitFindings
from corate.mapreduce.job import RatingsJob
from corate.mapreduce.records import Records, TableProtocol, batches

_NO_IDS = pa.schema({"id": "string", "rows": "int64"}).empty_table()


class ValidationJob(RatingsJob):
    """Faults travel as output, as the logs of a failed task may be out of the launcher's reach."""

    OUTPUT_PROTOCOL = TableProtocol

    def steps(self) -> list[MRStep]:
        return [self.reading_step()]

    def map_rows(self, source: Source, start: int, validations: Iterable[Validation]) -> Records:
        split = SplitFindings(source.url, start)
        try:
            for validation in validations:
                yield from _examined(validation, split)
        except OpenQuote:
            split.cut_in_quotes = True
        except Unreadable as error:
            split.fatal = error.line, error.reason
        except InputError as error:
            split.fatal = None, str(error).removeprefix(source.url).lstrip(":, ")
        while self.plan.split_files and self.stdin.read(1 << 18):
            pass  # what follows a fault is not to be read as rows
        yield "split", pa.table({"pickled": [pickle.dumps(split)]})


def _examined(validation: Validation, split: SplitFindings) -> Records:
    """Add a batch to its split's findings, and give the number of rows of each id."""
    split.lines, split.feedback = validation.rows.last_line, validation.schema.feedback
    split.read += validation.read
    split.survey += validation.survey
    if validation.dropped[BAD] and not split.first_bad:
        line, text, reason = validation.bad_rows(most=1)[0]
        split.first_bad = line, f"{reason}\nThe row is {shown(text)}."
    rated = validation.table.filter(pc.is_finite(validation.table["rating"]))
    split.extremes += Extremes.of(rated["rating"].to_numpy())
    split.timeline += Timeline.of(rated["time"].to_numpy())
    for role in ("user", "item"):
        counts = pa.table(rated[role].value_counts().flatten(), schema=_NO_IDS.schema)
        yield from ((role, batch) for batch in batches(counts))


def gathered_findings(output: Records) -> Findings:
    splits, counts = [], {"user": [_NO_IDS], "item": [_NO_IDS]}
    for kind, table in output:
        if kind == "split":
            splits.append(pickle.loads(table["pickled"][0].as_py()))
        else:
            counts[kind].append(table)
            if len(counts[kind]) == 100:
                counts[kind] = [added_up(counts[kind])]
    splits.sort(key=lambda split: (split.file, split.start))
    return Findings(splits, {role: added_up(tables) for role, tables in counts.items()})


if __name__ == "__main__":
    ValidationJob.run()
