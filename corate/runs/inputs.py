"""What a run is made from, so that an unchanged or a dead feed is recognised."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from corate.engine.snapshot import Snapshot
from corate.errors import CorateError, InputError
from corate.input.condition import reads_clock
from corate.input.files import TABLE, Files, InputFile, file_errors, named_files
from corate.input.located import Located, locate
from corate.runs import store
from corate.storage.calls import in_parallel
from corate.storage.folder import Folder
from corate.storage.passwords import without_passwords

if TYPE_CHECKING:
    from corate.engine import Engine
    from corate.input import Paths
    from corate.settings import Settings

_NO_EFFECT_ON_RESULTS = {"checks", "nightly", "engine", "evaluate", "tune"}


def located(engine: Engine, paths: Paths, out: Folder) -> Paths:
    """List the files and fix the snapshots once, for both describing and reading them."""
    return type(paths)(*(locate(engine, source, out) for source in paths))


def describe_inputs(engine: Engine, paths: Paths, settings: Settings) -> dict[str, Any]:
    """The manifest's `inputs`: for each role, the path as given and the files behind it."""
    roles = paths._asdict() | settings.files
    return {role: _describe(engine, source) for role, source in roles.items() if source is not None}


def fingerprint(inputs: Mapping[str, Any], settings: Settings, version: str) -> str:
    """Equal for the same bytes under the same settings, wherever and whenever they were saved."""
    facts = {
        "version": version,
        "settings": settings.model_dump(mode="json", exclude=_NO_EFFECT_ON_RESULTS),
        "inputs": {role: _contents(entry) for role, entry in inputs.items()},
    }
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def reason_to_skip(folder: Folder, origin: Mapping[str, Any]) -> str | None:
    current = store.published(folder)
    if current is None or any(entry.get("view") for entry in origin["inputs"].values()):
        return None
    settings = origin["settings"]
    conditions = [settings["rules"]["condition"], settings["input"]["where"]]
    same = all(origin[key] == current.manifest[key] for key in ("fingerprint", "last_day"))
    if same and not any(map(reads_clock, conditions)):
        try:
            current.expect_whole()
        except CorateError:
            return None
        return f"Inputs and settings are unchanged: run {current.id} stays published."
    for run_id, withdrawn in store.rolled_back(folder).items():
        if origin["fingerprint"] == withdrawn:  # though the window of days has moved on
            return (
                f"Inputs and settings are those of run {run_id}, which was rolled back: run "
                f"{current.id} stays published. --force computes them all the same."
            )
    return None


def require_fresh(
    folder: Folder, ratings: Mapping[str, Any], max_age_hours: float, rows: int | None = None
) -> None:
    """Ratings are as old as their first run: neither copying the same bytes again renews them,
    nor do new parts that leave the number of `rows` as it was."""
    if ratings["files"][0]["url"].startswith(TABLE) and "snapshot" not in ratings:
        raise InputError(
            f"{ratings['path']} has no files to tell its age by. Set nightly.max_input_age_hours=0."
        )
    times = [max(file["modified"] for file in ratings["files"])]
    contents = _contents(ratings)
    for run in store.all_runs(folder):
        if "ratings" not in run.manifest["inputs"]:  # saved from Python
            continue
        earlier = _contents(run.manifest["inputs"]["ratings"])
        as_many = run.manifest["rows"]["read"] == rows
        if earlier == contents or (
            as_many and set(map(tuple, earlier)) <= set(map(tuple, contents))
        ):
            times.append(run.manifest["started"])
    age = (datetime.now(UTC) - datetime.fromisoformat(min(times))) / timedelta(hours=1)
    if age > max_age_hours:
        raise InputError(
            f"{ratings['path']} has not changed for {age:,.1f} hours, since {min(times)}, and "
            f"nightly.max_input_age_hours is {max_age_hours:g}. Has its feed stopped?"
        )


def _describe(engine: Engine, source: Any) -> dict[str, Any]:
    source = locate(engine, source)
    if not isinstance(source, Located):
        return _without_files(f"{TABLE}(a frame)")
    path, found = str(source), source.found
    if isinstance(found, Snapshot):
        snapshot = {"format": found.format, "table": found.table, "id": found.id}
        # Iceberg renames a column without a new snapshot.
        checksum = hashlib.sha256(json.dumps([snapshot, found.columns]).encode()).hexdigest()
        whole = {"url": path, "size": 0, "modified": _iso(found.committed), "checksum": checksum}
        return {"path": path, "snapshot": snapshot, "files": [whole]}
    listings = [found] if isinstance(found, Files) else named_files(engine, found.files)
    pairs = [(listing, file) for listing in listings for file in listing.files]
    if not pairs:
        return _without_files(path)
    view = {"view": True} if not isinstance(found, Files) and found.is_view else {}
    return {"path": path, "files": in_parallel(lambda pair: _describe_file(*pair), pairs), **view}


def _without_files(path: str) -> dict[str, Any]:
    """There is no telling whether such a table changed, so it counts as new."""
    unknown = {"url": path, "size": 0, "modified": _iso(time.time()), "checksum": None}
    return {"path": path, "files": [unknown]}


def _describe_file(found: Files, file: InputFile) -> dict[str, Any]:
    with file_errors(file.url):
        checksum = file.etag or found.top.checksum(found.path_of(file))
    return {
        "url": without_passwords(file.url),
        "size": file.size,
        "modified": _iso(file.modified),
        "checksum": checksum,
    }


def _iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def _contents(entry: Mapping[str, Any]) -> list[list[str]]:
    """Names do not count, except those of folders such as day=2026-01-31, which are data."""
    return sorted(
        [
            file["checksum"] or f"{file['url']} {file['size']} {file['modified']}",
            *(folder for folder in file["url"].split("/")[:-1] if "=" in folder),
        ]
        for file in entry["files"]
    )
