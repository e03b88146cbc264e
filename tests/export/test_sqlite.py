import json
import sqlite3
import threading
from contextlib import closing

import pytest

from corate.errors import InputError
from corate.export import choose_target, export
from tests.export.examples import AWKWARD, EVERYTHING, publish_all
from tests.runs.handmade import publish, varied


def query(path, text):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(text).fetchall()


def test_sqlite_holds_the_rows_as_they_are(tmp_path):
    run = publish(tmp_path, AWKWARD)
    export(run, choose_target(f"sqlite:///{tmp_path}/l.db", 'my "lists"'))
    found = query(tmp_path / "l.db", 'SELECT * FROM "my ""lists"""')
    assert [(*row[:7], json.loads(row[7])) for row in found] == [
        tuple(row.values()) for row in AWKWARD.to_pylist()
    ]


def test_someone_else_s_table_is_left_alone(tmp_path):
    query(tmp_path / "l.db", "CREATE TABLE Recommendations AS SELECT 'mine' AS user")
    with pytest.raises(InputError, match="--table"):
        export(publish(tmp_path), choose_target(f"sqlite:///{tmp_path}/l.db"))
    export(publish(tmp_path), choose_target(f"sqlite:///{tmp_path}/l.db", "incoming"))
    assert query(tmp_path / "l.db", "SELECT * FROM recommendations") == [("mine",)]
    assert query(tmp_path / "l.db", "PRAGMA journal_mode") == [("delete",)]


def test_a_sqlite_reader_sees_old_lists_or_new(tmp_path):
    target = choose_target(f"sqlite:///{tmp_path}/l.db")
    runs = [publish(tmp_path, varied(1000, night)) for night in "ab"]
    export(runs[0], target)
    query(tmp_path / "l.db", "CREATE INDEX by_item ON recommendations (item)")
    writers = [threading.Thread(target=export, args=(run, target)) for run in runs * 3]
    for writer in writers:
        writer.start()
    seen = set()
    while not seen or any(writer.is_alive() for writer in writers):
        seen.update(
            query(
                tmp_path / "l.db",
                "SELECT count(*), count(DISTINCT corate_run) FROM recommendations",
            )
        )
    assert seen == {(3000, 1)}
    assert query(tmp_path / "l.db", "SELECT name FROM sqlite_master WHERE type = 'index'") == [
        ("by_item",)
    ]


def test_each_list_is_found_by_its_key(tmp_path):
    export(publish_all(tmp_path), choose_target(f"sqlite:///{tmp_path}/l.db", what=EVERYTHING))
    keys = """SELECT t.name, c.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c
        WHERE c.pk = 1"""
    assert dict(query(tmp_path / "l.db", keys)) == {
        "recommendations": "user",
        "popular": "rank",
        "similar_items": "item",
        "bought_together": "item",
        "buy_again": "user",
        "popular_by_segment": "segment",
        "audiences": "item",
    }


def test_the_journal_of_a_deleted_database_is_not_replayed(tmp_path):
    with closing(sqlite3.connect(tmp_path / "l.db")) as database:
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE gone (a)")
        journal = (tmp_path / "l.db-wal").read_bytes()
    (tmp_path / "l.db").unlink()
    (tmp_path / "l.db-wal").write_bytes(journal)
    export(publish(tmp_path), choose_target(f"sqlite:///{tmp_path}/l.db"))
    assert query(tmp_path / "l.db", "SELECT name FROM sqlite_master") == [("recommendations",)]
