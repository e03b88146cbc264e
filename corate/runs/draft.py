"""A run while it is written, and the one step that publishes it.

Each run writes a folder of its own, so runs at the same time neither wait for nor harm each other.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from corate.engine import Engine
from corate.errors import CorateError, InputError
from corate.runs import store
from corate.runs.run import Run
from corate.storage.folder import Folder

_SHARE = "On a cluster, --out must be on a file system that the driver and all executors share."


class Superseded(CorateError):
    """A run that started later was published first. Nothing is wrong."""


@dataclass(frozen=True)
class Draft:
    folder: Folder
    id: str
    published_at_start: str | None

    @property
    def path(self) -> str:
        """An object store would have to copy a run to move it, so it is written in its place."""
        return f"{store.UNFINISHED if self.folder.renames else 'runs'}/{self.id}"

    def url(self, table: str) -> str:
        return self.folder.url(f"{self.path}/{table}")

    def publish(self, manifest: dict[str, Any], check: Callable[[], list[str]]) -> Run:
        """`check` compares with whatever is published by now, and raises or returns warnings."""
        folder = self.folder
        self._require_whole(manifest["tables"])
        with folder.lock(store.LOCK):
            latest = folder.read(store.LATEST)
            previous = store.id_in(latest)
            if previous and previous != self.published_at_start and previous > self.id:
                raise Superseded(f"A run that started later, {previous}, was published meanwhile.")
            manifest = {
                **manifest,
                "id": self.id,
                "previous": previous,
                "started": store.start_of(self.id).isoformat(timespec="seconds"),
                "finished": datetime.now(UTC).isoformat(timespec="seconds"),
                "overridden_checks": check(),
            }
            text = json.dumps(manifest, indent=2, ensure_ascii=False) + "\n"
            folder.create(f"{self.path}/manifest.json", text.encode(errors="replace"))
            if folder.renames:
                folder.remove(_marker(self.id))
                folder.rename(self.path, f"runs/{self.id}")
            folder.replace_if(store.LATEST, self.id, latest)
        return Run(folder, self.id, manifest)

    def _require_whole(self, tables: dict[str, int]) -> None:
        if self.folder.entry(_marker(self.id)) is None:
            raise CorateError(f"{self.folder}/{self.path} was removed while it was written.")
        for table in tables:
            names = self.folder.names(f"{self.path}/{table}")
            if not any(name.endswith(".parquet") for name in names):
                raise CorateError(f"{self.folder}/{self.path}/{table} has no files. {_SHARE}")


@contextmanager
def drafted(folder: Folder, engine: Engine | None = None) -> Iterator[Draft]:
    """Clear away what crashed runs left and begin a run. Unless published, it leaves nothing.

    It fails at once if this process, or the tasks of `engine`, could not publish there.
    """
    with ExitStack() as held:
        with folder.lock(store.LOCK):
            folder.require_writable("")
            folder.require_writable("runs")
            _remove_abandoned(folder)
            draft = Draft(folder, store.id_at(datetime.now(UTC)), store.published_id(folder))
            held.callback(_clear_away, folder, draft.id)
            folder.create(_marker(draft.id), b"")
            held.enter_context(folder.hold(_marker(draft.id)))
        if engine and not engine.shares_memory and folder.portable:
            _require_shared(engine, folder, _marker(draft.id))
        yield draft


def _require_shared(engine: Engine, folder: Folder, path: str) -> None:
    tasks = engine.parallelize(range(engine.cores))
    if not all(tasks.map(lambda _: folder.entry(path) is not None).collect()):
        raise InputError(f"The executors do not see {folder}. {_SHARE}")


def _marker(run_id: str) -> str:
    """Held for as long as the process that writes the run lives."""
    return f"{store.UNFINISHED}/{run_id}/.writing"


def _remove_abandoned(folder: Folder) -> None:
    for run_id in store.ids_in(folder, store.UNFINISHED):
        marker, start = _marker(run_id), store.start_of(run_id).timestamp()
        with suppress(OSError):
            if folder.entry(marker) is None or folder.abandoned(marker, start):
                _clear_away(folder, run_id)


def _clear_away(folder: Folder, run_id: str) -> None:
    # A dead run's last tasks may still be writing there. The next run tries again.
    with suppress(OSError):
        store.clear_away(folder, run_id)
