from corate.input import Paths, read_sources
from corate.settings import load_settings

ROWS = [(f"u{at % 50}", f"i{at:03}", float(at % 5 + 1)) for at in range(300)]
COLUMNS = dict(zip(("user", "item", "rating"), map(list, zip(*ROWS, strict=True)), strict=True))


def csv(rows):
    return "".join(f"{user},{item},{rating}\n" for user, item, rating in [COLUMNS, *rows]).encode()


def rows_in(engine, source, *assignments):
    sources = read_sources(engine, Paths(source), load_settings(None, assignments))
    tables = sources.interactions.chunks.collect()
    sources.release()
    rows = [row for table in tables for row in table.to_pylist()]
    return sorted(
        tuple(row[key] for key in ("user", "item", "value", "time") if key in row) for row in rows
    )
