"""A block's rows as they were logged, and what is left of them once refunds are set off."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from corate.core.compiled import kernel
from corate.core.csr import encode, join_codes
from corate.core.entries import pair_keys
from corate.core.packing import INDEX, Array, Packed

# Flags of a row. A BARRED pair stays out of the list even where seen items are on offer.
LEARN, SEEN, SALE, BARRED = 1, 2, 4, 8
USUAL = LEARN | SEEN | SALE
FLAG_COLUMNS = {"learn": LEARN, "seen": SEEN, "sale": SALE}  # as the input names them
_ABSENT = {"times": -np.inf, "baskets": np.uint64(0), "flags": np.uint8(USUAL)}


@dataclass(frozen=True)
class Events(Packed):
    """In no order. Row j has the value `levels[codes[j]]`.

    The last three arrays are empty where no row has a time, a basket or unusual flags.
    """

    users: Array  # places in the block
    items: Array
    codes: Array
    levels: Array
    times: Array  # -inf where unknown
    baskets: Array
    flags: Array

    def __len__(self) -> int:
        return len(self.users)

    @property
    def values(self) -> Array:
        return self.levels.take(self.codes)

    @property
    def keys(self) -> Array:
        return pair_keys(self.users, self.items)

    def filled(self, name: str) -> Array:
        """One of the last three arrays, with an entry for each row."""
        array: Array = getattr(self, name)
        return array if len(array) else np.full(len(self), _ABSENT[name])

    def flagged(self, flags: int) -> Array:
        """Which rows have any of the flags."""
        return self.filled("flags") & flags > 0

    def learned(self) -> Events:
        return self.take(self.flagged(LEARN)) if len(self.flags) else self

    def take(self, rows: Array) -> Events:
        codes, levels = self.codes[rows], self.levels
        if codes.dtype != np.uint8:
            codes, levels = encode(levels[codes])
        rest = (
            each[rows] if len(each) else each for each in (self.times, self.baskets, self.flags)
        )
        return Events(self.users[rows], self.items[rows], codes, levels, *rest)

    @staticmethod
    def joined(parts: Sequence[Events]) -> Events:
        def column(name: str) -> Array:
            if not any(len(getattr(part, name)) for part in parts):
                return np.full(0, _ABSENT[name])
            return np.concatenate([part.filled(name) for part in parts])

        return Events(
            np.concatenate([part.users for part in parts], dtype=INDEX),
            np.concatenate([part.items for part in parts], dtype=INDEX),
            *join_codes([(part.codes, part.levels) for part in parts]),
            *map(column, _ABSENT),
        )


def net_of_refunds(events: Events) -> Events:
    """Set negative values off: a refund against purchases, a removal against other events.

    Cancelled rows are not learned from. Nor is any row of a pair whose purchases have all been
    refunded, and that pair is barred.
    """
    if events.levels.min(initial=0) >= 0:
        return events
    values, flags, keys = events.values, events.filled("flags").copy(), events.keys
    learned = flags & LEARN > 0
    rows = np.flatnonzero(np.isin(keys, keys[learned & (values < 0)]) & learned)
    sales, by = flags[rows] & SALE > 0, (events.filled("baskets")[rows], -values[rows])
    order = np.lexsort((*by, events.filled("times")[rows], sales, keys[rows]))
    rows, sales = rows[order], sales[order]
    values[rows], returned = _set_off(keys[rows], sales, values[rows])
    refunded = rows[np.isin(keys[rows], keys[rows[returned]])]
    flags[refunded] |= BARRED
    flags[np.r_[refunded, rows[values[rows] == 0]]] &= ~np.uint8(LEARN)
    codes, levels = encode(values.clip(min=0))
    return replace(events, codes=codes, levels=levels, flags=flags)


@kernel
def _set_off(keys: Array, sales: Array, values: Array) -> tuple[Array, Array]:
    """Rows come by pair, kind and time. A negative value takes from the latest rows before it,
    unless its time is unknown or equal to theirs and it therefore sorts last anyway.

    Gives what is left of each value, and marks the last row of purchases refunded in full.
    """
    left, returned, first, refunds = values.copy(), np.zeros(len(keys), np.bool_), 0, False
    for row in range(len(keys)):
        owed, left[row] = max(-left[row], 0.0), max(left[row], 0.0)
        refunds |= owed > 0
        for earlier in range(row - 1, first - 1 if owed else row, -1):
            paid = min(owed, left[earlier])
            rest = left[earlier] - paid
            owed, left[earlier] = owed - paid, rest if rest > 1e-9 * values[earlier] else 0.0
        if row + 1 == len(keys) or keys[row + 1] != keys[row] or sales[row + 1] != sales[row]:
            returned[row] = sales[row] and refunds and left[first : row + 1].max() == 0
            first, refunds = row + 1, False
    return left, returned
