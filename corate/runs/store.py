"""Which runs a folder holds and which is published; rolling back and pruning."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from corate.errors import CorateError, InputError
from corate.runs.run import Run
from corate.storage.folder import Folder, LocalFolder
from corate.storage.locations import open_folder
from corate.storage.passwords import without_passwords

if TYPE_CHECKING:
    from corate.engine import Engine

LATEST = "LATEST"
# Held for the moment in which LATEST is compared and changed, never while a run is computed.
LOCK = ".lock"
ROLLED_BACK = "rolled_back.json"
PRUNED = "pruned.json"
# Runs being written or removed. On an object store they lie in runs/, without a manifest, and
# this folder only marks them.
UNFINISHED = "unfinished"

_ID_FORMAT = "%Y%m%dT%H%M%SZ-%f"
_ID = re.compile(r"\d{8}T\d{6}Z-\d{6}")


def id_at(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime(_ID_FORMAT)


def start_of(run_id: str) -> datetime:
    return datetime.strptime(run_id, _ID_FORMAT).replace(tzinfo=UTC)


def ids_in(folder: Folder, path: str) -> list[str]:
    return list(filter(_ID.fullmatch, folder.names(path)))


def job_folder(engine: "Engine", location: str | Path) -> Folder:
    """The folder that a job publishes in."""
    from corate.engine.folders import folder_at

    if not str(location).strip():
        raise InputError("--out is empty. Name the folder that runs are published in.")
    try:
        folder = folder_at(engine, location)
    except OSError as error:
        raise InputError(f"--out {without_passwords(str(location))}: {error}") from None
    if isinstance(folder, LocalFolder) and folder.path.is_file():
        raise InputError(f"--out {location} is a file. Name a folder to publish runs in.")
    return folder


def open_run(location: str | Path | Folder) -> Run:
    """The published run of a folder."""
    folder = location if isinstance(location, Folder) else open_folder(location)
    if run := published(folder):
        return run
    if (inside := (folder.read("manifest.json") is not None)) or ids_in(folder, ""):
        above = "/".join(str(folder).split("/")[: -2 if inside else -1])
        raise InputError(f"{folder} lies inside a run folder. Give the job's --out: {above}")
    raise InputError(
        f"{folder} has no published run. Give the folder that was corate recommend's --out."
    )


def published_id(folder: Folder) -> str | None:
    return id_in(folder.read(LATEST))


def id_in(latest: bytes | None) -> str | None:
    return (latest or b"").decode(errors="replace").strip() or None


def published(folder: Folder) -> Run | None:
    run_id = published_id(folder)
    run = Run.find(folder, run_id)
    if run_id and not run:
        raise InputError(
            f"{folder}/{LATEST} names the run {run_id[:40]!r}, which is missing or has no readable "
            "manifest. Write another run's id there, or publish anew with --force."
        )
    return run


def all_runs(folder: Folder) -> list[Run]:
    """Newest first."""
    found = (Run.find(folder, run_id) for run_id in reversed(ids_in(folder, "runs")))
    return [run for run in found if run]


def rolled_back(folder: Folder) -> dict[str, str]:
    """The fingerprints of runs that were withdrawn, by id. They outlive the runs."""
    return _ledger(folder, ROLLED_BACK)


def pruned(folder: Folder) -> dict[str, str | None]:
    """For each run that pruning removed, by id, the run that was published before it."""
    return _ledger(folder, PRUNED)


def _ledger(folder: Folder, name: str) -> dict[str, Any]:
    try:
        return dict(json.loads(folder.read(name) or "{}"))
    except (ValueError, TypeError) as error:
        raise InputError(f"{folder}/{name}: {error}. Correct it or remove it.") from None


def _add_to_ledger(folder: Folder, name: str, entries: dict[str, Any]) -> None:
    folder.replace(name, json.dumps(_ledger(folder, name) | entries, indent=2) + "\n")


def roll_back(folder: Folder) -> tuple[Run, Run]:
    """Publish the run before the published one. Returns the withdrawn and the restored run."""
    open_run(folder)  # before the lock leaves a file in what may be some other folder
    with folder.lock(LOCK):
        latest, current = folder.read(LATEST), open_run(folder)
        before = current.previous()
        if before is None:
            raise InputError(f"{folder} keeps no run from before {current.id}, which stays.")
        before.expect_whole()
        _add_to_ledger(folder, ROLLED_BACK, {current.id: current.manifest["fingerprint"]})
        folder.replace_if(LATEST, before.id, latest)
    return current, before


def prune(folder: Folder, keep_days: float) -> list[str]:
    """Remove old runs, but neither the published one nor the one that a rollback needs."""
    with folder.lock(LOCK):
        try:
            current = published(folder)
        except CorateError:
            current = None
        if current is None:
            return []  # any of them may be the one to publish again
        now = datetime.now(UTC)
        old = {
            run.id: run.manifest["previous"]
            for run in all_runs(folder)
            if run.id not in (current.id, current.manifest["previous"])
            and (now - datetime.fromisoformat(run.manifest["finished"])) / timedelta(1) > keep_days
        }
        if old:
            _add_to_ledger(folder, PRUNED, old)
        for run_id in old:
            _retire(folder, run_id)
            clear_away(folder, run_id)
    return list(old)


def _retire(folder: Folder, run_id: str) -> None:
    """Make a run unfinished in one step, so that nobody takes what is left of it for whole."""
    if folder.renames:
        folder.rename(f"runs/{run_id}", f"{UNFINISHED}/{run_id}")
    else:
        folder.create(f"{UNFINISHED}/{run_id}/.removing", b"")
        folder.remove(f"runs/{run_id}/manifest.json")


def clear_away(folder: Folder, run_id: str) -> None:
    """Remove all there is of an unfinished run."""
    if not folder.renames and folder.read(f"runs/{run_id}/manifest.json") is None:
        folder.remove(f"runs/{run_id}")
    folder.remove(f"{UNFINISHED}/{run_id}")
