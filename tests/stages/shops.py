"""Small shops for the tests of the further lists."""

import random

import pandas as pd

from corate import pipeline
from corate.input import Paths, read_sources
from corate.progress import Progress
from tests.driving import settings_of

DAY, START = 86_400, 1_700_000_000
COLUMNS = ["user", "item", "order_id", "time", "quantity"]


def orders(*rows):
    """From (user, items, day) or (user, items, day, quantity). Each is an order of its own."""
    lines = [
        (user, item, f"o{number}", START + day * DAY, *(quantity or [1]))
        for number, (user, items, day, *quantity) in enumerate(rows)
        for item in items.split()
    ]
    return pd.DataFrame(lines, columns=COLUMNS)


def random_shop(seed, users=25, count=150, size=6):
    """Three ranges of `size` items, with guests, and a country for each customer."""
    rng, rows = random.Random(seed), []
    for _ in range(count):
        user = rng.randrange(users)
        usual = [f"{'abc'[user % 3]}{number}" for number in range(size)]
        items = set(rng.sample(usual, rng.randint(1, 3)))
        if rng.random() < 0.3:
            items.add(f"{rng.choice('abc')}{rng.randrange(size)}")
        name = None if rng.random() < 0.2 else f"u{user:03}"
        rows.append((name, " ".join(sorted(items)), rng.randrange(200)))
    log = orders(*rows)
    return log.assign(country=log["user"].str[-1].map(lambda digit: f"c{digit}", "ignore"))


def catalogue(*more, size=6):
    ids = [f"{kind}{number}" for kind in "abc" for number in range(size)] + list(more)
    return pd.DataFrame({"item": ids, "category": [item[0] for item in ids]})


def run(engine, log, folder=None, items=None, users=None, pairs=None, files=None, **changes):
    """All tables, as frames. `files` has the text of each setting that names a file."""
    for key, text in (files or {}).items():
        (folder / key).write_text(text)
        changes[key] = str(folder / key)
    settings = settings_of(**changes)
    sources = read_sources(engine, Paths(log, items, users, pairs), settings)
    result = pipeline.run(sources, settings, Progress(quiet=True))
    tables = {name: table.collect().to_pandas() for name, table in result.tables.items()}
    result.release()
    sources.release()
    return tables


def lists(table):
    """Each owner's list, after checking that its rows lie together and in order."""
    owner, listed = table.columns[:2]
    runs = (table[owner] != table[owner].shift()).cumsum()
    assert runs.nunique() == table[owner].nunique()
    assert (table["rank"] == table.groupby(owner).cumcount() + 1).all()
    return table.groupby(owner)[listed].agg(list).to_dict()
