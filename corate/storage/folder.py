"""The few things that a run folder needs of a file system, and how a local disk does them."""

import fcntl
import os
import secrets
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from corate.storage.passwords import without_passwords

# Without locks, nothing tells a crashed run from a slow one but its age.
ABANDONED_AFTER_SECONDS = 2 * 24 * 3600


class Folder(ABC):
    """Paths are relative to `root`. Failures of the file system are raised as OSError."""

    root: str

    def __str__(self) -> str:
        return without_passwords(self.root)

    def url(self, path: str) -> str:
        return f"{self.root}/{path}"

    @abstractmethod
    def read(self, path: str) -> bytes | None:
        """The content of a small file, or None if there is no such file."""

    @abstractmethod
    def names(self, path: str) -> list[str]:
        """What a folder holds, sorted; nothing if there is no such folder."""

    @abstractmethod
    def open(self, path: str) -> AbstractContextManager[Any]:
        """A seekable binary file."""

    @abstractmethod
    def create(self, path: str, content: bytes) -> None:
        """Write a file, and make the folders above it."""

    @abstractmethod
    def rename(self, path: str, new_path: str) -> None:
        """Move a file or folder in one step, over any file that is there."""

    @abstractmethod
    def remove(self, path: str) -> None:
        """Delete a file or a tree, if it exists."""

    def replace(self, path: str, text: str) -> None:
        """Write a file so that a reader sees all of the old text or all of the new."""
        draft = f"{path}.{secrets.token_hex(4)}.tmp"
        try:
            self.create(draft, text.encode())
            self.rename(draft, path)
        except OSError:
            with suppress(OSError):
                self.remove(draft)
            raise

    def lock(self, path: str) -> AbstractContextManager[None]:
        """Hold a lock that ends with this process, where the file system has such locks."""
        return nullcontext()

    def abandoned(self, path: str, since: float) -> bool:
        """Whether the process that took `lock(path)` at that time is gone."""
        return time.time() - since > ABANDONED_AFTER_SECONDS


class LocalFolder(Folder):
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().absolute()
        self.root = str(self.path)

    def url(self, path: str) -> str:
        return f"file://{self.path / path}"  # unescaped, as Hadoop takes paths

    def read(self, path: str) -> bytes | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            return (self.path / path).read_bytes()
        return None

    def names(self, path: str) -> list[str]:
        with suppress(FileNotFoundError, NotADirectoryError):
            return sorted(entry.name for entry in (self.path / path).iterdir())
        return []

    def open(self, path: str) -> AbstractContextManager[Any]:
        return (self.path / path).open("rb")

    def create(self, path: str, content: bytes) -> None:
        (self.path / path).parent.mkdir(parents=True, exist_ok=True)
        (self.path / path).write_bytes(content)

    def rename(self, path: str, new_path: str) -> None:
        source, target = self.path / path, self.path / new_path
        target.parent.mkdir(parents=True, exist_ok=True)
        # After a power cut, a name must not be on the disk without what it names.
        for entry in [*source.rglob("*"), source]:
            flush(entry)
        source.replace(target)
        flush(target.parent)

    def remove(self, path: str) -> None:
        target = self.path / path
        if target.is_dir() and not target.is_symlink():
            shutil.rmtree(target)
        else:
            target.unlink(missing_ok=True)

    @contextmanager
    def lock(self, path: str) -> Iterator[None]:
        (self.path / path).parent.mkdir(parents=True, exist_ok=True)
        with (self.path / path).open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def abandoned(self, path: str, since: float) -> bool:
        try:
            with (self.path / path).open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        except FileNotFoundError:
            pass
        return True


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
