"""The pivoted ratings, as later stages see them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.core.csr import CSR, Pattern
from corate.core.formulas import Baseline
from corate.core.packing import Array
from corate.core.scale import Scale
from corate.data.interactions import Feedback

if TYPE_CHECKING:
    from pyspark import RDD, Broadcast

AxisName = Literal["user", "item"]


@dataclass(frozen=True)
class UserBlock:
    """A range of users, with a row for each, even one who has rated nothing."""

    ratings: CSR
    barred: Pattern | None = None  # items to keep out of lists, where those differ from the rated

    @property
    def seen(self) -> Pattern:
        return self.barred or Pattern(self.ratings.ids, self.ratings.indptr, self.ratings.columns)


@dataclass(frozen=True)
class Axis:
    """What is known of each user, or of each item, by number."""

    ids: Broadcast[pa.Array]
    counts: Array
    means: Array  # 0 without ratings

    def __len__(self) -> int:
        return len(self.counts)


@dataclass(frozen=True)
class Matrix:
    blocks: RDD[UserBlock]  # block i is partition i, and holds users cuts[i] to cuts[i + 1]
    cuts: Array
    users: Axis
    items: Axis
    feedback: Feedback
    scale: Scale
    baseline: Baseline
    popularity: Array  # of each item, favouring recent and well-liked ones
    repeats: int
    bars_the_rated: bool  # true if exactly the rated items are kept out of lists

    @property
    def block_count(self) -> int:
        return len(self.cuts) - 1

    @property
    def density(self) -> float:
        """The share of cells that are filled, among users and items that have any."""
        users, items = (np.count_nonzero(axis.counts) for axis in (self.users, self.items))
        return float(self.users.counts.sum() / users / items)

    @property
    def has_ratings(self) -> bool:
        return self.feedback == "ratings"

    def axes(self, name: AxisName) -> tuple[Axis, Axis]:
        """CSR and columns, when neighbours are sought among `name`s."""
        return (self.users, self.items) if name == "user" else (self.items, self.users)


def numbers_of(values: pa.Array | pa.ChunkedArray, ids: pa.Array) -> Array:
    """The number of each id in `values`, or -1 for an unknown one."""
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if not pa.types.is_dictionary(values.type):
        values = values.dictionary_encode()
    # Hash the short list and probe it with the long one.
    found = pc.index_in(ids, values.dictionary.cast(pa.string())).fill_null(-1).to_numpy()
    numbers = np.full(len(values.dictionary) + 1, -1, np.int32)
    numbers[found] = np.arange(len(ids))
    return numbers[values.indices.to_numpy()]
