"""The export as one Unix user, and the site as another."""

import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from corate.errors import CorateError
from corate.export import choose_target, export, sqlite_sharing
from tests.runs.handmade import publish, varied

WRITER, READER = 61001, 61002
# A process loads all that it needs before it gives up root: the environment may be private.
SERVE = """
import os, sqlite3, sys
from corate.errors import CorateError
from corate.export import choose_target, export, sqlite_sharing
from corate.runs import open_run

def deliver(database, long_write_bytes=sqlite_sharing.LONG_WRITE_BYTES):
    sqlite_sharing.LONG_WRITE_BYTES = long_write_bytes
    try:
        return export(open_run("out"), choose_target(f"sqlite:///{database}"), True)
    except CorateError as error:
        return error

if sys.argv[2] == "writer":
    deliver("rehearsal.db")
os.setgroups([]), os.setgid(int(sys.argv[1])), os.setuid(int(sys.argv[1]))
for line in sys.stdin:
    print(eval(line), flush=True)
"""
CONNECT = "(site := sqlite3.connect('lists/l.db')).total_changes"
FIRST = "site.execute('SELECT min(item) FROM recommendations').fetchall()[0][0]"


@contextmanager
def acting_as(user, role, home):
    command = [sys.executable, "-c", SERVE, str(user), role]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=home, **pipes) as process:

        def ask(expression):
            print(expression, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        yield ask


@pytest.fixture(scope="module")
def home():
    if os.geteuid():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("only root can act as two users")
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        publish(Path(name, "out"))
        yield Path(name)


@pytest.fixture(scope="module")
def users(home):
    with acting_as(WRITER, "writer", home) as writer, acting_as(READER, "reader", home) as reader:
        yield writer, reader


@pytest.fixture
def folder(home):
    (folder := home / "lists").mkdir()
    os.chown(folder, WRITER, WRITER)
    yield folder
    for file in folder.iterdir():
        file.unlink()
    folder.rmdir()


def night(home, writer, name, long=False):
    publish(home / "out", varied(night=name))
    return writer(f"deliver('lists/l.db', {0 if long else 1 << 30})")


def as_version_0_1_left_it(folder):
    with closing(sqlite3.connect(folder / "l.db")) as database:
        database.execute("PRAGMA journal_mode = WAL")


@pytest.mark.parametrize("long", [False, True], ids=["short", "long"])
@pytest.mark.parametrize("stays_connected", [False, True], ids=["reconnects", "stays"])
@pytest.mark.parametrize("mode", [0o755, 0o1777], ids=oct)
def test_night_after_night(home, users, folder, mode, stays_connected, long):
    writer, reader = users
    folder.chmod(mode)
    for name in "abc":
        assert "Exported 30 rows" in night(home, writer, name, long)
        if name == "a" or not stays_connected:
            reader(CONNECT)
        assert reader(FIRST) == f"{name}0"
    reader("site.close()")
    assert {file.stat().st_uid for file in folder.iterdir()} == {WRITER}


def test_files_that_a_reader_left_are_removed(home, users, folder):
    writer, reader = users
    folder.chmod(0o777)
    night(home, writer, "a")
    as_version_0_1_left_it(folder)
    assert [reader(CONNECT), reader(FIRST)] == ["0", "a0"]
    assert (folder / "l.db-wal").stat().st_uid == READER
    assert "Stop the database's readers" in night(home, writer, "b")
    reader("site.close()")
    for name in "cd":
        assert "Exported" in night(home, writer, name)
        assert [reader(CONNECT), reader(FIRST), reader("site.close()")] == ["0", f"{name}0", "None"]


@pytest.mark.slow
def test_a_database_that_a_reader_keeps_in_wal_mode_stays_readable(home, users, folder):
    writer, reader = users
    night(home, writer, "a")
    as_version_0_1_left_it(folder)
    with closing(sqlite3.connect(folder / "l.db")) as connected:
        connected.execute("SELECT * FROM recommendations").fetchall()
        assert [reader(CONNECT), reader(FIRST)] == ["0", "a0"]
    assert "Exported" in night(home, writer, "b")
    assert [reader(FIRST), reader("site.close()")] == ["b0", "None"]
    assert [reader(CONNECT), reader(FIRST), reader("site.close()")] == ["0", "b0", "None"]
    assert "already holds" in writer("deliver('lists/l.db')")
    assert [file.name for file in folder.iterdir()] == ["l.db"]


@pytest.mark.slow
def test_a_reader_does_not_wait_for_a_long_write(home, users, folder):
    writer, reader = users
    night(home, writer, "a")
    path = folder / "l.db"
    with sqlite_sharing.opened(path) as database:
        with sqlite_sharing.writing(database, path, sqlite_sharing.LONG_WRITE_BYTES):
            database.execute("UPDATE recommendations SET item = 'new'")
            assert [reader(CONNECT), reader(FIRST)] == ["0", "a0"]
        assert [reader(FIRST), reader("site.close()")] == ["new", "None"]
    assert [file.name for file in folder.iterdir()] == ["l.db"]


def test_a_read_that_never_ends_is_named(tmp_path, monkeypatch):
    target = choose_target(f"sqlite:///{tmp_path}/l.db")
    export(publish(tmp_path), target)
    monkeypatch.setattr(sqlite_sharing, "_BUSY_SECONDS", 0)
    monkeypatch.setattr(sqlite_sharing, "_TRY_SECONDS", 0.01)
    with closing(sqlite3.connect(tmp_path / "l.db")) as reader:
        unfinished = reader.execute("SELECT item FROM recommendations")
        with pytest.raises(CorateError, match="transaction open"):
            export(publish(tmp_path, varied(night="b")), target)
        assert unfinished.fetchone() == ("a0",)
