"""Did it go well? The manifest's figures, beside those of the run before."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pyarrow.compute as pc

from corate.errors import CorateError
from corate.report import settings
from corate.runs import Run, store
from corate.runs.outcome import last_outcome
from corate.runs.sample import Sample, distinct_ids

_USERS_COMPARED = 2_000


def describe_run(run: Run, include_users: bool) -> dict[str, Any]:
    """Paths and messages can quote a user's id, so only figures pass without `include_users`."""
    manifest, outcome = run.manifest, last_outcome(run.folder)
    failure = None
    if outcome.get("exit_status"):
        failure = {key: outcome[key] for key in ("exit_status", "finished")}
        failure["error"] = outcome["error"] if include_users else None
    return {
        "id": run.id,
        **{key: manifest[key] for key in ("version", "finished", "rows", "lists", "seconds")},
        **{key: manifest["facts"][key] for key in ("feedback", "scale", "cap")},
        "figures": _figures(manifest),
        "has_history": run.has("history"),
        "withheld": {
            name: len(getattr(run.withheld, name)) for name in ("users", "items", "pairs")
        },
        "failure": failure,
        "forced": bool(manifest["overridden_checks"]),
        "objections": manifest["overridden_checks"] if include_users else [],
        "restored": any(other > run.id for other in store.rolled_back(run.folder)),
        "settings": settings.listed(manifest["settings"], include_users),
        "inputs": {
            role: {
                "path": entry["path"] if include_users else None,
                "files": len(entry["files"]),
                "bytes": sum(file["size"] for file in entry["files"]),
            }
            for role, entry in manifest["inputs"].items()
        },
    }


def describe_previous(run: Run, lists: Sample, include_users: bool) -> dict[str, Any] | None:
    previous = run.previous()
    if previous is None:
        return None
    old, new = previous.manifest, run.manifest
    kept = None
    with suppress(CorateError):  # damage to an older run is no reason to withhold this one's page
        kept = _kept(previous, lists)
    return {
        "finished": old["finished"],
        "figures": _figures(old),
        "seconds": old["seconds"],
        "settings": settings.changes(old["settings"], new["settings"], include_users),
        "inputs": [
            role for role in old["inputs"] | new["inputs"] if _files(old, role) != _files(new, role)
        ],
        "kept": kept,
    }


def _figures(manifest: Mapping[str, Any]) -> dict[str, float]:
    rows, lists, facts = (manifest[key] for key in ("rows", "lists", "facts"))
    return {
        "read": rows["read"],
        "used": rows["used"],
        "users": facts["users"],
        "items": facts["items"],
        "served": lists["users_served"],
        "personal": lists["users_with_personal_list"],
        "listed": lists["items_listed"],
        "seconds": sum(manifest["seconds"].values()),
    }


def _files(manifest: Mapping[str, Any], role: str) -> list[str]:
    files = manifest["inputs"].get(role, {"files": []})["files"]
    return sorted(file["checksum"] or f"{file['size']} {file['modified']}" for file in files)


def _kept(previous: Run, lists: Sample) -> dict[str, Any] | None:
    """For users with a list in both runs, the share of today's items that were there before."""
    users = distinct_ids(lists.rows["user"], _USERS_COMPARED)
    before = previous.read("recommendations", ["user", "item"], ("user", users))
    if not len(before):
        return None
    both = before["user"].unique()
    now = lists.rows.filter(pc.is_in(lists.rows["user"], both))
    same = now.join(before, ["user", "item"], join_type="left semi")
    return {"share": len(same) / len(now), "users": len(both)}
