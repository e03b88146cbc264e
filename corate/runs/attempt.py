"""One start of the job: its failures in an operator's words, and its outcome on file."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Self

from corate.engine.failures import cause
from corate.errors import CorateError
from corate.runs import outcome, store
from corate.storage.folder import Folder
from corate.storage.passwords import without_passwords


class Attempt:
    def __init__(self, folder: Folder, application: str, export_options: list[str] | None) -> None:
        self._folder = folder
        self._facts = {"application": application, "export_options": export_options}
        self._failures: list[Exception] = []
        self._start = time.monotonic()

    def __enter__(self) -> Self:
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
        messages = [without_passwords(str(failure)) for failure in self._failures]
        statuses = [getattr(failure, "exit_status", 1) for failure in self._failures]
        if interruption:
            messages, statuses = ["Interrupted."], [1]
        result = {
            "exit_status": statuses[0] if statuses else 0,
            "error": "\n".join(messages) or None,
            "published": self._published(),
            **self._facts,
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "seconds": round(time.monotonic() - self._start, 3),
        }
        try:
            outcome.record(self._folder, result)
        except OSError as error:
            print(f"{self._folder}/{outcome.OUTCOME} is out of date: {error}", file=sys.stderr)
        if self._failures and not interruption:
            first = self._failures[0]
            raise type(first)(result["error"]) if isinstance(first, CorateError) else first

    def _published(self) -> str | None:
        with suppress(OSError, CorateError):
            if run := store.published(self._folder):
                return run.id
        return None
