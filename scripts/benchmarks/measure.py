"""Wall time and peak memory of a command with all the processes that it starts."""

import math
import os
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

GIB = 2**30


@dataclass
class Usage:
    seconds: float = 0.0
    gib: float = 0.0  # all processes together; a page that several share counts once
    driver_gib: float = 0.0  # Spark's Python driver
    task_gib: float = 0.0  # the largest Python worker
    stopped: bool = False

    def __str__(self) -> str:
        return f"{'over ' * self.stopped}{self.seconds:.1f} s, {self.gib:.1f} GiB"

    def sample(self, root: psutil.Process) -> None:
        total = 0.0
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                memory, command = process.memory_full_info(), " ".join(process.cmdline()[:3])
                total += getattr(memory, "pss", memory.rss) / GIB
                if ".daemon" in command:
                    self.task_gib = max(self.task_gib, memory.rss / GIB)
                elif "recommend.py" in command:
                    self.driver_gib = max(self.driver_gib, memory.rss / GIB)
        self.gib = max(self.gib, total)


def measure(
    command: list[str | Path], folder: Path | None = None, limit: float = math.inf
) -> Usage:
    """A command that takes more than `limit` seconds is stopped."""
    usage, start = Usage(), time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, process_group=0)
        ended = threading.Event()

        def watch() -> None:
            while not ended.wait(1):
                with suppress(psutil.Error, ProcessLookupError):
                    usage.sample(psutil.Process(process.pid))
                    if time.perf_counter() - start > limit:
                        usage.stopped = True
                        os.killpg(process.pid, signal.SIGKILL)

        threading.Thread(target=watch, daemon=True).start()
        process.wait()
        usage.seconds = time.perf_counter() - start
        ended.set()
        if process.returncode and not usage.stopped:
            log.seek(0)
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{log.read()[-4000:]}")
    return usage
