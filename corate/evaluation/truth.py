"""What some users did on the held-out side, and what their past keeps out of their lists."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np
import pyarrow as pa

from corate.core.csr import encode
from corate.core.entries import split_keys
from corate.core.events import BARRED, FLAG_COLUMNS, SEEN, Events, net_of_refunds
from corate.core.packing import Array
from corate.core.repeats import merge_repeats
from corate.core.timeline import credible
from corate.data.ids import encode_ids
from corate.data.interactions import Feedback
from corate.evaluation.partitions import UserRows
from corate.evaluation.splits import flags_of, values_of


@dataclass(frozen=True)
class Truth:
    """Users and items are numbered as in their `PartitionedLog`. Keys are sorted."""

    ids: pa.Array  # of the users
    has_history: Array
    due: Array  # whether the user should have a list
    barred: Array  # keys, which may repeat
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
    past, future = (_events(side, block.users, items, feedback) for side in (train, test))
    kept_out = past.flagged(BARRED if offer_seen else BARRED | SEEN)
    barred = np.sort(np.r_[block.blocked, past.keys[kept_out]])
    (learned, values), (keys, ratings) = _pairs(past, feedback), _pairs(future, feedback)
    raters, rated = split_keys(learned)

    has_history, due = np.zeros(len(block.users), bool), block.listed.copy()
    has_history[raters] = due[past.users] = due[split_keys(keys)[0]] = True
    counts = Counts(
        train_rows=int(flags_of(train, "learn").sum()),
        test_rows=int(flags_of(test, "learn").sum()),
        all_rows=int(flags_of(block.rows, "learn").sum()),
        users=int(has_history.sum()),
        rows=np.bincount(past.items, minlength=len(items)),
        raters=np.bincount(rated, minlength=len(items)),
        rating_sums=np.bincount(rated, values, len(items)).astype(float),
    )
    return Truth(block.users, has_history, due, barred, keys, ratings), counts


def _events(rows: pa.Table, users: pa.Array, items: pa.Array, feedback: Feedback) -> Events:
    """What a refund undoes is not learned from, and so is no hit either."""
    times = rows["time"].to_numpy() if "time" in rows.column_names else np.empty(0)
    flags = np.sum([flags_of(rows, name) * bit for name, bit in FLAG_COLUMNS.items()], axis=0)
    events = Events(
        encode_ids(rows["user"], users),
        encode_ids(rows["item"], items),
        *encode(values_of(rows)),
        times=credible(times, np.inf),
        baskets=np.empty(0, np.uint64),
        flags=flags.astype(np.uint8),
    )
    return net_of_refunds(events) if feedback == "events" else events


def _pairs(events: Events, feedback: Feedback) -> tuple[Array, Array]:
    """Each pair's key, and its latest rating or its total."""
    rows = events.learned()
    return merge_repeats(rows.keys, rows.values, rows.filled("times"), feedback != "ratings")[:2]
