"""How the last attempt ended: for schedulers that lose exit statuses, and for Prometheus."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from corate.errors import InputError
from corate.runs import store
from corate.storage.folder import Folder

OUTCOME = "outcome.json"
METRICS = "metrics.prom"

# A gauge's name, its help text, and its value or its label and the values by label.
_Gauge = tuple[str, str, float | tuple[str, Mapping[str, float]]]


def last_outcome(folder: Folder) -> dict[str, Any]:
    with suppress(ValueError):
        return dict(json.loads(folder.read(OUTCOME) or "{}"))
    return {}


def record(folder: Folder, outcome: dict[str, Any]) -> None:
    with folder.lock(store.LOCK):
        before, failed = last_outcome(folder), outcome["exit_status"]
        lasting = {
            "last_success": before.get("last_success") if failed else outcome["finished"],
            "export_options": outcome["export_options"] or before.get("export_options"),
        }
        folder.replace(OUTCOME, json.dumps(outcome | lasting, indent=2) + "\n")
        write_metrics(folder)


def write_metrics(folder: Folder) -> None:
    gauges = list(_attempt_gauges(last_outcome(folder)))
    with suppress(InputError):  # the attempt's exit status reports a damaged folder
        if run := store.published(folder):
            gauges += _run_gauges(run.manifest)
    folder.replace(METRICS, "".join(_format(gauge, str(folder)) for gauge in gauges))


def _attempt_gauges(outcome: dict[str, Any]) -> Iterator[_Gauge]:
    if not outcome:
        return
    yield "exit_status", "Exit status of the last attempt.", outcome["exit_status"]
    yield "duration_seconds", "Length of the last attempt.", outcome["seconds"]
    yield "last_attempt_timestamp_seconds", "When it ended.", _epoch(outcome["finished"])
    succeeded = _epoch(outcome["last_success"]) if outcome["last_success"] else 0
    yield "last_success_timestamp_seconds", "When an attempt last ended with status 0.", succeeded


def _run_gauges(manifest: dict[str, Any]) -> Iterator[_Gauge]:
    rows, lists = manifest["rows"], manifest["lists"]
    yield "published_timestamp_seconds", "End of the published run.", _epoch(manifest["finished"])
    yield "rows_read", "Input rows read.", rows["read"]
    yield "rows_used", "Input rows learned from.", rows["used"]
    yield "rows_dropped", "Input rows not learned from.", ("reason", rows["dropped"])
    yield "users_served", "Users with a list.", lists["users_served"]
    yield "users", "Users by the source of their first item.", ("source", lists["users_by_source"])
    yield "recommendations", "Rows in all lists.", ("source", lists["rows_by_source"])
    yield "items_listed", "Items in at least one list.", lists["items_listed"]
    yield "list_variety", "1 when all lists are alike; more as they differ.", lists["variety"]
    if live := manifest.get("live"):
        about = "of the lists published before, on what users did since."
        for metric in ("ndcg", "hit_rate"):
            values = {lists: live[lists][metric]["value"] for lists in ("model", "trending")}
            yield f"live_{metric}", f"The {metric} {about}", ("lists", values)
        yield "live_users", "Users on whom that was measured.", live["users"]
    yield "stage_seconds", "Wall time by stage.", ("stage", manifest["seconds"])


def _format(gauge: _Gauge, folder: str) -> str:
    name, description, value = gauge
    labels = f"out={_quoted(folder)}"
    if isinstance(value, tuple):
        samples = {f"{labels},{value[0]}={_quoted(key)}": each for key, each in value[1].items()}
    else:
        samples = {labels: value}
    lines = [f"# HELP corate_{name} {description}", f"# TYPE corate_{name} gauge"]
    lines += [f"corate_{name}{{{labels}}} {number}" for labels, number in samples.items()]
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n") + '"'


def _epoch(moment: str) -> int:
    return int(datetime.fromisoformat(moment).timestamp())
