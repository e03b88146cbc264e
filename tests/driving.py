"""Running the pipeline in the tests' own process."""

import pyarrow as pa

from corate import pipeline
from corate.data.interactions import Interactions, Sources
from corate.input import Paths, read_sources
from corate.progress import Progress
from corate.settings import load_settings, override


def settings_of(config=None, **changes):
    """Keys are written with two underscores for the dot."""
    return override(load_settings(config), {k.replace("__", "."): v for k, v in changes.items()})


def tables_of(sources, settings, *names):
    result = pipeline.run(sources, settings, Progress(quiet=True))
    tables = [result.tables[name].collect().to_pandas() for name in names]
    result.release()
    return *tables, result.facts


def run_file(engine, path, settings, *names, **others):
    return tables_of(read_sources(engine, Paths(str(path), **others), settings), settings, *names)


def sources_of(engine, rows, chunks=1, pairs=None, feedback="ratings"):
    """From (user, item, value, time) rows."""

    def chunk(part):
        users, items, values, times = ([row[i] for row in part] for i in range(4))
        ids = [pa.array(column, pa.string()).dictionary_encode() for column in (users, items)]
        numbers = [pa.array(column, pa.float64()) for column in (values, times)]
        return pa.table([*ids, *numbers], ["user", "item", "value", "time"])

    log = Interactions(
        engine.parallelize([chunk(rows[i::chunks]) for i in range(chunks)]), feedback, True
    )
    if pairs is not None:
        users, items = zip(*pairs, strict=True)
        pairs = engine.parallelize([pa.table({"user": users, "item": items})])
    return Sources(log, pairs=pairs)
