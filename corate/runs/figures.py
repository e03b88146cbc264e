"""Who is served by a run's lists, from which source, and how much the lists differ."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_MOST_PARTS = 16


@dataclass(frozen=True)
class Tally:
    """Grows with the catalogue, not with users or ratings."""

    rows_by_item: tuple[pa.StructArray, ...] = ()  # of values and counts, still to be added up
    rows_by_source: Counter[str] = field(default_factory=Counter)
    users_by_source: Counter[str] = field(default_factory=Counter)

    @staticmethod
    def of(lists: pa.Table) -> Tally:
        first = pc.equal(lists["rank"], 1)
        by_item = (pc.value_counts(lists["item"]),) if len(lists) else ()
        return Tally(by_item, _counts(lists["source"]), _counts(lists["source"].filter(first)))

    def merge(self, other: Tally) -> Tally:
        by_item = self.rows_by_item + other.rows_by_item
        return Tally(
            by_item if len(by_item) <= _MOST_PARTS else (_added(by_item),),
            self.rows_by_source + other.rows_by_source,
            self.users_by_source + other.users_by_source,
        )

    def figures(self) -> dict[str, Any]:
        users, rows = self.users_by_source.total(), self.rows_by_source.total()
        counts = np.sort(_added(self.rows_by_item).field("counts") if rows else []).astype(float)
        return {
            "users_served": users,
            "users_with_personal_list": users - self.users_by_source["popular"],
            "users_by_source": dict(sorted(self.users_by_source.items())),
            "rows_by_source": dict(sorted(self.rows_by_source.items())),
            "items_listed": len(counts),
            "top_10_share": round(float(counts[-10:].sum()) / rows, 6) if rows else 0.0,
            # One over the share of its items that a list has in common with a random list.
            "variety": round(rows * users / float(np.square(counts).sum()), 6) if rows else 0.0,
        }


def _added(parts: tuple[pa.StructArray, ...]) -> pa.StructArray:
    items = pa.concat_arrays([part.field("values").cast(pa.string()) for part in parts])
    coded = items.dictionary_encode()
    counts = np.bincount(coded.indices, np.concatenate([part.field("counts") for part in parts]))
    return pa.StructArray.from_arrays([coded.dictionary, counts], ["values", "counts"])


def _counts(column: pa.ChunkedArray) -> Counter[str]:
    values, counts = pc.value_counts(column).flatten()
    return Counter(dict(zip(values.to_pylist(), counts.to_pylist(), strict=True)))
