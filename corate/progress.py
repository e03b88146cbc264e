"""What the operator sees while a job runs: bars in a terminal, plain lines in a log."""

from __future__ import annotations

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from corate.background import repeating

_log = logging.getLogger("corate")


class Progress:
    def __init__(self, quiet: bool = False) -> None:
        self.seconds: dict[str, float] = {}
        self.task_counts: Callable[[], tuple[int, int]] = lambda: (0, 0)  # finished, and all
        self._quiet = quiet
        self._animated = not quiet and sys.stderr.isatty()

    def say(self, text: str) -> None:
        _log.log(logging.DEBUG if self._quiet else logging.INFO, "%s", text)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        with self._bar(name) if self._animated else nullcontext():
            yield
        elapsed = time.perf_counter() - start
        self.seconds[name] = round(self.seconds.get(name, 0.0) + elapsed, 3)
        self.say(f"  {name:<16}{elapsed:7.1f} s")

    @contextmanager
    def _bar(self, name: str) -> Iterator[None]:
        from rich import progress as bars
        from rich.console import Console

        columns = (bars.TextColumn(f"  {name:<16}"), bars.BarColumn(), bars.TimeElapsedColumn())
        with bars.Progress(*columns, console=Console(stderr=True), transient=True) as display:
            task = display.add_task(name, total=None)

            def follow() -> None:
                done, total = self.task_counts()
                display.update(task, completed=done, total=total or None)

            with repeating(follow, 0.5):
                yield
