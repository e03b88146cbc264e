"""What some users did on the held-out side, and what their past keeps out of their lists."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np
import pyarrow as pa

from corate.core.csr import split_keys
from corate.core.packing import Array
from corate.core.repeats import merge_repeats
from corate.data.interactions import Feedback
from corate.evaluation.partitions import UserRows, keys_of
from corate.evaluation.splits import flags_of, values_of


@dataclass(frozen=True)
class Truth:
    """Users and items are numbered as in their `PartitionedLog`. Keys are sorted."""

    ids: pa.Array  # of the users
    has_history: Array
    due: Array  # whether the user should have a list
    barred: Array  # keys
    keys: Array  # of the held-out pairs
    ratings: Array

    @property
    def users(self) -> Array:
        return split_keys(self.keys)[0].astype(np.int64)

    @property
    def items(self) -> Array:
        return split_keys(self.keys)[1]

    def table(self, item_ids: pa.Array) -> pa.Table:
        users, items = self.ids.take(self.users), item_ids.take(self.items)
        return pa.table({"user": users, "item": items, "rating": self.ratings})


@dataclass(frozen=True)
class Counts:
    """Of the two sides of a fold. The arrays are by item, and of the training side."""

    train_rows: int
    test_rows: int
    all_rows: int  # with those beyond the horizon
    users: int
    rows: Array  # of any kind
    raters: Array
    rating_sums: Array

    def __add__(self, other: Counts) -> Counts:
        return Counts(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


def truth_of(
    block: UserRows,
    train: pa.Table,
    test: pa.Table,
    items: pa.Array,
    feedback: Feedback,
    offer_seen: bool,
) -> tuple[Truth, Counts]:
    past = keys_of(train, block.users, items)
    barred = (
        block.blocked if offer_seen else np.union1d(block.blocked, past[flags_of(train, "seen")])
    )
    learned, values = _pairs(train, past, feedback)
    keys, ratings = _pairs(test, keys_of(test, block.users, items), feedback)
    raters, rated = split_keys(learned)

    has_history, due = np.zeros(len(block.users), bool), block.listed.copy()
    has_history[raters] = due[split_keys(np.r_[past, keys])[0]] = True
    counts = Counts(
        *(int(flags_of(side, "learn").sum()) for side in (train, test, block.rows)),
        users=int(has_history.sum()),
        rows=np.bincount(split_keys(past)[1], minlength=len(items)),
        raters=np.bincount(rated, minlength=len(items)),
        rating_sums=np.bincount(rated, values, len(items)).astype(float),
    )
    return Truth(block.users, has_history, due, barred, keys, ratings), counts


def _pairs(rows: pa.Table, keys: Array, feedback: Feedback) -> tuple[Array, Array]:
    """Each pair's latest rating, or its total. What was sent back is no pair."""
    learned = flags_of(rows, "learn")
    times = rows["time"].to_numpy() if "time" in rows.column_names else np.zeros(len(rows))
    keys, values = keys[learned], values_of(rows)[learned]
    times = np.nan_to_num(times[learned], nan=-np.inf)
    pairs, totals, _ = merge_repeats(keys, values, times, add_up=feedback != "ratings")
    if feedback == "ratings" or (values > 0).all():
        return pairs, totals
    sale, places = flags_of(rows, "sale")[learned], np.searchsorted(pairs, keys)
    sales, net = (np.bincount(places, each, len(pairs)) for each in (sale, sale * values))
    kept = (totals > 0) & ((net > 0) | (sales == 0))
    return pairs[kept], totals[kept]
