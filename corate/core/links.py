"""What each item says of others, in the form in which a user's items are expanded."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from corate.core.csr import Pattern
from corate.core.neighbours import Neighbours
from corate.core.packing import INDEX, Array
from corate.core.reshaping import invert

_NEAREST = 100

_STRONGEST = 300


class Link(IntEnum):
    WEIGHT = 0  # to the items that have it as a neighbour, with its weight there
    SIMILARITY = 1  # to its nearest items
    FOLLOWS = 2  # to those that come after it


@dataclass(frozen=True)
class Links(Pattern):
    """All kinds share one table, in which the row of a kind and an item is kind × items + item."""

    values: Array  # float32

    @staticmethod
    def of_nothing() -> Links:
        nothing = np.empty(0, INDEX)
        return Links(nothing, np.zeros(1, INDEX), nothing, np.empty(0, np.float32))

    def of_kind(self, kind: Link, item_count: int) -> Links:
        return replace(self, ids=self.ids + INDEX(kind * item_count))


def similarity_links(block: Neighbours) -> Links:
    nearest = block.nearest(_NEAREST)
    return Links(
        nearest.ids, nearest.indptr, nearest.indices, nearest.similarity.astype(np.float32)
    )


def weight_links(block: Neighbours, item_count: int) -> Links:
    """The block's part of every item's row."""
    weights = block.weight.astype(np.float32)
    inverse = invert(block.indptr, block.indices, block.ids, weights, item_count)
    return Links(np.arange(item_count, dtype=INDEX), *inverse)


def strongest(links: Links) -> Links:
    """Each row's largest values, positive or negative, and any that tie with the last of them.

    A best seller is a neighbour of nearly every item, mostly with a weight near 0. Without those
    links, a user costs in proportion to their history, and not to the catalogue.
    """
    sizes, floors = np.abs(links.values), np.full(len(links.ids), 1e-30, np.float32)
    for row in np.flatnonzero(links.lengths > _STRONGEST):
        own = sizes[links.indptr[row] : links.indptr[row + 1]]
        floors[row] = max(np.partition(own, -_STRONGEST)[-_STRONGEST], floors[row])
    return links.where(sizes >= links.per_entry(floors))
