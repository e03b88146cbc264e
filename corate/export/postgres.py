"""Exports to PostgreSQL.

DELETE and COPY share a transaction. Unlike TRUNCATE or a swap of tables, that never blocks a
reader nor shows an older snapshot an empty table, and grants, indexes and views stay.
"""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
import pyarrow.compute as pc
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import DataError, ProgramLimitExceeded

from corate.errors import CorateError, InputError, shown
from corate.export.lists import RUN_COLUMN, ListTable
from corate.export.passwords import split_passwords
from corate.export.postgres_copy import as_binary, as_csv
from corate.export.rows import Delivery
from corate.export.target import Target

_CONNECT_SECONDS = 30
_TYPES = {"text": "text", "integer": "integer", "float": "double precision", "json": "jsonb"}
_COLUMNS = """SELECT attname, atttypid::regtype::text FROM pg_attribute
    WHERE attrelid = to_regclass(%s) AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
_KEY_BYTES = 2680  # what fits in an entry of a B-tree, beside the rank


class PostgresTables(Target):
    def __init__(self, url: str, pattern: str, options: list[str]) -> None:
        self._url, self._secrets = split_passwords(url)
        super().__init__(pattern, ["--to", self._url, *options])
        try:
            self._parameters: dict[str, Any] = conninfo_to_dict(self._url)
        except psycopg.Error:
            raise InputError(
                "The PostgreSQL URL cannot be read. Write postgresql://USER@HOST:PORT/DATABASE, "
                "and keep the password in ~/.pgpass or PGPASSWORD."
            ) from None

    def describe(self, place: str) -> str:
        return f"table {place} of {self._url}"

    def held(self, table: ListTable, place: str) -> str | None:
        with self._transaction() as cursor:
            if not self._types(cursor, table, place):
                return None
            row = cursor.execute(_query(f"SELECT {RUN_COLUMN} FROM {{}} LIMIT 1", place)).fetchone()
            return str(row[0]) if row else None

    def replace(self, deliveries: Sequence[Delivery]) -> None:
        with self._transaction() as cursor:
            # Exports take turns: a DELETE does not see the rows that another is adding.
            cursor.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [zlib.crc32(b"corate export")])
            for rows in deliveries:
                try:
                    self._load(cursor, rows)
                except (DataError, ProgramLimitExceeded):
                    cursor.connection.rollback()
                    self._name_unfit_id(cursor, rows)
                    raise

    def _load(self, cursor: psycopg.Cursor, rows: Delivery) -> None:
        table, place = rows.table, rows.place
        found = self._types(cursor, table, place)
        creation = f"CREATE TABLE {{}} ({table.definitions(_TYPES)})"
        cursor.execute(_query("DELETE FROM {}" if found else creation, place))
        altered = found and found != table.types(_TYPES)
        form, pieces = ("csv", as_csv(rows)) if altered else ("binary", as_binary(rows))
        with cursor.copy(_query(f"COPY {{}} FROM STDIN (FORMAT {form})", place)) as copy:
            for piece in pieces:
                copy.write(piece)
        if not found:  # an index is built faster than it grows
            cursor.execute(_query(f"ALTER TABLE {{}} ADD {table.primary_key}", place))

    def _types(self, cursor: psycopg.Cursor, table: ListTable, place: str) -> dict[str, str]:
        """By column; empty if there is no such table."""
        name = _query("{}", place).as_string(cursor)
        types: dict[str, str] = dict(cursor.execute(_COLUMNS, [name]).fetchall())
        if types:
            self.require_own(table, place, types)
        return types

    def _name_unfit_id(self, cursor: psycopg.Cursor, rows: Delivery) -> None:
        """The server names only a line of what it was sent."""
        encoding = cursor.connection.info.parameter_status("server_encoding")
        cursor.execute("SELECT set_config('client_encoding', %s, true)", [encoding])
        codec = "utf-8" if encoding == "SQL_ASCII" else cursor.connection.info.encoding
        for column, text in _texts(rows):
            if "\0" in text:
                cause = "has a NUL character"
            elif text.encode(codec, "replace").decode(codec) != text:
                cause = f"has a character that the database's encoding, {encoding}, lacks"
            elif column == rows.table.key and len(text.encode(codec)) > _KEY_BYTES:
                cause = "is too long for a key"
            else:
                continue
            raise InputError(
                f"PostgreSQL cannot hold the {column} {shown(text)}, which {cause}. Correct it in "
                f"the input, or leave it out by a rule. {self._url} is as it was."
            )

    @contextmanager
    def _transaction(self) -> Iterator[psycopg.Cursor]:
        options: dict[str, Any] = {"connect_timeout": _CONNECT_SECONDS, **self._parameters}
        options |= {**self._secrets, "client_encoding": "UTF8"}
        try:
            with psycopg.connect(**options) as connection:
                yield connection.cursor()
        except psycopg.Error as error:
            cause = str(error).partition("\n")[0].rstrip(".")
            raise CorateError(f"Cannot export to {self._url}: {cause}.") from None


def _query(text: Any, place: str) -> sql.Composed:
    return sql.SQL(text).format(sql.Identifier(*place.split(".", 1)))


def _texts(rows: Delivery) -> Iterator[tuple[str, str]]:
    """The distinct texts of each batch, each with what it is."""
    for batch in rows.source():
        columns = {name: batch[name] for name in rows.table.texts}
        if "reasons" in rows.table.columns:
            columns["reason"] = batch["reasons"].flatten().field("value")
        for name, column in columns.items():
            yield from ((name, text) for text in pc.unique(column).drop_null().to_pylist())
