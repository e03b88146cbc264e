"""How a new run's input continues the published run's: the same ids, and the days in its window."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from operator import add
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.data.interactions import Interactions
from corate.errors import CorateError
from corate.runs.run import Run
from corate.runs.sample import distinct_ids, sample
from corate.settings.input import DAY, InputSettings

_ROWS_SAMPLED, _IDS_SOUGHT = 200_000, 1_000


@dataclass(frozen=True)
class IdSearch:
    """Looks for some of the published run's users or items in the new run's table of them."""

    role: str
    sought: pa.Array
    count: int

    @staticmethod
    def of(published: Run | None, role: str) -> IdSearch:
        ids: list[str] = []
        if published and published.has(f"{role}s"):
            with suppress(CorateError):  # a damaged run is best replaced
                rows = sample(published, f"{role}s", [role, "ratings"], _ROWS_SAMPLED).rows
                ids = distinct_ids(rows[role].filter(pc.greater(rows["ratings"], 0)), _IDS_SOUGHT)
        # Version 0.1 kept 17850.0 as it was typed.
        upgraded = published and "ids" not in published.manifest
        respelled = [re.sub(r"\.0+$", "", each) for each in ids] if upgraded else []
        return IdSearch(role, pa.array([*ids, *respelled], pa.string()), len(ids))

    def count_in(self, part: pa.Table) -> Counter[str]:
        rated = part[self.role].filter(pc.greater(part["ratings"], 0))
        found = pc.is_in(rated.cast(pa.string()), self.sought)
        return Counter(rated=len(rated), found=pc.sum(found).as_py() or 0)

    def figures(self, counts: Counter[str] | None) -> dict[str, Any]:
        counts = counts or Counter()
        kept = round(min(1.0, counts["found"] / self.count), 3) if self.count else None
        return {"rated": counts["rated"], "kept": kept}


def describe_window(log: Interactions, settings: InputSettings) -> dict[str, Any] | None:
    if not settings.window_days or not (window := settings.window()):
        return None

    def by_day(chunk: pa.Table) -> Counter[int]:
        days, rows = np.unique(_times_learned(chunk) // DAY, return_counts=True)
        return Counter(dict(zip(days.astype(int).tolist(), rows.tolist(), strict=True)))

    rows = log.chunks.map(by_day).reduce(add)
    return {
        "first_day": _day(window[0]),
        "rows_by_day": {_day(day * DAY): rows[day] for day in sorted(rows)},
    }


def rows_of_period(log: Interactions, published: Run) -> int | None:
    """How many rows are known to be no newer than the published run's newest."""
    if not log.has_time:
        return None
    if (newest := published.manifest["facts"].get("newest")) is None:
        return 0
    return log.chunks.map(lambda chunk: int((~(_times_learned(chunk) > newest)).sum())).reduce(add)


def _times_learned(chunk: pa.Table) -> np.ndarray:
    times = chunk["time"].filter(chunk["learn"]) if "learn" in chunk.column_names else chunk["time"]
    return times.to_numpy()


def _day(seconds: float) -> str:
    return datetime.fromtimestamp(max(seconds, -6e10), UTC).date().isoformat()
