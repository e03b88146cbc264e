"""A run while it is written, and the one step that publishes it.

Each run writes a folder of its own, so runs at the same time neither wait for nor harm each other.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from corate.errors import CorateError
from corate.runs import store
from corate.runs.run import Run
from corate.storage.folder import Folder

# Locked for as long as the run's process lives.
_WRITING = ".writing"


@dataclass(frozen=True)
class Draft:
    folder: Folder
    id: str
    published_at_start: str | None

    @property
    def path(self) -> str:
        return f"{store.UNFINISHED}/{self.id}"

    def url(self, table: str) -> str:
        return self.folder.url(f"{self.path}/{table}")

    def publish(self, manifest: dict[str, Any], check: Callable[[], list[str]]) -> Run:
        """`check` compares with whatever is published by now, and raises or returns warnings."""
        folder = self.folder
        self._require_whole(manifest["tables"])
        with folder.lock(store.LOCK):
            previous = store.published_id(folder)
            if previous and previous != self.published_at_start and previous > self.id:
                raise CorateError(f"A run that started later, {previous}, was published meanwhile.")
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
            folder.remove(f"{self.path}/{_WRITING}")
            folder.rename(self.path, f"runs/{self.id}")
            folder.replace(store.LATEST, self.id)
        return Run(folder, self.id, manifest)

    def _require_whole(self, tables: dict[str, int]) -> None:
        if _WRITING not in self.folder.names(self.path):
            raise CorateError(f"{self.folder}/{self.path} was removed while it was written.")
        for table in tables:
            names = self.folder.names(f"{self.path}/{table}")
            if not any(name.endswith(".parquet") for name in names):
                raise CorateError(
                    f"{self.folder}/{self.path}/{table} has no files. On a cluster, --out must "
                    "be on a file system that the driver and all executors share."
                )


@contextmanager
def drafted(folder: Folder) -> Iterator[Draft]:
    """Clear away what crashed runs left and begin a run. Unless published, it leaves nothing."""
    with ExitStack() as held:
        with folder.lock(store.LOCK):
            _remove_abandoned(folder)
            draft = Draft(folder, store.id_at(datetime.now(UTC)), store.published_id(folder))
            folder.create(f"{draft.path}/{_WRITING}", b"")
            held.enter_context(folder.lock(f"{draft.path}/{_WRITING}"))
        try:
            yield draft
        finally:
            with suppress(OSError):  # the next run tries again
                folder.remove(draft.path)


def _remove_abandoned(folder: Folder) -> None:
    for run_id in store.ids_in(folder, store.UNFINISHED):
        path = f"{store.UNFINISHED}/{run_id}"
        with suppress(OSError):  # a dead run's last tasks may still be writing there
            if folder.abandoned(f"{path}/{_WRITING}", store.start_of(run_id).timestamp()):
                folder.remove(path)
