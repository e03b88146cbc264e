"""Hidden files in which an export is prepared, beside the file that it is for."""

import fcntl
import glob
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from corate.storage.folder import LocalFolder


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """An empty file, as private as `path`. Drafts that crashed exports left are removed."""
    folder, prefix = LocalFolder(path.parent), f".{path.name}.corate-"
    folder.path.mkdir(parents=True, exist_ok=True)
    for left in folder.path.glob(f"{glob.escape(prefix)}????????"):
        if folder.abandoned(left.name, since=0):
            folder.remove(left.name)
    draft = folder.path / f"{prefix}{secrets.token_hex(4)}"
    with draft.open("xb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if path.exists():
                draft.chmod(path.stat().st_mode | stat.S_IWUSR)
            yield draft
        finally:
            draft.unlink(missing_ok=True)
