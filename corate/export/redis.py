"""Exports to Redis.

Each list is a key under a prefix that is new with every export: corate:NAME:GENERATION:. The hash
corate:NAME says which prefix is served, and one transaction changes it for all tables.

Generations only rise. Of two exports that overlap, the one that started later stays served. So all
keys below the served generation can be removed, with no lock that a crash could leave.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.compute as pc
import redis

from corate.errors import CorateError, InputError, shown
from corate.export.lists import RUN_COLUMN, ListTable
from corate.export.passwords import split_passwords
from corate.export.rows import Delivery, json_object
from corate.export.target import PLACEHOLDER, Target

_TIMEOUT_SECONDS = 30
_KEYS_AT_ONCE = 2000  # the server answers nobody else during a command
_DIGITS = 16  # of a generation: the server's time in microseconds
_ONLY_LIST = "all"  # the key of a table that is one list


class RedisKeys(Target):
    def __init__(self, url: str, pattern: str, options: list[str]) -> None:
        url, secrets = split_passwords(url)
        self._url = url.replace("://@", "://")
        super().__init__(pattern, ["--to", self._url, *options])
        if not re.fullmatch(r"[\w.-]+", pattern.replace(PLACEHOLDER, "_")):
            raise InputError("For Redis, --table takes letters, digits, dots, hyphens and _.")
        try:
            address = urlsplit(self._url)
            if not address.hostname or not re.fullmatch(r"/?\d*", address.path):
                raise ValueError
            self._client: Any = redis.Redis.from_url(
                self._url,
                password=secrets.get("password") or os.environ.get("REDISCLI_AUTH"),
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=_TIMEOUT_SECONDS,
            )
        except ValueError:
            raise InputError(
                "The Redis URL cannot be read. Write redis://HOST:PORT/DB, where DB is a number, "
                "and keep the password in REDISCLI_AUTH."
            ) from None

    def describe(self, place: str) -> str:
        return f"{_pointer(place)} of {self._url}"

    def held(self, table: ListTable, place: str) -> str | None:
        with self._errors_explained():
            if not self._client.exists(_pointer(place)):
                return None
            held = edition = None
            if self._client.type(_pointer(place)) == b"hash":
                held, edition = self._client.hmget(_pointer(place), ["table", RUN_COLUMN])
        if not held or not edition:
            raise self.refusal(place, "was not written by corate export")
        if held.decode() != table.name:
            raise self.refusal(place, f"holds {held.decode()}")
        return edition.decode()

    def replace(self, deliveries: Sequence[Delivery]) -> None:
        with self._errors_explained():
            seconds, microseconds = self._client.time()
            served = [self._served(rows.place) for rows in deliveries]
            generation = max(seconds * 10**6 + microseconds, max(served) + 1)
            try:
                for rows in deliveries:
                    self._write(rows, _prefix(rows.place, generation))
            except Exception:
                with suppress(redis.RedisError):
                    for rows in deliveries:
                        self._remove(rows.place, range(generation, generation + 1))
                raise
            self._switch(deliveries, generation)

    def tidy(self) -> None:
        with self._errors_explained():
            for place in self.places.values():
                self._remove(place, range(self._served(place)))

    def _write(self, rows: Delivery, prefix: str) -> None:
        for lists in _lists(rows):
            for start in range(0, len(lists), _KEYS_AT_ONCE):
                some = lists[start : start + _KEYS_AT_ONCE]
                keys = {prefix + key: value for key, value in some}
                if len(keys) < len(some) or not self._client.msetnx(keys):
                    raise CorateError(
                        f"Run {rows.run.id} is damaged: a list of {rows.table.name} near "
                        f"{shown(some[0][0])} is in two pieces."
                    )

    def _switch(self, deliveries: Sequence[Delivery], generation: int) -> None:
        def point(transaction: redis.client.Pipeline) -> None:
            behind = [rows for rows in deliveries if self._served(rows.place) < generation]
            transaction.multi()
            for rows in behind:
                transaction.hset(
                    _pointer(rows.place),
                    mapping={
                        "prefix": _prefix(rows.place, generation),
                        "table": rows.table.name,
                        RUN_COLUMN: rows.run.edition,
                    },
                )

        self._client.transaction(point, *(_pointer(rows.place) for rows in deliveries))

    def _served(self, place: str) -> int:
        prefix = self._client.hget(_pointer(place), "prefix")
        return _generation(prefix) if prefix else 0

    def _remove(self, place: str, generations: range) -> None:
        ours, cursor = f"{_pointer(place)}:{'[0-9]' * _DIGITS}:*", 0
        while True:
            cursor, keys = self._client.scan(cursor, ours, _KEYS_AT_ONCE)
            if old := [key for key in keys if _generation(key) in generations]:
                self._client.unlink(*old)
            if not cursor:
                return

    @contextmanager
    def _errors_explained(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            raise CorateError(f"Cannot export to {self._url}: {str(error).rstrip('.')}.") from None


def _pointer(place: str) -> str:
    return f"corate:{place}"


def _prefix(place: str, generation: int) -> str:
    return f"{_pointer(place)}:{generation:0{_DIGITS}}:"


def _generation(key: bytes) -> int:
    return int(key.split(b":")[2])


def _lists(rows: Delivery) -> Iterator[list[tuple[str, str]]]:
    """Each list's key and its rows as a JSON array. A run keeps a list together, by rank."""
    key = rows.table.key
    owner = f'"{key}"' if key else f"'{_ONLY_LIST}'"
    entry = json_object(name for name in rows.table.source_schema.names if name != key)
    unfinished: list[tuple[str, str]] = []  # a batch's last list may go on in the next
    for batch in rows.select(f"{owner}, {entry}"):
        owners, entries = (column.combine_chunks() for column in batch.columns)
        runs = pc.run_end_encode(owners)
        bounds = pa.array([0, *runs.run_ends.to_pylist()], pa.int32())
        joined = pc.binary_join(pa.ListArray.from_arrays(bounds, entries), ",")
        lists = list(zip(runs.values.to_pylist(), joined.to_pylist(), strict=True))
        if unfinished and unfinished[0][0] == lists[0][0]:
            lists[0] = (lists[0][0], f"{unfinished.pop()[1]},{lists[0][1]}")
        *finished, last = unfinished + lists
        unfinished = [last]
        yield [(name, f"[{text}]") for name, text in finished]
    yield [(name, f"[{text}]") for name, text in unfinished]
