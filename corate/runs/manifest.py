"""What a run says about itself, in full for manifest.json and in short for the terminal."""

from __future__ import annotations

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib import metadata
from typing import TYPE_CHECKING, Any

from corate.runs.inputs import fingerprint
from corate.runs.run import FORMAT_VERSION, Manifest, Run
from corate.storage.passwords import without_passwords

if TYPE_CHECKING:
    from corate.data.interactions import Interactions
    from corate.settings import Settings

_STRAYS_SHOWN = 10


def describe_origin(inputs: Mapping[str, Any], settings: Settings) -> Manifest:
    version = _version()
    window = settings.input.window()
    return {
        "product": "corate",
        "format_version": FORMAT_VERSION,
        "version": version,
        "settings": json.loads(settings.model_dump_json(), object_hook=_hide_passwords),
        "inputs": inputs,
        "fingerprint": fingerprint(inputs, settings, version),
        # A window that ends today gives new results from the same files.
        "last_day": window and datetime.fromtimestamp(window[1] - 1, UTC).date().isoformat(),
    }


def count_rows(log: Interactions, facts: Mapping[str, Any]) -> dict[str, Any]:
    dropped = {**log.dropped, "repeats": facts["repeats"]}
    if facts["cancelled"]:
        dropped["cancelled"] = facts["cancelled"]
    return {"read": log.rows_read, "used": facts["ratings"], "dropped": dropped}


def summary(run: Run) -> str:
    rows, lists, facts = (run.manifest[key] for key in ("rows", "lists", "facts"))
    dropped = {reason: count for reason, count in rows["dropped"].items() if count}
    lines = [
        f"Published run {run.id} in {run.folder}",
        f"  Rows:  {rows['read']:,} read, {rows['used']:,} used"
        + (f"; dropped: {_listed(dropped)}" if dropped else ""),
        f"  Model: {facts['users']:,} users, {facts['items']:,} items",
        f"  Lists: {lists['users_served']:,} users served, {lists['items_listed']:,} items listed"
        + (f"; rows: {_listed(lists['rows_by_source'])}" if lists["users_served"] else ""),
    ]
    for rule, counts in (facts.get("rules") or {}).items():
        unit = "pairs" if rule == "blocked_pairs" else "ids"
        lines.append(f"  rules.{rule}: {counts['matched']:,} of {counts['ids']:,} {unit} matched")
    if strays := facts.get("strays"):
        named = [f"{value} ({count:,}×)" for value, count in strays.items()]
        shown = named[:_STRAYS_SHOWN] + ["…"] * (len(named) > _STRAYS_SHOWN)
        low, high = facts["scale"]
        lines.append(f"  Stray ratings, outside the scale {low:g} to {high:g}: {', '.join(shown)}")
    lines += [f"  Forced although {problem}" for problem in run.manifest["overridden_checks"]]
    return "\n".join(lines)


def _hide_passwords(table: dict[str, Any]) -> dict[str, Any]:
    return {
        key: without_passwords(value) if isinstance(value, str) else value
        for key, value in table.items()
    }


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items())


def _version() -> str:
    try:
        return metadata.version("corate")
    except metadata.PackageNotFoundError:  # shipped to a cluster's driver as plain files
        return "unknown"
