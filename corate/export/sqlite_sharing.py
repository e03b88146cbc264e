"""Writing to a SQLite database that other Unix users read.

With a rollback journal, a reader needs nothing but to read the file, and waits during a write. In
WAL mode it does not wait, but needs the files -wal and -shm. If they are missing it creates them as
its own, and the writer is locked out. So a database that holds only exports rests with a rollback
journal, and is in WAL mode during a long write, with files that the writer has created.
"""

import fcntl
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from corate.errors import CorateError
from corate.export.lists import RUN_COLUMN

LONG_WRITE_BYTES = 64 << 20
_BUSY_SECONDS = 600
_TRY_SECONDS = 0.5


@contextmanager
def opened(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection that leaves the database readable by users who cannot write to it."""
    _remove_readers_files(path)
    with closing(_connect(path, "rwc")) as database:
        try:
            yield database
        finally:
            with suppress(sqlite3.Error):
                _leave(database, path)


@contextmanager
def writing(database: sqlite3.Connection, path: Path, size: int) -> Iterator[None]:
    """A transaction that writes about `size` bytes."""
    if size >= LONG_WRITE_BYTES and _holds_only_exports(database) and not _in_wal_mode(database):
        with suppress(PermissionError):  # files that readers cannot open are worse than a wait
            _create_wal_files(path)
            _between_reads(database, "PRAGMA journal_mode = WAL", _BUSY_SECONDS)
    _between_reads(database, "BEGIN EXCLUSIVE", _BUSY_SECONDS)
    with database:
        yield


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    uri = f"{path.as_uri()}?mode={mode}"
    return sqlite3.connect(uri, _BUSY_SECONDS, isolation_level=None, uri=True)


def _remove_readers_files(path: Path) -> None:
    """Remove -wal and -shm files that a reader created, and that we may not write to."""
    wal, shm = files = _wal_files(path)
    theirs = [file for file in files if file.exists() and not os.access(file, os.W_OK)]
    if not theirs:
        return
    with path.open("r+b") as file, suppress(BlockingIOError, PermissionError):
        # Each connection in WAL mode holds a lock on the database for as long as it is open.
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not wal.exists() or not wal.stat().st_size:
            shm.unlink(missing_ok=True)
            wal.unlink(missing_ok=True)
            return
    raise CorateError(
        f"{theirs[0]} belongs to another user, and is in use or cannot be removed. Stop the "
        f"database's readers, and give its -wal and -shm files to the owner of {path.name}."
    )


def _leave(database: sqlite3.Connection, path: Path) -> None:
    if not _in_wal_mode(database):
        return
    if _holds_only_exports(database):
        with suppress(sqlite3.OperationalError):  # not while a reader is connected
            _between_reads(database, "PRAGMA main.journal_mode = DELETE", 2 * _TRY_SECONDS)
            return
    with suppress(sqlite3.OperationalError):
        _between_reads(database, "PRAGMA main.wal_checkpoint(TRUNCATE)", 0)
    # The last connection to close removes the two files, unless it is read-only.
    with closing(_connect(path, "ro")) as last:
        last.execute("SELECT count(*) FROM sqlite_master").fetchall()
        database.close()


def _between_reads(database: sqlite3.Connection, statement: str, seconds: float) -> None:
    """A writer that waits for one slow reader holds up all others, so it waits in short tries."""
    deadline = time.monotonic() + seconds
    database.execute(f"PRAGMA busy_timeout = {_TRY_SECONDS * 1000:.0f}")
    try:
        while True:
            try:
                database.execute(statement).fetchall()
                return
            except sqlite3.OperationalError as error:
                if "BUSY" not in error.sqlite_errorname or time.monotonic() >= deadline:
                    raise
            time.sleep(_TRY_SECONDS / 5)
    finally:
        database.execute(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")


def _holds_only_exports(database: sqlite3.Connection) -> bool:
    others = f"""SELECT 1 FROM main.sqlite_master
        WHERE type = 'table' AND name NOT GLOB 'sqlite_*' AND sql NOT GLOB '*{RUN_COLUMN}*'"""
    return not database.execute(others).fetchall()


def _in_wal_mode(database: sqlite3.Connection) -> bool:
    return database.execute("PRAGMA main.journal_mode").fetchall() == [("wal",)]


def _create_wal_files(path: Path) -> None:
    """SQLite ignores them while they are empty."""
    for file in _wal_files(path):
        file.touch()
        shutil.copystat(path, file)
        os.chown(file, -1, path.stat().st_gid)


def _wal_files(path: Path) -> list[Path]:
    return [Path(f"{path}-wal"), Path(f"{path}-shm")]
