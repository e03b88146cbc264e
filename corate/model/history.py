"""What is known of the one user who asks, and a new visit's place in it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from corate.core.csr import CSR, Pattern
from corate.core.packing import INDEX, Array
from corate.core.scale import RatingScale, Scale
from corate.core.visits import Visits

_ONE_USER = np.zeros(1, INDEX)
# The types in which kernels get the arrays of `Visits`.
_VISIT_TYPES: tuple[Any, ...] = INDEX, np.int64, np.float64, np.float32, np.bool_


@dataclass(frozen=True)
class History:
    """Items are numbers."""

    totals: dict[int, float] = field(default_factory=dict)  # ratings, or sums of events
    barred: frozenset[int] = frozenset()
    visits: Visits = field(default_factory=lambda: _visits([()] * len(_VISIT_TYPES)))

    @staticmethod
    def of(row: Mapping[str, Any]) -> History:
        """From a row of `model_users`."""
        barred = row["items"] if row["barred"] is None else row["barred"]
        visits = _visits(row.get(f"visit_{each.name}", ()) for each in fields(Visits)[2:])
        return History(
            dict(zip(row["items"], row["values"], strict=True)), frozenset(barred), visits
        )

    def barring(self, items: Iterable[int]) -> History:
        return replace(self, barred=self.barred.union(items))

    def after(self, visit: Mapping[int, float], time: float, scale: Scale) -> History:
        """As in a log, a rating replaces an earlier one of that item, and events add up."""
        if not visit:
            return self
        items, earlier = sorted(visit), self.visits
        if isinstance(scale, RatingScale):
            totals = {**self.totals, **visit}
            earlier = earlier.where(~np.isin(earlier.indices, items))
        else:
            totals = self.totals | {item: self.totals.get(item, 0) + visit[item] for item in items}
        size, preferences = len(items), scale.preference(np.array([visit[i] for i in items], float))
        back = np.unique(earlier.back, return_inverse=True)[1] + 1
        before = earlier.indices, back, earlier.times, earlier.preferences, earlier.sales
        added: tuple[Any, ...] = items, [0] * size, [time] * size, preferences, [True] * size
        visits = _visits(np.append(*pair) for pair in zip(before, added, strict=True))
        return History(totals, self.barred, visits)

    @property
    def ratings(self) -> CSR:
        items = sorted(self.totals)
        values = np.array([self.totals[item] for item in items], float)
        return CSR(*_row(items), np.arange(len(items), dtype=INDEX), values)

    @property
    def seen(self) -> Pattern:
        return Pattern(*_row(sorted(self.barred)))


def _row(items: Any) -> tuple[Array, Array, Array]:
    return _ONE_USER, np.array([0, len(items)], INDEX), np.array(items, INDEX)


def _visits(columns: Iterable[Any]) -> Visits:
    items, *rest = (np.array(each, kind) for each, kind in zip(columns, _VISIT_TYPES, strict=True))
    return Visits(*_row(items), *rest)
