"""A run's items: their numbers, which may be offered, and their order of popularity."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.core.csr import Pattern
from corate.core.packing import INDEX, Array
from corate.core.popular import FIRST_CATEGORY, Popular
from corate.data.ids import encode_ids
from corate.runs import Run


@dataclass(frozen=True)
class RunItems:
    table: pa.Table  # with the ranker's columns too
    ids: pa.Array  # sorted
    offered: Array
    blocked: Array  # these are not named as reasons either
    raters: Array
    popularity: Array
    capped: Pattern  # each item's categories that the cap counts

    @staticmethod
    def of(table: pa.Table, withheld: frozenset[str]) -> RunItems:
        """From the columns of `model_items`, and the items that newer rules block."""
        ids, lists = table["item"].combine_chunks(), table["capped"].combine_chunks()
        newly = np.array(pc.is_in(ids, pa.array(withheld, pa.string())))
        offered, blocked, raters, popularity = (
            np.array(table[name]) for name in ("offered", "blocked", "raters", "popularity")
        )
        entries = (np.array(each, INDEX) for each in (lists.offsets, lists.values))
        capped = Pattern(np.arange(len(ids), dtype=INDEX), *entries)
        return RunItems(table, ids, offered & ~newly, blocked | newly, raters, popularity, capped)

    def __len__(self) -> int:
        return len(self.ids)

    def number(self, item: str) -> int | None:
        place = bisect_left(self.ids, item, key=pa.StringScalar.as_py)
        return place if place < len(self) and self.ids[place].as_py() == item else None

    @cached_property
    def popular(self) -> Popular:
        count = int(self.capped.indices.max(initial=FIRST_CATEGORY)) + 1
        counted = range(FIRST_CATEGORY, count)
        return Popular.of(self.popularity, self.offered, self.capped, count, counted)


def item_table(run: Run) -> pa.Table:
    """`model_items` or, for a run without it, as much of it as its other tables tell."""
    run = run.as_written()
    if run.has("model_items"):
        return run.read("model_items")
    items, popular = run.read("items", ["item", "ratings"]).sort_by("item"), run.read("popular")
    ids, raters = items["item"].combine_chunks(), items["ratings"].to_numpy()
    # Beyond the published popular items, those with more raters come first.
    popularity = raters / (raters.max() + 1) * min(popular["score"].to_pylist(), default=1.0)
    popularity[encode_ids(popular["item"], ids)] = popular["score"].to_numpy()
    offered, rules = raters > 0, run.manifest["settings"]["rules"]
    if rules["allowed_items"] or rules["blocked_items"] or rules["condition"]:
        offered = np.array(pc.is_in(ids, popular["item"]))  # only a listed item is surely allowed
        for batch in run.batches("recommendations", ["item"]):
            offered[encode_ids(batch["item"], ids)] = True
    none = pa.ListArray.from_arrays(np.zeros(len(ids) + 1, np.int32), np.empty(0, np.int32))
    columns = {"popularity": popularity, "offered": offered, "capped": none, "raters": raters}
    return pa.table({"item": ids, "blocked": ~offered & bool(rules["blocked_items"]), **columns})
