"""Exports to SQLite. Rows are replaced in one transaction; indexes and views stay.

The slow part, inserting rows, goes to a scratch database. That becomes the target if there is none
yet. Otherwise its tables are copied over, which SQLite does without decoding a row.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import adbc_driver_sqlite
from adbc_driver_manager import AdbcConnection, AdbcStatement, Error

from corate.errors import CorateError, InputError
from corate.export.drafts import drafted, remove_abandoned
from corate.export.lists import RUN_COLUMN, ListTable
from corate.export.rows import Delivery
from corate.export.sqlite_sharing import opened, writing
from corate.export.target import Target
from corate.storage.folder import flush

_TYPES = {"text": "TEXT", "integer": "INTEGER", "float": "REAL", "json": "TEXT"}


class SqliteTables(Target):
    def __init__(self, path: Path, pattern: str, options: list[str]) -> None:
        super().__init__(pattern, ["--to", f"sqlite:///{path.absolute()}", *options])
        self._shown, self._path = path, path.resolve()

    def describe(self, place: str) -> str:
        return f"table {place} of {self._shown}"

    def held(self, table: ListTable, place: str) -> str | None:
        if not self._path.exists():
            return None
        with self._errors_explained(), opened(self._path) as database:
            if not self._exists(database, table, place):
                return None
            rows = database.execute(f"SELECT {RUN_COLUMN} FROM {_quoted(place)} LIMIT 1").fetchall()
            return str(rows[0][0]) if rows else None

    def replace(self, deliveries: Sequence[Delivery]) -> None:
        with self._errors_explained(), drafted(self._path) as scratch:
            _fill(scratch, deliveries)
            if not self._adopt(scratch):
                self._copy(scratch, deliveries)

    def tidy(self) -> None:
        remove_abandoned(self._path)

    def _adopt(self, scratch: Path) -> bool:
        # SQLite would replay the journal that a deleted database left into the new one.
        if any(Path(f"{self._path}{suffix}").exists() for suffix in ("", "-wal", "-journal")):
            return False
        flush(scratch)
        try:
            self._path.hardlink_to(scratch)  # unlike a rename, never over another's new file
        except OSError:
            return False
        flush(self._path.parent)
        return True

    def _copy(self, scratch: Path, deliveries: Sequence[Delivery]) -> None:
        size = scratch.stat().st_size
        with opened(self._path) as database, writing(database, self._path, size):
            database.execute("ATTACH ? AS scratch", [f"{scratch.as_uri()}?immutable=1"])
            for rows in deliveries:
                name = _quoted(rows.place)
                if not self._exists(database, rows.table, rows.place):
                    database.execute(_creation(rows))
                database.execute(f"DELETE FROM main.{name}")
                database.execute(f"INSERT INTO main.{name} SELECT * FROM scratch.{name}")

    def _exists(self, database: sqlite3.Connection, table: ListTable, place: str) -> bool:
        query = "SELECT name FROM pragma_table_info(?, 'main')"
        if columns := [name for (name,) in database.execute(query, [place])]:
            self.require_own(table, place, columns)
        return bool(columns)

    @contextmanager
    def _errors_explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, Error, OSError) as error:
            code = getattr(error, "sqlite_errorname", "")
            failure = InputError if code in ("SQLITE_NOTADB", "SQLITE_CANTOPEN") else CorateError
            cause = str(error).partition("\n")[0]
            cause += ", as another program keeps a transaction open" * (code == "SQLITE_BUSY")
            raise failure(f"{self._shown}: {cause}. It is as it was.") from None


def _fill(scratch: Path, deliveries: Sequence[Delivery]) -> None:
    """ADBC inserts Arrow's batches in C. It has its own copy of SQLite, and two copies in one
    process undo each other's locks, so it never opens the target."""
    with (
        adbc_driver_sqlite.connect(f"{scratch.as_uri()}?nolock=1") as database,
        AdbcConnection(database) as connection,
    ):

        def execute(sql: str, batch: object = None) -> None:
            with closing(AdbcStatement(connection)) as statement:
                statement.set_sql_query(sql)
                if batch is not None:
                    statement.bind_stream(batch)
                statement.execute_update()

        for setting in ("page_size = 16384", "journal_mode = OFF", "synchronous = OFF"):
            execute(f"PRAGMA {setting}")
        execute("BEGIN")
        for rows in deliveries:
            execute(_creation(rows))
            values = ", ".join("?" * len(rows.table.columns))
            for batch in rows.flat():
                execute(f"INSERT INTO {_quoted(rows.place)} VALUES ({values})", batch)
        execute("COMMIT")


def _creation(rows: Delivery) -> str:
    parts = f"{rows.table.definitions(_TYPES)}, {rows.table.primary_key}"
    return f"CREATE TABLE main.{_quoted(rows.place)} ({parts}) WITHOUT ROWID"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
