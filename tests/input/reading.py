"""The readers without Spark: bytes in, plain rows out."""

import io
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from corate.errors import Unreadable
from corate.input import Paths, read_sources
from corate.input.checks import RatingsCheck
from corate.input.columns import id_role
from corate.input.formats import Split, describe, read_split
from corate.input.id_checks import TextCheck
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


def read(content, *assignments, kind="ratings", name="file", config=None, folders=None):
    settings = load_settings(config, assignments)
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    schema = describe(name, file, kind, settings.input, folders)
    if kind == "ratings":
        check = RatingsCheck.of(settings, schema.has("time"), None, schema.has("basket"))
    else:
        ids = ["user", "item"] if kind == "pairs" else [id_role(kind)]
        check = TextCheck(settings.input, ids, [*schema.columns, *schema.constants])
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


def sources(engine, folder, ratings, *assignments, config=None, **files):
    """`read_sources` on texts or paths: of --items, --users, --pairs, or a rule by its name."""
    paths = {}
    for name, content in {"ratings": ratings, **files}.items():
        paths[name] = content if isinstance(content, Path) else folder / name
        if not isinstance(content, Path):
            paths[name].write_bytes(content.encode() if isinstance(content, str) else content)
    rules = [f"rules.{name}={paths.pop(name)}" for name in files if name not in Paths._fields]
    return read_sources(engine, Paths(**paths), load_settings(config, [*assignments, *rules]))


def rows_of(tables, *names):
    tables = [table.select(names) if names else table for table in tables.collect()]
    return sorted(tuple(row.values()) for table in tables for row in table.to_pylist())


def parquet(columns, **options):
    sink = io.BytesIO()
    pq.write_table(pa.table(columns), sink, **options)
    return sink.getvalue()
