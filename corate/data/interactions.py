"""What a run is given, as the readers hand it to the stages."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import pyarrow as pa

if TYPE_CHECKING:
    from corate.engine import Blocks

# "events" have weights or counts that add up; "presence" only says that a user had an item.
Feedback = Literal["ratings", "events", "presence"]


@dataclass(frozen=True)
class Interactions:
    """Valid rows, in Arrow tables of up to about a million, with repeats not yet merged.

    | Column | Type | |
    | --- | --- | --- |
    | user, item | dictionary of strings | one chunk, no nulls; may list ids that no row uses |
    | value | float64, or a dictionary of them | finite; absent for "presence" |
    | time | float64 | epoch seconds, NaN if unknown; absent unless `has_time` |
    | basket | uint64 | a hash of the order's id, 0 if unknown; absent unless `has_basket` |
    | learn | bool | false keeps the row out of the model; absent means true |
    | seen | bool | true keeps the item out of the user's list; absent means true |
    | sale | bool | a purchase or a refund, rather than a view or a cart; absent means true |

    An event with a negative value cancels as much of the same user's others on that item.
    """

    chunks: Blocks[pa.Table]
    feedback: Feedback
    has_time: bool
    rows_read: int = 0
    dropped: dict[str, int] = field(default_factory=dict)  # rows not learned from, by reason
    bad_rows: Blocks[pa.Table] | None = None  # file, line, text, reason
    columns: dict[str, str] = field(default_factory=dict)  # the first file's name for each role
    has_basket: bool = False
    guests: Blocks[pa.Table] | None = None  # rows to learn from that have no user column


@dataclass(frozen=True)
class Catalogue:
    """Strings throughout, null for an empty cell. The first column is a unique `item` or `user`."""

    table: Blocks[pa.Table]
    columns: list[str]
    name: str


@dataclass(frozen=True)
class Sources:
    interactions: Interactions
    items: Catalogue | None = None
    users: Catalogue | None = None
    pairs: Blocks[pa.Table] | None = None  # user, item
    allowed_items: pa.Array | None = None
    blocked_items: pa.Array | None = None
    blocked_pairs: Blocks[pa.Table] | None = None  # user, item
    excluded_users: pa.Array | None = None
    titles: pa.Table | None = None  # item, title: from the interactions, where `items` has none
    segments: Blocks[pa.Table] | None = None  # user, segment, rows; a user may have several
    audience_items: pa.Array | None = None
    facts: dict[str, Any] = field(default_factory=dict)  # of the reading, for the manifest
    notes: list[str] = field(default_factory=list)  # the same in words, for the plan

    def release(self) -> None:
        """Free the space that the parsed input takes."""
        catalogues = [catalogue.table for catalogue in (self.items, self.users) if catalogue]
        log, pairs = self.interactions, (self.pairs, self.blocked_pairs)
        for tables in (log.chunks, log.guests, self.segments, *pairs, *catalogues):
            if tables is not None:
                tables.unpersist()
