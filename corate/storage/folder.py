"""The few things that input, runs and exports need of a file system."""

import fcntl
import hashlib
import os
import re
import secrets
import shutil
import stat
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from copy import copy
from pathlib import Path
from typing import Any, NamedTuple, Self

from corate.storage.access import S3Access
from corate.storage.calls import in_parallel
from corate.storage.lease import lease
from corate.storage.passwords import without_passwords

# Where no lock ends with its process, nothing tells a crashed run from a slow one but its age.
ABANDONED_AFTER_SECONDS = 2 * 24 * 3600
NO_SIZE = -1  # of a pipe or a device
_TOP = re.compile(r"([^/]+:(?://[^/]*)?)?/*(.*)", re.DOTALL)


class Entry(NamedTuple):
    name: str
    is_folder: bool
    size: int = 0
    modified: float = 0  # epoch seconds, by the file system's clock
    etag: str | None = None  # an object store's name for the content


class Changed(OSError):
    """A file no longer holds what its replacement was meant to follow."""

    def __init__(self, location: str) -> None:
        super().__init__(f"{location} was changed by another process meanwhile. Try again.")


class Folder(ABC):
    """Paths are relative to `root`. Failures of the file system are raised as OSError."""

    root: str
    # An object store cannot rename, but each file that is written there appears in one step.
    renames = True
    # Whether a pickled copy works in a task.
    portable = True

    def __str__(self) -> str:
        return without_passwords(self.root)

    def location(self, path: str) -> str:
        """As a user would write it."""
        return f"{self.root.removesuffix('/')}/{path}"

    def url(self, path: str) -> str:
        return self.location(path)

    def from_top(self) -> tuple[Self, str]:
        """The top of this file system or bucket, and the path from there to this folder."""
        top, parts = copy(self), _TOP.fullmatch(self.root)
        assert parts
        top.root = f"{parts[1] or ''}/"
        return top, parts[2]

    def s3_access(self) -> S3Access | None:
        """None unless the folder is on S3."""
        return None

    @abstractmethod
    def read(self, path: str) -> bytes | None:
        """The content of a small file, or None if there is no such file."""

    @abstractmethod
    def entry(self, path: str) -> Entry | None:
        """None if there is no such file or folder."""

    @abstractmethod
    def entries(self, path: str) -> list[Entry]:
        """What a folder holds; nothing if there is no such folder."""

    def names(self, path: str) -> list[str]:
        return sorted(entry.name for entry in self.entries(path))

    @abstractmethod
    def open(self, path: str, size: int | None = None) -> Any:
        """A seekable binary file, to be closed. Its `size`, if known, saves a request."""

    def checksum(self, path: str) -> str | None:
        """A name for a file's content, where one can be had without fetching the file."""
        return None

    @abstractmethod
    def create(self, path: str, content: bytes) -> None:
        """Write a file, and make the folders above it."""

    def upload(self, file: Path, path: str) -> None:
        self.create(path, file.read_bytes())

    @contextmanager
    def writing(self, path: str) -> Iterator[Path]:
        """A local path to write to. If a file is there at the end, it becomes `path`."""
        with tempfile.TemporaryDirectory(prefix="corate-") as scratch:
            yield (file := Path(scratch, "file"))
            if file.exists():
                self.upload(file, path)

    def rename(self, path: str, new_path: str) -> None:
        """Move a file or folder in one step, over any file that is there."""
        raise OSError(f"{self} cannot rename in one step.")

    @abstractmethod
    def remove(self, path: str) -> None:
        """Delete a file or a tree, if it exists."""

    def replace(self, path: str, text: str) -> None:
        """Write a file so that a reader sees all of the old text or all of the new."""
        if not self.renames:
            return self.create(path, text.encode())
        draft = f"{path}.{secrets.token_hex(4)}.tmp"
        try:
            self.create(draft, text.encode())
            self.rename(draft, path)
        except OSError:
            with suppress(OSError):
                self.remove(draft)
            raise

    def replace_if(self, path: str, text: str, expected: bytes | None) -> None:
        """Replace a file that still holds `expected`: in one step, where the store can do that."""
        if self.read(path) != expected:
            raise Changed(f"{self}/{path}")
        self.replace(path, text)

    def require_writable(self, path: str) -> None:
        """Try in a folder the steps by which a file is replaced. One process at a time."""
        probe = f"{path}/.probe".lstrip("/")
        self.replace_if(f"{probe}/{secrets.token_hex(4)}", "", None)
        self.remove(probe)  # with whatever a process that died here left

    def lock(self, path: str) -> AbstractContextManager[None]:
        """Keep other processes out for a moment. A dead holder's lock frees itself."""
        return lease(self, f"{path}-claims")

    def hold(self, path: str) -> AbstractContextManager[None]:
        """Show `abandoned` that this process lives, where the file system can."""
        return nullcontext()

    def abandoned(self, path: str, since: float) -> bool:
        """Whether the process that began to `hold(path)` at that time is gone."""
        return time.time() - since > ABANDONED_AFTER_SECONDS


class LocalFolder(Folder):
    def __init__(self, path: str | Path) -> None:
        self.root = str(Path(path).expanduser().absolute())

    @property
    def path(self) -> Path:
        return Path(self.root)

    def url(self, path: str) -> str:
        return f"file://{self.path / path}"  # unescaped, as Hadoop takes paths

    def read(self, path: str) -> bytes | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            return (self.path / path).read_bytes()
        return None

    def entry(self, path: str) -> Entry | None:
        file = self.path / path
        with suppress(FileNotFoundError, NotADirectoryError):
            status = file.stat()
            is_folder = stat.S_ISDIR(status.st_mode)
            size = status.st_size if is_folder or stat.S_ISREG(status.st_mode) else NO_SIZE
            return Entry(file.name, is_folder, size, status.st_mtime)
        return None

    def entries(self, path: str) -> list[Entry]:
        # A broken link stays in the list, so that reading it fails.
        return [
            self.entry(str(Path(path, name))) or Entry(name, False) for name in self.names(path)
        ]

    def names(self, path: str) -> list[str]:
        with suppress(FileNotFoundError, NotADirectoryError):
            return sorted(entry.name for entry in (self.path / path).iterdir())
        return []

    def open(self, path: str, size: int | None = None) -> Any:
        return (self.path / path).open("rb")

    def checksum(self, path: str) -> str:
        with self.open(path) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def create(self, path: str, content: bytes) -> None:
        (self.path / path).parent.mkdir(parents=True, exist_ok=True)
        (self.path / path).write_bytes(content)

    @contextmanager
    def writing(self, path: str) -> Iterator[Path]:
        """The folder above has to exist, which shows that a task shares it with the driver."""
        target = self.path / path
        if not target.parent.is_dir():
            raise FileNotFoundError(f"{target.parent} is not on this host: write to a shared path")
        # Readers pass over names with a leading dot, and a retried task replaces its own file.
        draft = target.with_name(f".{target.name}.{secrets.token_hex(8)}")
        try:
            yield draft
            if draft.exists():
                _start_flush(draft)
                draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    def rename(self, path: str, new_path: str) -> None:
        source, target = self.path / path, self.path / new_path
        target.parent.mkdir(parents=True, exist_ok=True)
        # After a power cut, a name must not be on the disk without what it names.
        in_parallel(flush, [*source.rglob("*"), source])  # together, they share the disk's commits
        source.replace(target)
        flush(target.parent)

    def remove(self, path: str) -> None:
        target = self.path / path
        if target.is_dir() and not target.is_symlink():
            shutil.rmtree(target)
        else:
            target.unlink(missing_ok=True)

    def require_writable(self, path: str) -> None:
        target = self.path / path
        if target.exists() and not (target.is_dir() and os.access(target, os.W_OK | os.X_OK)):
            raise PermissionError(f"{target} is not a folder that this user can write in")

    @contextmanager
    def lock(self, path: str) -> Iterator[None]:
        (self.path / path).parent.mkdir(parents=True, exist_ok=True)
        with (self.path / path).open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def hold(self, path: str) -> AbstractContextManager[None]:
        return self.lock(path)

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


def _start_flush(path: Path) -> None:
    """Have Linux write a file out in the background, so that `flush` later finds it done."""
    if hasattr(os, "posix_fadvise"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
