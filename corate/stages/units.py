"""Items that are counted in other units than the rest, such as fuel in millilitres."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from corate.core.csr import encode
from corate.core.events import Events
from corate.core.packing import Array
from corate.core.reshaping import exact
from corate.data.matrix import EventBlock, Partitioned
from corate.engine import Cache

_FAR_ABOVE = 300.0  # times the usual count, which no size of pack reaches
_LEAST_ROWS, _HIGHEST_COUNT = 5, 1e6  # so that one stray count does not make a unit


def in_like_units(source: Partitioned, cache: Cache) -> Partitioned:
    """Such an item's counts are divided by the power of ten that makes them usual."""
    levels = source.values.levels[source.values.levels > 0]
    if not (source.has_quantities and len(levels) and levels[-1] >= _FAR_ABOVE * levels[0]):
        return source
    item_count = len(source.item_ids.value)

    def totals(block: EventBlock) -> Array:
        rows = block.events.learned()
        rows = rows.take(rows.values > 0)
        logs = exact(np.log10(rows.values.clip(max=_HIGHEST_COUNT)))
        return np.array([np.bincount(rows.items, each, item_count) for each in (None, logs)])

    rows, logs = source.blocks.map(totals).reduce(np.add)
    excess = logs / rows.clip(min=1) - logs.sum() / rows.sum()
    odd = (rows >= _LEAST_ROWS) & (excess >= np.log10(_FAR_ABOVE))
    if not odd.any():
        return source
    units = cache.broadcast(10.0 ** np.rint(excess * odd))

    def converted(events: Events) -> Events:
        codes, levels = encode(events.values / units.value[events.items])
        return replace(events, codes=codes, levels=levels)

    blocks = source.blocks.map(lambda block: replace(block, events=converted(block.events)))
    return replace(source, blocks=blocks, guests=source.guests and source.guests.map(converted))
