"""Inputs for a night, and what it leaves behind."""

import json
import random
import sqlite3
from contextlib import closing


def write_ratings(path, users=30, seed=0, extra="", user="u{}", item="i{}", items=60):
    chance = random.Random(seed)
    rows = [
        f"{user.format(number)},{item.format(rated)},{chance.randint(1, 5)}\n"
        for number in range(users)
        for rated in chance.sample(range(items), 6)
    ]
    path.write_text("user,item,rating\n" + "".join(rows) + extra)


def write_days(path, rows_by_day, users=lambda day: range(40), items=lambda day: range(80)):
    """Events on days of March 2026. A day's rows are the same in any file."""
    lines = ["user,item,time"]
    for day, rows in rows_by_day.items():
        chance = random.Random(day)
        for row in range(rows):
            moment = f"2026-03-{day:02} {24 * row // rows:02}:{row % 60:02}:00"
            lines.append(f"u{chance.choice(users(day))},i{chance.choice(items(day))},{moment}")
    path.write_text("\n".join(lines) + "\n")


def outcome(out):
    return json.loads((out / "outcome.json").read_text())


def exported(database, columns):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(f"SELECT DISTINCT {columns} FROM recommendations").fetchall()


def exported_run(database):
    [(run_id,)] = exported(database, "corate_run")
    return run_id
