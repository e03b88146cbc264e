"""Which items may be offered at all."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.core.events import Events
from corate.core.packing import Array
from corate.data.attributes import by_number
from corate.data.interactions import Sources
from corate.data.matrix import Matrix
from corate.errors import InputError
from corate.settings.catalogue import RuleSettings


@dataclass(frozen=True)
class Listable:
    """Masks of items. One that is out of stock still has a page, but a blocked one has none."""

    offered: Array
    owners: Array

    @staticmethod
    def of(matrix: Matrix, sources: Sources, offered: Array) -> Listable:
        return Listable(offered, ~listed_among(matrix, sources.blocked_items))


def catalogued_items(matrix: Matrix, sources: Sources) -> Array:
    if sources.items is None:
        return listed_among(matrix, None)
    return np.array(by_number(sources.items, [], matrix.items.ids.value)["item"].is_valid())


def listed_among(matrix: Matrix, ids: pa.Array | None) -> Array:
    if ids is None:
        return np.zeros(len(matrix.items), bool)
    return np.array(pc.is_in(matrix.items.ids.value, ids))


def offered_items(matrix: Matrix, sources: Sources, rules: RuleSettings) -> Array:
    offered = matrix.items.counts > 0  # others may be known only from rows outside the window
    if not offered.all():
        offered |= catalogued_items(matrix, sources) | _wanted_by_guests(matrix)
    if sources.allowed_items is not None:
        offered &= listed_among(matrix, sources.allowed_items)
    offered &= ~listed_among(matrix, sources.blocked_items)
    if not offered.any():
        names = ("allowed_items", "blocked_items", "condition")
        used = " and ".join(f"rules.{name}" for name in names if getattr(rules, name))
        raise InputError(f"no item is left to offer under {used}. Check the ids and values there.")
    return offered


def _wanted_by_guests(matrix: Matrix) -> Array:
    count, guests, has_ratings = len(matrix.items), matrix.source.guests, matrix.has_ratings

    def wanted(events: Events) -> Array:
        rows = events.learned()
        return np.bincount(rows.items[has_ratings | (rows.values > 0)], minlength=count) > 0

    nothing = matrix.engine.parallelize([np.zeros(count, bool)])
    return matrix.engine.union([nothing, *([guests.map(wanted)] if guests else [])]).reduce(np.add)
