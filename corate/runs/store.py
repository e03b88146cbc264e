"""Which runs a folder holds and which is published; rolling back and pruning."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

from corate.errors import CorateError, InputError
from corate.runs.run import Run
from corate.storage.folder import Folder, LocalFolder
from corate.storage.passwords import without_passwords

LATEST = "LATEST"
# Held for the moment in which LATEST is compared and changed, never while a run is computed.
LOCK = ".lock"
ROLLED_BACK = "rolled_back.json"
# Runs being written or removed, so that runs/ holds none but whole ones.
UNFINISHED = "unfinished"

_ID_FORMAT = "%Y%m%dT%H%M%SZ-%f"
_ID = re.compile(r"\d{8}T\d{6}Z-\d{6}")


def id_at(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime(_ID_FORMAT)


def start_of(run_id: str) -> datetime:
    return datetime.strptime(run_id, _ID_FORMAT).replace(tzinfo=UTC)


def ids_in(folder: Folder, path: str) -> list[str]:
    return list(filter(_ID.fullmatch, folder.names(path)))


def open_folder(location: str | Path) -> Folder:
    """Reach a run folder without Spark."""
    scheme, remote, _ = str(location).partition("://")
    if not remote or scheme == "file":
        return LocalFolder(re.sub("^file:(//)?", "", str(location)))
    from corate.storage.webhdfs import SCHEMES, WebHdfsFolder

    if scheme not in SCHEMES:
        raise InputError(
            f"{without_passwords(str(location))}: without Spark, runs are read from local "
            "folders, hdfs:// and webhdfs://. Copy the folder with hadoop fs -get."
        )
    return WebHdfsFolder(str(location))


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
    return (folder.read(LATEST) or b"").decode(errors="replace").strip() or None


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
    try:
        return dict(json.loads(folder.read(ROLLED_BACK) or "{}"))
    except (ValueError, TypeError) as error:
        raise InputError(f"{folder}/{ROLLED_BACK}: {error}. Correct it or remove it.") from None


def roll_back(folder: Folder) -> tuple[Run, Run]:
    """Publish the run before the published one. Returns the withdrawn and the restored run."""
    open_run(folder)  # before the lock leaves a file in what may be some other folder
    with folder.lock(LOCK):
        current = open_run(folder)
        before = current.previous()
        if before is None:
            raise InputError(f"{folder} keeps no run from before {current.id}, which stays.")
        before.expect_whole()
        withdrawn = rolled_back(folder) | {current.id: current.manifest["fingerprint"]}
        folder.replace(ROLLED_BACK, json.dumps(withdrawn, indent=2) + "\n")
        folder.replace(LATEST, before.id)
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
        old = [
            run.id
            for run in all_runs(folder)
            if run.id not in (current.id, current.manifest["previous"])
            and (now - datetime.fromisoformat(run.manifest["finished"])) / timedelta(1) > keep_days
        ]
        for run_id in old:
            folder.rename(f"runs/{run_id}", f"{UNFINISHED}/{run_id}")
            folder.remove(f"{UNFINISHED}/{run_id}")
    return old
