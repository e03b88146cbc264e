"""What an input's path stands for at one moment, so that a run reads what its manifest says."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from corate.engine import Engine
from corate.engine.snapshot import Snapshot
from corate.input.files import TABLE, Files, Lake, file_errors, find_files
from corate.input.frames import require_spark
from corate.input.lake import current_snapshot
from corate.storage.folder import Folder
from corate.storage.passwords import without_passwords

if TYPE_CHECKING:
    from corate.engine.spark.lake import CatalogTable


@dataclass(frozen=True)
class Located:
    path: str
    found: Files | Snapshot | CatalogTable

    def __str__(self) -> str:
        return without_passwords(self.path)


def locate(engine: Engine, source: Any, out: Folder | None = None) -> Any:
    """A path becomes `Located`, without the files in `out`. Anything else stays as it is."""
    if not isinstance(source, str | Path):
        return source
    path = str(source)
    if path.startswith(TABLE):
        require_spark(engine, path)
        from corate.engine.spark.lake import catalog_table

        return Located(path, catalog_table(engine, path.removeprefix(TABLE)))
    found = find_files(engine, path)
    if isinstance(found, Lake):
        with file_errors(path):
            return Located(path, current_snapshot(engine, found.top, found.table))
    # Input that lies wholly in --out was named there on purpose.
    outside = [file for file in found.files if not (out and file.url.startswith(out.location("")))]
    return Located(path, replace(found, files=outside or found.files))
