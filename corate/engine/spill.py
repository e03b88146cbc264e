"""A partition of the local engine that waits on the disk."""

import os
import pickle
import tempfile
import weakref
from collections.abc import Iterator
from typing import Generic

from corate.engine.interface import T


class Spilled(Generic[T]):
    """Its file has no name, so it goes with this object or with the process."""

    def __init__(self, blocks: list[T]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._ends = [0]
        for block in blocks:
            pickle.dump(block, self._file, pickle.HIGHEST_PROTOCOL)
            self._ends.append(self._file.tell())
        self._file.flush()

    def __iter__(self) -> Iterator[T]:
        for start, end in zip(self._ends, self._ends[1:], strict=False):
            yield pickle.loads(os.pread(self._file.fileno(), end - start, start))
