"""Blocks that wait on this machine's disk."""

import os
import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import Generic

from corate.engine.interface import T


class Spilled(Generic[T]):
    """Its file has no name, so it goes with this object or with the process."""

    def __init__(self, blocks: Iterable[T] = (), folder: str | None = None) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._ends = [0]
        for block in blocks:
            self.append(block)

    def append(self, block: T) -> None:
        pickle.dump(block, self._file, pickle.HIGHEST_PROTOCOL)
        self._file.flush()
        self._ends.append(self._file.tell())

    def __iter__(self) -> Iterator[T]:
        for start, end in zip(self._ends, self._ends[1:], strict=False):
            yield pickle.loads(os.pread(self._file.fileno(), end - start, start))
