"""Which split an evaluation makes, and where it cuts the log in time."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from corate.core.repeats import DAY
from corate.data.interactions import Interactions, Sources
from corate.errors import InputError
from corate.evaluation.splits import positive_rows
from corate.settings.evaluation import EvaluateSettings

_CUTS = 3
_SHARE_FOR_A_CUT = 1 / 15  # so that three cuts hold out about a fifth of a small log
_WEEK = 7
_ROWS_FOR_A_WEEK = 1000  # with fewer, a week's figures would be mostly noise
_STRAY_GAP_DAYS = 365


@dataclass(frozen=True)
class Split:
    """`folds` say in full what each fold holds out. Only a split in time has several."""

    folds: list[EvaluateSettings]
    newest: float | None  # the log's end, if it has times

    @property
    def first(self) -> EvaluateSettings:
        return self.folds[0]


def choose_split(sources: Sources, chosen: EvaluateSettings, one_cut: bool = False) -> Split:
    log = sources.interactions
    days, undated = _rows_by_time(log, DAY) if log.has_time else (Counter[float](), 0)
    days = _without_strays(days)
    newest = max(days) + DAY if days else None
    kind = chosen.split
    if kind is None:
        timed = days.total() > undated and (len(days) > 1 or _has_a_past(log, chosen))
        kind = "time" if timed or chosen.cut or chosen.cuts or chosen.horizon_days else "random"
    chosen = chosen.model_copy(update={"split": kind})
    _check(sources, chosen, bool(days))
    if kind != "time":
        return Split([chosen], newest)
    starts, horizon = _periods(log, days, chosen, one_cut)
    changes = ({"cut": datetime.fromtimestamp(at, UTC), "horizon_days": horizon} for at in starts)
    return Split([chosen.model_copy(update=change) for change in changes], newest)


def validation_split(train: Sources, test: Split) -> Split:
    """In time, the periods just before the test's, if the log is long enough for them."""
    first = test.first
    if first.cut and first.horizon_days:
        days, _ = _rows_by_time(train.interactions, DAY)
        starts = _ending_at(first.cut.timestamp(), first.horizon_days, len(test.folds))
        if starts := _leaving_half(starts, days):
            cuts = ({"cut": datetime.fromtimestamp(start, UTC)} for start in starts)
            return Split([first.model_copy(update=cut) for cut in cuts], first.cut.timestamp())
    changes = {"seed": first.seed + 1, "share": first.held_share}
    unset = dict.fromkeys(["cut", "cuts", "horizon_days"])
    return choose_split(train, first.model_copy(update=changes | unset))


def last_moment(log: Interactions) -> float | None:
    """The start of the log's last second, strays aside."""
    days = _without_strays(_rows_by_time(log, DAY)[0])
    return max(_rows_by_time(log, 1, max(days), max(days) + DAY)[0]) if days else None


def _check(sources: Sources, chosen: EvaluateSettings, dated: bool) -> None:
    if chosen.split in ("last", "time") and not dated:
        lack = "times, but the time column is empty" if sources.interactions.has_time else None
        raise InputError(
            f"evaluate.split={chosen.split} needs {lack or 'a time column'}. "
            "Name it in input.time, or set evaluate.split=random."
        )
    if chosen.split == "items" and sources.items is None:
        raise InputError(
            "evaluate.split=items hides whole items, which only their attributes can bring "
            "into a list. Give --items."
        )
    for key, split in {
        "cut": "time",
        "cuts": "time",
        "horizon_days": "time",
        "last": "last",
    }.items():
        if key in chosen.model_fields_set and getattr(chosen, key) and chosen.split != split:
            raise InputError(f"evaluate.{key} is only used with evaluate.split={split}. Set that.")
    if chosen.relevant_from is not None and sources.interactions.feedback != "ratings":
        raise InputError(
            "evaluate.relevant_from needs ratings. Without them every held-out item is a hit."
        )


def _periods(
    log: Interactions, days: Counter[float], chosen: EvaluateSettings, one_cut: bool
) -> tuple[list[float], float | None]:
    """The cuts, and the days asked for after each; None asks for everything."""
    end, horizon = max(days) + DAY, chosen.horizon_days
    if not (chosen.cut or chosen.share):
        # Cuts at midnight, as a nightly run's are: one in mid-visit would make it too easy.
        length = horizon or _default_horizon(days, end)
        if length % 1:  # part of a day has no midnight to end at
            end = (last_moment(log) or 0) + 1
        starts = _ending_at(end, length, chosen.cuts or (1 if one_cut else _CUTS))
        if not chosen.cuts:
            starts = _leaving_half(starts, days) or (starts[-1:] if horizon else [])
        if starts:
            return starts, length
    first = chosen.cut.timestamp() if chosen.cut else _cut_for(log, chosen.held_share)
    count = chosen.cuts or 1
    if count > 1 and not horizon:
        horizon = max(end - first, 1) / DAY / count
    return [first + at * (horizon or 0) * DAY for at in range(count)], horizon


def _default_horizon(days: Counter[float], end: float) -> int:
    start, _ = _counting_back(days, _SHARE_FOR_A_CUT * days.total())
    last_week = sum(rows for day, rows in days.items() if day >= end - _WEEK * DAY)
    length = round((end - start) / DAY)
    return min(length, _WEEK) if last_week >= _ROWS_FOR_A_WEEK else length


def _ending_at(end: float, horizon_days: float, count: int) -> list[float]:
    return [end - back * horizon_days * DAY for back in range(count, 0, -1)]


def _leaving_half(starts: list[float], days: Counter[float]) -> list[float]:
    """Those with at least half of the rows on days that begin before them."""
    before = (sum(rows for day, rows in days.items() if day < start) for start in starts)
    return [start for start, rows in zip(starts, before, strict=True) if 2 * rows >= days.total()]


def _without_strays(days: Counter[float]) -> Counter[float]:
    """A few rows dated long after all others are mistakes, and not where the log ends."""
    kept, late = sorted(days), 0
    for at in range(len(kept) - 1, 0, -1):
        if (late := late + days[kept[at]]) > max(days.total() // 100, 1):
            break
        if kept[at] - kept[at - 1] > _STRAY_GAP_DAYS * DAY:
            del kept[at:]
    return Counter({day: days[day] for day in kept})


def _has_a_past(log: Interactions, chosen: EvaluateSettings) -> bool:
    """Not so where the time is that of the export."""
    return bool(_rows_by_time(log, DAY, end=_cut_for(log, chosen.held_share))[0])


def _cut_for(log: Interactions, share: float) -> float:
    """The latest second that holds out `share` of the rows: its day first, then within it."""
    days, _ = _rows_by_time(log, DAY)
    day, short = _counting_back(days, share * days.total())
    return _counting_back(_rows_by_time(log, 1, day, day + DAY)[0], short)[0]


def _rows_by_time(
    log: Interactions, unit: float, start: float = -math.inf, end: float = math.inf
) -> tuple[Counter[float], int]:
    """The rows in each period of `unit` seconds, and those without a time."""
    feedback = log.feedback

    def count(chunk: pa.Table) -> tuple[Counter[float], int]:
        times = chunk["time"].to_numpy()[positive_rows(chunk, feedback)]
        within = times[(times >= start) & (times < end)]
        starts, counts = np.unique(within // unit * unit, return_counts=True)
        periods = Counter(dict(zip(starts.tolist(), counts.tolist(), strict=True)))
        return periods, int(np.isnan(times).sum())

    return log.chunks.map(count).reduce(lambda a, b: (a[0] + b[0], a[1] + b[1]))


def _counting_back(counts: Counter[float], wanted: float) -> tuple[float, float]:
    """The start of the period in which `wanted` rows are reached, and how many it has to give."""
    for start in sorted(counts, reverse=True):
        if counts[start] >= wanted:
            break
        wanted -= counts[start]
    return start, wanted
