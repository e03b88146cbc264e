"""Which items may be offered at all."""

import numpy as np
import pyarrow.compute as pc

from corate.core.packing import Array
from corate.data.attributes import by_number
from corate.data.interactions import Sources
from corate.data.matrix import Matrix
from corate.errors import InputError
from corate.settings.catalogue import RuleSettings


def existing_items(matrix: Matrix, sources: Sources) -> Array:
    """Those with ratings or in the catalogue. Others are known only from rows not learned from."""
    existing = matrix.items.counts > 0
    if sources.items is not None and not existing.all():
        existing |= np.array(
            by_number(sources.items, [], matrix.items.ids.value)["item"].is_valid()
        )
    return existing


def offered_items(matrix: Matrix, sources: Sources, rules: RuleSettings) -> Array:
    ids, offered = matrix.items.ids.value, existing_items(matrix, sources)
    if sources.allowed_items is not None:
        offered &= np.array(pc.is_in(ids, sources.allowed_items))
    if sources.blocked_items is not None:
        offered &= ~np.array(pc.is_in(ids, sources.blocked_items))
    if not offered.any():
        names = ("allowed_items", "blocked_items", "condition")
        used = " and ".join(f"rules.{name}" for name in names if getattr(rules, name))
        raise InputError(f"no item is left to offer under {used}. Check the ids and values there.")
    return offered
