"""The interactions in blocks of users: as they were logged, and pivoted.

Users are cut into ranges of their ids as text. A user's number is their block's offset plus their
place in it, so the lower number is the id that sorts first, and only a block knows its users' ids.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from corate.core.baseline import Baseline
from corate.core.csr import CSR, Histogram, Pattern
from corate.core.events import Events
from corate.core.packing import Array
from corate.core.scale import Extremes, Scale
from corate.core.timeline import Timeline
from corate.data.ids import decode_ids
from corate.data.interactions import Feedback

if TYPE_CHECKING:
    from corate.engine import Blocks, Broadcast, Engine


@dataclass(frozen=True)
class EventBlock:
    user_ids: pa.Array  # sorted
    events: Events


@dataclass(frozen=True)
class Partitioned:
    """The rows, with block i in partition i. Items are numbered in the order of their ids."""

    blocks: Blocks[EventBlock]
    guests: Blocks[Events] | None  # rows without a user
    bounds: pa.Array  # the lowest id of each block but the first
    offsets: Array  # block i holds the users `offsets[i]` up to `offsets[i + 1]`
    item_ids: Broadcast[pa.Array]
    feedback: Feedback
    rating_column: str
    has_quantities: bool  # whether values are counts, without the weights of events
    values: Extremes  # these two are of the rows that are learned from
    timeline: Timeline


@dataclass(frozen=True)
class UserBlock:
    """Some users, with a row for each, even one who has rated nothing."""

    user_ids: pa.Array
    ratings: CSR
    barred: Pattern | None = None  # items to keep out of lists, where those differ from the rated

    @staticmethod
    def stacked(blocks: Sequence[UserBlock]) -> UserBlock:
        """Blocks in the order of their users, as one."""
        ids = pa.concat_arrays([block.user_ids for block in blocks])
        barring = any(block.barred for block in blocks)
        barred = Pattern.stacked([block.seen for block in blocks]) if barring else None
        return UserBlock(ids, CSR.stacked([block.ratings for block in blocks]), barred)

    @property
    def seen(self) -> Pattern:
        return self.barred or self.ratings.pattern

    def ids_of(self, users: Array) -> pa.Array:
        return decode_ids(self.ratings.positions(users), self.user_ids)

    def only(self, rows: Array) -> UserBlock:
        barred = self.barred and self.barred.only(rows)
        return UserBlock(self.user_ids.filter(rows), self.ratings.only(rows), barred)


@dataclass(frozen=True)
class Items:
    """What is known of each item, by number."""

    ids: Broadcast[pa.Array]
    counts: Array
    means: Array  # 0 without ratings
    popularity: Array  # favouring recent and well-liked ones

    def __len__(self) -> int:
        return len(self.counts)


@dataclass(frozen=True)
class Users:
    """What the driver knows of users: nothing for each, but for those beyond the cap."""

    total: int
    lengths: Histogram  # of their rows
    crowded: Array  # the users with more ratings than `neighbours.max_raters`, ascending
    crowded_counts: Array


@dataclass(frozen=True)
class Matrix:
    logged: Partitioned
    source: Partitioned  # the same, in like units
    blocks: Blocks[UserBlock]  # cut as `source` is
    users: Users
    items: Items
    scale: Scale
    baseline: Baseline
    repeats: int
    cancelled: int  # refunds and removals, and the rows that they undo
    offers_own_items: bool  # whether a user may be offered something from their own history

    @property
    def engine(self) -> Engine:
        return self.blocks.engine

    @property
    def size(self) -> int:
        return int(self.items.counts.sum())

    @property
    def density(self) -> float:
        """The share of cells that are filled, among users and items that have any."""
        return float(self.size / self.users.lengths.filled / np.count_nonzero(self.items.counts))

    @property
    def has_ratings(self) -> bool:
        return self.source.feedback == "ratings"

    @property
    def has_times(self) -> bool:
        return len(self.source.timeline.counts) > 0
