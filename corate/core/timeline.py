"""When a log's rows happened, and where it ends. The wall clock plays no part."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from corate.core.packing import Array

HOUR, DAY = 3600.0, 86_400.0
_YEAR = 365.25 * DAY
_HOURS = -600_000, 3_000_000  # the years 1901 to 2312; times beyond them count as these
_BEFORE_ANY_LOG = 20 * _YEAR  # 1990: a gap from before then follows a placeholder such as 0
_ROWS_TO_KNOW_A_PACE, _OUTPACED = 1000, 200


@dataclass(frozen=True)
class Timeline:
    """For each hour that has rows: their number, and the latest time. It adds up across tasks."""

    latest: Array
    counts: Array

    @staticmethod
    def of(times: Array, counts: Array | None = None) -> Timeline:
        """Times that are not finite are unknown, and left out."""
        if not (known := np.isfinite(times)).all():
            times, counts = times[known], None if counts is None else counts[known]
        if not len(times):
            return Timeline(np.empty(0), np.empty(0, np.int64))
        hours = np.floor(times / HOUR).clip(*_HOURS).astype(np.int64)
        hours -= hours.min()
        totals = np.bincount(hours, counts).astype(np.int64)
        latest = np.full(len(totals), -np.inf)
        np.maximum.at(latest, hours, times)
        return Timeline(latest[totals > 0], totals[totals > 0])

    def __add__(self, other: Timeline) -> Timeline:
        return Timeline.of(np.r_[self.latest, other.latest], np.r_[self.counts, other.counts])

    @property
    def credible_until(self) -> float:
        """Later times, such as 2099 or 9999, are a few rows after a gap of over twenty years."""
        total = self.counts.sum()
        later = total - np.cumsum(self.counts)[:-1]
        gaps = (np.diff(self.latest) > 20 * _YEAR) & (self.latest[:-1] > _BEFORE_ANY_LOG)
        found = self.latest[:-1][gaps & (later <= max(1, total // 4))]
        return float(found[0]) if len(found) else np.inf

    @property
    def now(self) -> float:
        """The time that ages count back from; -inf without times.

        It is the latest, but for a few rows after a week or more of silence in which the log, at
        the pace of its later half, would have had hundreds of times as many.
        """
        credible = self.latest <= self.credible_until
        latest, running = self.latest[credible], np.cumsum(self.counts[credible])
        if not len(latest) or running[-1] < _ROWS_TO_KNOW_A_PACE:
            return float(latest.max(initial=-np.inf))
        total, gaps = running[-1], np.diff(latest)
        later, middle = total - running[:-1], latest[np.searchsorted(running, total / 2)]
        pace = total / 2 / np.maximum(latest[:-1] - middle, DAY)
        stray = (gaps > 7 * DAY) & (100 * later <= total) & (_OUTPACED * later < pace * gaps)
        return float(latest[:-1][stray][0] if stray.any() else latest[-1])

    def cut(self, share: float, days: float | None = None) -> tuple[float, float]:
        """The start and the length of the last `days`: by default, of as many whole days as hold
        `share` of the rows. Days end with the hour of `now`."""
        end = (np.floor(self.now / HOUR) + 1) * HOUR
        if days is None:
            running = np.cumsum(self.counts)
            first = self.latest[np.searchsorted(running, (1 - share) * running[-1], "right")]
            days = max(float(np.ceil((end - first) / DAY)), 1.0)
        return float(end - days * DAY), days


def credible(times: Array, until: float) -> Array:
    """The times, with -inf for one that is unknown or beyond `Timeline.credible_until`."""
    return np.where(times <= until, times, -np.inf)
