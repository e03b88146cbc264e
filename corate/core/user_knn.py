"""Scores from user neighbours.

For one user at a time, each item gathers four sums: affinity, tally, Σ s and Σ s·(r + shift).
"""

from typing import NamedTuple

import numpy as np

from corate.core.compiled import inlined, kernel, signed, unsigned
from corate.core.csr import CSR, Pattern
from corate.core.grouped import GROUP, GroupedRows, group_by_value
from corate.core.neighbours import Neighbours
from corate.core.packing import INDEX, Array
from corate.core.scores import Scores
from corate.core.scoring import (
    LIKE,
    PREFERENCE,
    RATING,
    TALLY,
    Best,
    ScoreOptions,
    Scoring,
    best_places,
    boost_of,
    offer,
    predict,
    rating_score,
)
from corate.core.vectors import SLOT_LIMIT, add_lanes, aligned_zeros, prefetch


class _Accumulators(NamedTuple):
    """An item's sums are in the slot `slots[item] - base`. Slots are given out as items are met,
    so the sums stay in the cache, and raising `base` frees them all. At base 0, slots are items.
    """

    marked_indptr: Array
    marked: Array
    answering: bool
    sums: Array
    slots: Array
    touched: Array  # the item in each slot
    places: Array  # these two are room for `best_places`
    scores: Array
    tallies: Array  # these three have a place for each of `Best` or, when answering, each mark
    predicted: Array
    affinities: Array


def score(
    scoring: Scoring, neighbours: Neighbours, ratings: CSR, marks: Pattern, answering: bool = False
) -> Scores:
    """Each user's best items apart from their `marks` or, when `answering`, the scores of those.

    `ratings` holds at least the users' rows and their neighbours'.
    """
    item_count, best = len(scoring.boost), scoring.blank(0 if answering else len(marks.ids))
    places = marks.size if answering else best.items.size
    slots, touched = np.zeros((2, item_count), INDEX)
    accumulators = _Accumulators(
        *(marks.indptr, marks.indices, answering),
        aligned_zeros(4 * (item_count + GROUP)),
        *(slots, touched, np.empty(item_count, INDEX), np.empty(item_count)),
        *np.zeros((3, places)),
    )
    rows = group_by_value(ratings, np.arange(item_count, dtype=INDEX))
    others, biases = ratings.positions(neighbours.indices), scoring.baseline.user_biases(ratings)
    own = biases[ratings.positions(marks.ids)]
    shifts = neighbours.offset if scoring.formula == "offset" else np.zeros(neighbours.size)
    if scoring.formula == "baseline":
        shifts = neighbours.per_entry(own) - biases.take(others)
    links = neighbours.indptr, others, neighbours.weight, neighbours.similarity, shifts
    _score(links, rows, scoring.levels(rows.levels), accumulators, scoring.options(own), best)

    if answering:
        users, items, scores = marks.per_entry(marks.ids), marks.indices, accumulators.affinities
    else:
        users = np.repeat(marks.ids, best.items.shape[1])
        items, scores = best.items.ravel(), best.scores.ravel()
    liked, support = (
        part.astype(INDEX) for part in np.divmod(accumulators.tallies.astype(int), LIKE)
    )
    reasons = np.empty((places, 0), INDEX), np.empty((places, 0))
    return Scores(
        users, items, scores, accumulators.predicted, support, liked, *reasons
    ).supported()


@kernel
def _score(
    links: tuple,
    rows: GroupedRows,
    levels: Array,
    accumulators: _Accumulators,
    options: ScoreOptions,
    best: Best,
) -> None:
    link_indptr, neighbours, weights, similarities, shifts = links
    indptr, items, codes, _, long, item_count = rows
    sums, slots, last_link, base = accumulators.sums, accumulators.slots, len(neighbours) - 1, 1

    def terms(code: int, w: float, s: float, shift: float) -> tuple:
        rating = levels[code, RATING] + shift
        return w * levels[code, PREFERENCE], levels[code, TALLY], s, s * rating

    for user in range(len(link_indptr) - 1):
        work = met = 0
        for link in range(link_indptr[user], link_indptr[user + 1]):
            row = neighbours[link]
            work += indptr[row + 1] - indptr[row]
            prefetch(items, indptr[row])
            prefetch(codes, indptr[row])
            prefetch(indptr, neighbours[min(link + 32, last_link)])
        listed = work < item_count
        for link in range(link_indptr[user], link_indptr[user + 1]):
            row, w, s, shift = neighbours[link], weights[link], similarities[link], shifts[link]
            first, end = signed(indptr[row]), signed(indptr[row + 1])
            if listed:
                for at in range(unsigned(first), unsigned(end)):
                    item = items[at]
                    if item < item_count:
                        slot = signed(min(unsigned(slots[item] - base), unsigned(met)))
                        slots[item], accumulators.touched[unsigned(slot)] = base + slot, item
                        met += slot == met
                        add_lanes(sums, slot, terms(codes[at], w, s, shift))
            elif end - first < long:
                for at in range(unsigned(first), unsigned(end)):
                    add_lanes(sums, items[at], terms(codes[at], w, s, shift))
            else:
                for group in range(first, end, GROUP):
                    same = terms(codes[unsigned(group)], w, s, shift)
                    for member in range(GROUP):
                        add_lanes(sums, items[unsigned(group + member)], same)
        _collect(accumulators, options, best, user, base * listed, met if listed else item_count)
        base += met
        if base > SLOT_LIMIT:
            slots.fill(0)
            base = 1


@inlined
def _collect(
    accumulators: _Accumulators, options: ScoreOptions, best: Best, row: int, base: int, met: int
) -> None:
    """Move what the sums in `met` slots say into the results, and clear them."""
    sums = accumulators.sums
    for entry in range(accumulators.marked_indptr[row], accumulators.marked_indptr[row + 1]):
        item = signed(accumulators.marked[entry])
        slot = accumulators.slots[item] - base if base else item
        if slot >= 0 and sums[4 * slot + 1] > 0:
            if accumulators.answering:
                _record(accumulators, options, row, item, slot, entry)
            sums[4 * slot] = sums[4 * slot + 2] = 0.0

    if not accumulators.answering:
        scores, places, depth = accumulators.scores, accumulators.places, best.items.shape[1]
        for slot in range(met):
            item = signed(accumulators.touched[slot]) if base else slot
            if options.by_rating:
                total, weight = sums[4 * slot + 3], sums[4 * slot + 2]
                scores[slot] = rating_score(options, row, item, total, weight)
            else:
                scores[slot] = sums[4 * slot] * boost_of(options, item)
        for place in range(best_places(best, options, row, scores, met, places)):
            slot = signed(places[place])
            item = signed(accumulators.touched[slot]) if base else slot
            offer(best, options, row, item, scores[slot])
        for place in range(depth):
            item = signed(best.items[row, place])
            if best.scores[row, place] > -np.inf:
                slot = accumulators.slots[item] - base if base else item
                _record(accumulators, options, row, item, slot, row * depth + place)
    for at in range(4 * met):
        sums[at] = 0.0


@inlined
def _record(
    accumulators: _Accumulators, options: ScoreOptions, row: int, item: int, slot: int, place: int
) -> None:
    total, weight = accumulators.sums[4 * slot + 3], accumulators.sums[4 * slot + 2]
    accumulators.affinities[place] = accumulators.sums[4 * slot]
    accumulators.tallies[place] = accumulators.sums[4 * slot + 1]
    accumulators.predicted[place] = predict(options, row, item, total, weight)
