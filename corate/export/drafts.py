"""Hidden files in which an export is prepared, beside the file that it is for.

An export locks its draft, so one that is not locked was left by a crash.
"""

import fcntl
import glob
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """An empty file, as private as `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned(path)
    while True:
        draft = path.with_name(f".{path.name}.corate-{secrets.token_hex(4)}")
        with draft.open("xb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not draft.exists():  # another export removed it before it was locked
                continue
            try:
                if path.exists():
                    draft.chmod(path.stat().st_mode | stat.S_IWUSR)
                yield draft
                return
            finally:
                draft.unlink(missing_ok=True)


def remove_abandoned(path: Path) -> None:
    for draft in path.parent.glob(f".{glob.escape(path.name)}.corate-????????"):
        with suppress(OSError), draft.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            draft.unlink()
