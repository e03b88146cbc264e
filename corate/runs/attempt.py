"""One start of the job: its failures in an operator's words, and its outcome on file."""

import logging
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from typing import Self

from corate.engine.failures import cause
from corate.errors import CorateError
from corate.runs import outcome, store
from corate.storage.folder import Folder
from corate.storage.passwords import without_passwords

_log = logging.getLogger(__name__)


class _Terminated(BaseException):
    """Like KeyboardInterrupt, it passes every handler of ordinary failures."""


class Attempt:
    def __init__(self, folder: Folder, application: str, export_options: list[str] | None) -> None:
        self._folder = folder
        self._facts = {"application": application, "export_options": export_options}
        self._failures: list[Exception] = []
        self._start = time.monotonic()
        self._signals = ExitStack()

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, _terminate)
            self._signals.callback(signal.signal, signal.SIGTERM, before or signal.SIG_DFL)
        return self

    @contextmanager
    def step(self, publishes: bool = False) -> Iterator[None]:
        """Keep a failure for the end of the attempt."""
        before = self._published()
        try:
            yield
        except Exception as error:
            message = str(error) if isinstance(error, CorateError | OSError) else cause(error)
            if message is None:  # a bug, which keeps its stack trace
                self._failures.append(error)
                return
            failure = type(error) if isinstance(error, CorateError) else CorateError
            if publishes and self._published() == before:
                message += "\nNothing was published"
                message += f"; run {before} is still current." if before else "."
            self._failures.append(failure(without_passwords(message)))

    def __exit__(self, interruption: type[BaseException] | None, *_: object) -> None:
        with self._signals:
            if interruption is _Terminated:
                self._failures.insert(0, CorateError("Stopped by SIGTERM."))
            elif interruption:
                self._record(1, "Interrupted.")
                return
            if not self._failures:
                self._record(0, None)
                return
            first = self._failures[0]
            message = "\n".join(without_passwords(str(failure)) for failure in self._failures)
            self._record(getattr(first, "exit_status", 1), message)
            raise type(first)(message) if isinstance(first, CorateError) else first

    def _record(self, exit_status: int, error: str | None) -> None:
        result = {
            "exit_status": exit_status,
            "error": error,
            "published": self._published(),
            **self._facts,
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "seconds": round(time.monotonic() - self._start, 3),
        }
        try:
            outcome.record(self._folder, result)
        except OSError as problem:
            _log.warning("%s/%s is out of date: %s", self._folder, outcome.OUTCOME, problem)

    def _published(self) -> str | None:
        with suppress(OSError, CorateError):
            if run := store.published(self._folder):
                return run.id
        return None


def _terminate(*_: object) -> None:
    # A scheduler may signal both the process and its group. The second must not cut the record off.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise _Terminated
