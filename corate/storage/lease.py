"""A lock on any file system whose listings show what was just written, as HDFS's and S3's do.

Each contender writes a claim and then lists the claims. Of two, at least one sees the other and
steps back. The holder renews its claim, so one that has aged belongs to a dead process. Ages are
differences between the file system's own times, so the hosts' clocks do not matter.
"""

import random
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from corate.background import repeating

LEASE_SECONDS = 30.0
PATIENCE_SECONDS = 900.0


class Store(Protocol):
    def create(self, path: str, content: bytes) -> None: ...

    def entries(self, path: str) -> Sequence[Any]: ...

    def remove(self, path: str) -> None: ...


@contextmanager
def lease(store: Store, claims: str) -> Iterator[None]:
    name = secrets.token_hex(8)
    claim = f"{claims}/{name}"

    def renew() -> None:
        with suppress(OSError):
            store.create(claim, b"")

    deadline = time.monotonic() + PATIENCE_SECONDS
    while not _claim(store, claims, name):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{store} has been locked for {PATIENCE_SECONDS:g} seconds")
        time.sleep(random.uniform(0.05, 1))
    try:
        with repeating(renew, LEASE_SECONDS / 6):
            yield
    finally:
        with suppress(OSError):  # it runs out by itself
            store.remove(claim)


def _claim(store: Store, claims: str, name: str) -> bool:
    store.create(f"{claims}/{name}", b"")
    times = {entry.name: entry.modified for entry in store.entries(claims)}
    now = times.pop(name, None)
    expired = [other for other in times if now is not None and now - times[other] > LEASE_SECONDS]
    for other in expired:
        store.remove(f"{claims}/{other}")
    if now is None or len(times) > len(expired):
        store.remove(f"{claims}/{name}")
        return False
    return True
