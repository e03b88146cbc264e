"""Candidate generation: the best few items by each signal, with every signal known for each."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from corate.core.compiled import kernel, signed, unsigned
from corate.core.csr import Pattern
from corate.core.links import Link, Links
from corate.core.packing import INDEX, Array, Packed
from corate.core.signals import LANES, LINK_OF, LaneRows, Signal
from corate.core.vectors import SLOT_LIMIT, add_scaled, aligned_zeros, any_at_least, prefetch

_RECENT_AND_HOT = int(Signal.RECENT_AND_HOT)
# For each kind of link, 1 in the lanes of the signals that follow it.
LANE_MASKS = np.zeros((len(Link), LANES), np.float32)
LANE_MASKS[list(LINK_OF.values()), list(LINK_OF)] = 1


@dataclass(frozen=True)
class Retrieved(Packed):
    """User u has the rows `indptr[u]` up to `indptr[u + 1]`. From `ends[u]` on they are not
    candidates, but the items that were asked for."""

    indptr: Array
    ends: Array
    items: Array
    signals: Array  # rows × 2 LANES, float32


class Sourcing(NamedTuple):
    quotas: Array  # how many candidates each signal gives
    popular: Array  # rows of items, each of which gives its first `quota` that are not seen
    quota: int
    offered: Array
    heat: Array
    heated: int  # the signal that is multiplied by `heat`, for RECENT_AND_HOT


class LinkIndex(NamedTuple):
    rows: Array  # items × kinds: where its links start, and where they end
    targets: Array
    values: Array

    @staticmethod
    def of(links: Links, item_count: int) -> LinkIndex:
        rows = np.zeros((item_count, len(Link), 2), INDEX)
        kinds, items = np.divmod(links.ids, item_count)
        rows[items, kinds] = np.column_stack([links.indptr[:-1], links.indptr[1:]])
        return LinkIndex(rows, links.indices, links.values)


class Workspace(NamedTuple):
    """An item's sums are in the slot `slots[item] - base[0]`, unless that is negative. Slots are
    given out as items are met, so the sums stay in the cache, and raising `base` frees them all."""

    slots: Array
    base: Array
    touched: Array  # the item in each slot
    states: Array  # of each slot: free to be a candidate (0), seen (1), or a candidate already (2)
    linked: Array  # slots × LANES
    given: Array

    @staticmethod
    def for_items(count: int) -> Workspace:
        sums = (aligned_zeros((count + 1) * LANES, np.float32) for _ in range(2))
        slots, touched = np.zeros((2, count + 1), INDEX)
        return Workspace(slots, np.ones(1, np.int64), touched, np.zeros(count, np.uint8), *sums)


def retrieve(
    expanded: tuple[LaneRows, ...],
    given: tuple[LaneRows, ...],
    seen: Pattern,
    asked: Pattern | None,
    links: LinkIndex,
    sourcing: Sourcing,
    space: Workspace,
) -> Retrieved:
    users, asked = len(seen.ids), asked or Pattern.empty(seen.ids)
    most = sourcing.quotas.sum() + len(sourcing.popular) * sourcing.quota
    room = users * min(most, len(sourcing.offered)) + asked.size
    indptr, ends = np.zeros(users + 1, np.int64), np.empty(users, np.int64)
    items, signals = np.empty(room, INDEX), np.empty((room, 2 * LANES), np.float32)
    marks = seen.indptr, seen.indices, asked.indptr, asked.indices
    found = indptr, ends, items, signals
    _retrieve(expanded, given, marks, links, LANE_MASKS, sourcing, space, found)
    return Retrieved(indptr, ends, items[: indptr[-1]], signals[: indptr[-1]])


@kernel
def _retrieve(
    expanded: tuple,
    given: tuple,
    marks: tuple,
    links: LinkIndex,
    masks: Array,
    sourcing: Sourcing,
    space: Workspace,
    found: tuple,
) -> None:
    seen_indptr, seen, asked_indptr, asked = marks
    indptr, ends, items, signals = found
    slots, _, touched, states, linked, outright = space
    quotas, popular, quota, offered, heat, heated = sourcing
    rows, targets, strengths = links
    best = np.empty((2 * LANES, quotas.max() + 1), np.float32)  # by signal, descending
    best_slots, filled = np.empty(best.shape, INDEX), np.empty(2 * LANES, np.int64)
    floors, factors = np.empty(2 * LANES, np.float32), np.empty(LANES, np.float32)
    base, met, size = space.base[0], 0, 0

    def slot_of(item: int, base: int, met: int) -> int:
        """The caller adds 1 to `met` if this returns it."""
        slot = signed(min(unsigned(slots[item] - base), unsigned(met)))
        slots[item], touched[unsigned(slot)] = base + slot, item
        return slot

    def contend(lane: int, slot: int, value: float) -> None:
        place = filled[lane]
        while place and (
            best[lane, place - 1] < value
            or (
                best[lane, place - 1] == value
                and touched[best_slots[lane, place - 1]] > touched[slot]
            )
        ):
            best[lane, place], best_slots[lane, place] = (
                best[lane, place - 1],
                best_slots[lane, place - 1],
            )
            place -= 1
        best[lane, place], best_slots[lane, place] = value, slot
        filled[lane] = min(filled[lane] + 1, quotas[lane])
        if filled[lane] == quotas[lane]:
            floors[lane] = best[lane, filled[lane] - 1]

    def emit(slot: int, size: int) -> None:
        items[size] = touched[slot]
        for lane in range(LANES):
            signals[size, lane] = linked[slot * LANES + lane]
            signals[size, LANES + lane] = outright[slot * LANES + lane]

    for user in range(len(ends)):
        met = 0
        for own in given:
            for entry in range(own.indptr[user], own.indptr[user + 1]):
                slot = slot_of(own.items[entry], base, met)
                met += slot == met
                add_scaled(outright, slot, np.float32(1), own.values, entry)
        met_outright = met
        for entry in range(seen_indptr[user], seen_indptr[user + 1]):
            slot = slot_of(seen[entry], base, met)
            met += slot == met
            states[slot] = 1
        for own in expanded:
            for entry in range(own.indptr[user], own.indptr[user + 1]):
                for kind in range(len(masks)):
                    prefetch(targets, rows[own.items[entry], kind, 0])
                    prefetch(strengths, rows[own.items[entry], kind, 0])
            for entry in range(own.indptr[user], own.indptr[user + 1]):
                for kind in range(len(masks)):
                    total = 0.0
                    for lane in range(LANES):
                        factors[lane] = own.values[entry, lane] * masks[kind, lane]
                        total += factors[lane]
                    first, end = rows[own.items[entry], kind, 0], rows[own.items[entry], kind, 1]
                    for link in range(unsigned(first), unsigned(end if total else first)):
                        slot = slot_of(targets[link], base, met)
                        met += slot == met
                        add_scaled(linked, slot, strengths[link], factors, 0)

        for lane in range(2 * LANES):
            floors[lane], filled[lane] = 1e-9 if quotas[lane] else np.inf, 0
        for slot in range(met if quotas[_RECENT_AND_HOT] else 0):
            at = slot * LANES
            linked[at + _RECENT_AND_HOT] = linked[at + heated] * heat[touched[slot]]
        for half in range(2):
            sums = outright if half else linked
            for slot in range(met_outright if half else met):
                if (
                    any_at_least(sums, slot, floors, half)
                    and not states[slot]
                    and offered[touched[slot]]
                ):
                    for lane in range(LANES):
                        if sums[slot * LANES + lane] >= floors[half * LANES + lane]:
                            contend(half * LANES + lane, slot, sums[slot * LANES + lane])

        for lane in range(2 * LANES):
            for place in range(filled[lane]):
                slot = signed(best_slots[lane, place])
                if not states[slot]:
                    emit(slot, size)
                    states[slot], size = 2, size + 1
        for row in range(len(popular)):
            taken = 0
            for place in range(popular.shape[1]):
                slot = slot_of(popular[row, place], base, met)
                met += slot == met
                taken += states[slot] != 1
                if not states[slot]:
                    emit(slot, size)
                    states[slot], size = 2, size + 1
                if taken == quota:
                    break
        ends[user] = size
        for entry in range(asked_indptr[user], asked_indptr[user + 1]):
            slot = slot_of(asked[entry], base, met)
            met += slot == met
            emit(slot, size)
            size += 1
        indptr[user + 1] = size

        states[:met], linked[: met * LANES], outright[: met_outright * LANES] = 0, 0, 0
        base += met
        if base > SLOT_LIMIT:
            slots.fill(0)
            base = 1
    space.base[0] = base
