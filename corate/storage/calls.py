"""Calls that mostly wait for a file system: many at once, within a time limit, or for a range."""

import io
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from threading import Thread
from typing import Any, TypeVar

T = TypeVar("T")
U = TypeVar("U")

THREADS = 16
CONNECT_SECONDS = 10
SILENCE_SECONDS = 30  # of an HTTP server that has accepted a request
CALL_SECONDS = 300  # for one call of a client that has no limit of its own, retries included


def in_parallel(work: Callable[[T], U], values: Sequence[T]) -> list[U]:
    if len(values) < 2:
        return list(map(work, values))
    pool = ThreadPoolExecutor(THREADS)
    try:
        return list(pool.map(work, values))
    finally:
        pool.shutdown(cancel_futures=True)


def in_time(where: str, call: Callable[[], T]) -> T:
    answer: Future[T] = Future()

    def work() -> None:
        try:
            answer.set_result(call())
        except BaseException as error:
            answer.set_exception(error)

    Thread(target=work, daemon=True).start()  # one that hangs does not keep the process
    if not wait([answer], CALL_SECONDS).done:
        raise TimeoutError(f"{where} did not answer within {CALL_SECONDS:g} seconds")
    return answer.result()


class RangeFile(io.RawIOBase):
    """A remote file, of which `fetch(start, stop)` gives the bytes."""

    def __init__(self, size: int, fetch: Callable[[int, int], bytes]) -> None:
        self._size, self._fetch, self._at = size, fetch, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def read(self, size: int = -1) -> bytes:
        stop = self._size if size < 0 else min(self._at + size, self._size)
        data = self._fetch(self._at, stop) if self._at < stop else b""
        self._at += len(data)
        return data

    def readall(self) -> bytes:
        return self.read()

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
