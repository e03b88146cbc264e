"""The readers without Spark: bytes in, plain rows out."""

import io
from collections import Counter
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.parquet as pq

from corate.errors import Unreadable
from corate.input.checks import RatingsCheck, TextCheck
from corate.input.columns import id_role
from corate.input.formats import Split, describe, read_split
from corate.settings import load_settings


@dataclass
class Read:
    feedback: str
    rows: list = field(default_factory=list)
    bad: list = field(default_factory=list)
    dropped: Counter = field(default_factory=Counter)
    read: int = 0

    def column(self, name):
        return [row[name] for row in self.rows]

    def triples(self):
        assert not self.bad
        return sorted((row["user"], row["item"], row.get("value")) for row in self.rows)


def read(content, *assignments, kind="ratings", name="file", config=None):
    settings = load_settings(config, assignments)
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    schema = describe(name, file, kind, settings.input)
    if kind == "ratings":
        check = RatingsCheck.of(settings, schema.has("time"))
    else:
        ids = ["user", "item"] if kind == "pairs" else [id_role(kind)]
        check = TextCheck(ids, list(schema.columns), settings.input.decimal)
    result = Read(schema.feedback)
    try:
        for rows in read_split(schema, file, Split(0)):
            validation = check(schema, rows)
            result.rows += validation.table.to_pylist()
            result.bad += validation.bad_rows()
            result.dropped += validation.dropped
            result.read += validation.read
    except Unreadable as error:
        raise error.located(name) from None
    learned = sum(row.get("learn", True) for row in result.rows)
    assert result.read == learned + result.dropped.total()
    return result


def parquet(columns, **options):
    sink = io.BytesIO()
    pq.write_table(pa.table(columns), sink, **options)
    return sink.getvalue()
