"""What the ranker learned, and how the kept runs' lists did once they were served."""

from typing import Any

from corate.runs import Run, store

_RUNS = 365


def describe_ranker(run: Run) -> dict[str, Any] | None:
    if not (ranker := run.manifest["facts"].get("ranker")):
        return None
    return {
        **{key: ranker[key] for key in ("backtest", "users", "cut", "days")},
        "importance": sorted(ranker["importance"].items(), key=lambda each: -each[1]),
        "weights": sorted(ranker["weights"].items(), key=lambda each: -abs(each[1])),
    }


def describe_live(run: Run) -> list[dict[str, Any]]:
    """Oldest first. A run that was rolled back may have measured on bad input."""
    withdrawn = store.rolled_back(run.folder)
    kept = [each for each in store.all_runs(run.folder)[:_RUNS] if each.id not in withdrawn]
    return [
        {
            **{key: live[key] for key in ("since", "until", "n", "users")},
            **{name: live[name]["ndcg"] for name in ("model", "trending")},
            "difference": live["differences"]["trending"]["ndcg"],
        }
        for each in reversed(kept)
        if (live := each.manifest.get("live"))
    ]
