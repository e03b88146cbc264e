"""Which split an evaluation makes, and where it cuts the log in time."""

from __future__ import annotations

import math
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from corate.core.packing import Array
from corate.core.timeline import DAY, HOUR, Timeline
from corate.data.interactions import Interactions, Sources
from corate.engine import Blocks
from corate.errors import InputError
from corate.evaluation.splits import positive_rows
from corate.settings.evaluation import EvaluateSettings

_CUTS = 3
_SHARE_FOR_A_CUT = 1 / 15  # so that three cuts hold out about a fifth of a small log
_WEEK = 7
_ROWS_FOR_A_WEEK = 1000  # with fewer, a week's figures would be mostly noise


@dataclass(frozen=True)
class Split:
    """`folds` say in full what each fold holds out. Only a split in time has several."""

    folds: list[EvaluateSettings]
    newest: float | None  # the log's end, if it has times
    credible_until: float = math.inf

    @property
    def first(self) -> EvaluateSettings:
        return self.folds[0]


def choose_split(sources: Sources, chosen: EvaluateSettings, one_cut: bool = False) -> Split:
    log = sources.interactions
    timeline = timeline_of(log)
    hours, kind = _without_strays(timeline), chosen.split
    if kind is None:
        asked = chosen.cut or chosen.cuts or chosen.horizon_days
        kind = "time" if asked or _has_a_past(log, hours, chosen.held_share) else "random"
    chosen, dated = chosen.model_copy(update={"split": kind}), bool(len(hours.counts))
    _check(sources, chosen, dated)
    folds = [chosen]
    if kind == "time":
        starts, horizon = _periods(log, hours, chosen, one_cut)
        folds = _cut_at(starts, chosen.model_copy(update={"horizon_days": horizon}))
    return Split(folds, timeline.now + 1 if dated else None, timeline.credible_until)


def validation_split(train: Sources, test: Split) -> Split:
    """In time, the periods just before the test's, if the log is long enough for them."""
    first = test.first
    if first.cut and first.horizon_days:
        starts = _ending_at(first.cut.timestamp(), first.horizon_days, len(test.folds))
        if starts := _leaving_half(starts, timeline_of(train.interactions)):
            return Split(_cut_at(starts, first), first.cut.timestamp())
    changes = {"seed": first.seed + 1, "share": first.held_share}
    unset = dict.fromkeys(["cut", "cuts", "horizon_days"])
    return choose_split(train, first.model_copy(update=changes | unset))


def timeline_of(log: Interactions) -> Timeline:
    if not log.has_time:
        return Timeline.of(np.empty(0))
    return _times(log).map(Timeline.of).reduce(Timeline.__add__)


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
    log: Interactions, hours: Timeline, chosen: EvaluateSettings, one_cut: bool
) -> tuple[list[float], float | None]:
    """The cuts, and the days asked for after each; None asks for everything."""
    # Cuts fall at midnight, as a nightly run's do: one in mid-visit would make it too easy.
    midnight, horizon = (hours.latest[-1] // DAY + 1) * DAY, chosen.horizon_days
    if not (chosen.cut or chosen.share):
        length = horizon or _default_horizon(hours, midnight)
        end = (hours.latest[-1] // HOUR + 1) * HOUR if length % 1 else midnight
        starts = _ending_at(end, length, chosen.cuts or (1 if one_cut else _CUTS))
        if not chosen.cuts:
            starts = _leaving_half(starts, hours) or (starts[-1:] if horizon else [])
        if starts:
            return starts, length
    first = chosen.cut.timestamp() if chosen.cut else _cut_for(log, hours, chosen.held_share)
    count = chosen.cuts or 1
    if count > 1 and not horizon:
        horizon = float(max(midnight - first, 1) / DAY / count)
    return [first + at * (horizon or 0) * DAY for at in range(count)], horizon


def _default_horizon(hours: Timeline, midnight: float) -> float:
    start, _ = _counting_back(hours.latest, hours.counts, _SHARE_FOR_A_CUT * hours.counts.sum())
    days = math.ceil((midnight - start) / DAY)
    busy = hours.counts[hours.latest >= midnight - _WEEK * DAY].sum() >= _ROWS_FOR_A_WEEK
    return float(min(days, _WEEK) if busy else days)


def _cut_at(starts: list[float], chosen: EvaluateSettings) -> list[EvaluateSettings]:
    return [chosen.model_copy(update={"cut": datetime.fromtimestamp(at, UTC)}) for at in starts]


def _ending_at(end: float, horizon_days: float, count: int) -> list[float]:
    return [end - back * horizon_days * DAY for back in range(count, 0, -1)]


def _leaving_half(starts: list[float], hours: Timeline) -> list[float]:
    return [at for at in starts if 2 * hours.counts[hours.latest < at].sum() >= hours.counts.sum()]


def _without_strays(timeline: Timeline) -> Timeline:
    kept = timeline.latest <= timeline.now
    return Timeline(timeline.latest[kept], timeline.counts[kept])


def _has_a_past(log: Interactions, hours: Timeline, share: float) -> bool:
    """Not so where most rows have no time, or nearly all have that of their export."""
    if not len(hours.counts):
        return False
    cut = _cut_for(log, hours, share)
    tallies = _times(log).map(lambda times: np.array([len(times), (times < cut).sum()]))
    rows, earlier = tallies.reduce(np.add)
    return bool(earlier and 2 * hours.counts.sum() > rows)


def _cut_for(log: Interactions, hours: Timeline, share: float) -> float:
    """The latest second that holds out `share` of the rows: its hour first, then within it."""
    latest, short = _counting_back(hours.latest, hours.counts, share * hours.counts.sum())
    start = latest // HOUR * HOUR

    def by_second(times: Array) -> Array:
        within = times[(times >= start) & (times < start + HOUR)]
        return np.bincount((within - start).astype(int), minlength=int(HOUR))

    counts = _times(log).map(by_second).reduce(np.add)
    return _counting_back(start + np.arange(HOUR), counts, short)[0]


def _counting_back(periods: Array, counts: Array, wanted: float) -> tuple[float, float]:
    """The period in which `wanted` rows are reached, and how many it has to give."""
    running = np.cumsum(counts[::-1])
    back = min(int(np.searchsorted(running, wanted)), len(counts) - 1)
    return float(periods[-1 - back]), wanted - (running[back] - counts[-1 - back])


def _times(log: Interactions) -> Blocks[Array]:
    feedback = log.feedback
    return log.chunks.map(lambda rows: rows["time"].to_numpy()[positive_rows(rows, feedback)])
