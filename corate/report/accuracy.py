"""The folder's evaluation, and how far it speaks for the published run."""

import json
from datetime import datetime
from typing import Any

from corate.evaluation.display import held_out_text
from corate.report import settings
from corate.runs.run import Run, rows_learned

_FORMAT_VERSION = 1
_NO_EFFECT_ON_ACCURACY = (
    "input.title",
    "input.items_title",
    "checks",
    "nightly",
    "engine",
    "evaluate",
    "tune",
    "output",
)


def describe_accuracy(run: Run, include_users: bool) -> dict[str, Any] | None:
    text = run.folder.read("evaluation.json")
    if text is None:
        return None
    try:
        evaluation = json.loads(text)
        if evaluation["format_version"] <= _FORMAT_VERSION:
            return _describe(evaluation, run.manifest, include_users)
    except (ValueError, KeyError, TypeError):
        pass
    return {"readable": False}


def _describe(
    evaluation: dict[str, Any], manifest: dict[str, Any], include_users: bool
) -> dict[str, Any]:
    split, finished = evaluation["split"], datetime.fromisoformat(evaluation["finished"])
    ratings = manifest["inputs"].get("ratings", {"files": []})["files"]
    tuning = evaluation.get("tuning")
    return {
        "readable": True,
        **{key: evaluation[key] for key in ("finished", "n", "split", "relevant_from", "groups")},
        "held_out": held_out_text(split),
        "sides": _sides(evaluation),
        "trending": evaluation.get("trending"),
        "other_settings": settings.changes(
            evaluation["settings"], manifest["settings"], include_users, _NO_EFFECT_ON_ACCURACY
        ),
        "rows": split.get("rows", split["train_rows"] + split["test_rows"]),
        "rows_of_run": rows_learned(manifest),
        "older_than_input": any(
            datetime.fromisoformat(file["modified"]).replace(microsecond=0) > finished
            for file in ratings
        ),
        "tuning": tuning
        and {
            "metric": tuning["metric"],
            "trials": len(tuning["trials"]),
            "before": tuning["untuned"][tuning["metric"]]["value"],
        },
    }


def _sides(evaluation: dict[str, Any]) -> list[dict[str, Any]]:
    """corate, and each list that it was compared with."""
    group = evaluation["groups"]["all"]
    labels = {"model": "corate", "popular": "Most popular", "trending": "Trending"}
    labels |= {name: name for name in evaluation.get("against") or ()}
    return [
        {
            "key": key,
            "label": label,
            "metrics": group[key],
            "difference": group.get("differences", {}).get(key, {}).get("ndcg"),
        }
        for key, label in labels.items()
        if key in group
    ]
