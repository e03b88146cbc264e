"""Scores from item neighbours, in two passes over their table: one ranks, the other explains.

Ranking needs only the score, and goes from a user's items to those that have them as neighbours.
Support, predicted rating and reasons are then looked up for the few items that were chosen.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from corate.core.compiled import kernel, signed, unsigned
from corate.core.csr import CSR, Pattern
from corate.core.entries import indptr_of
from corate.core.measures import RESOLUTION, settle
from corate.core.neighbours import Neighbours
from corate.core.packing import INDEX, Array, Packed
from corate.core.reshaping import invert
from corate.core.scores import REASONS, Scores
from corate.core.scoring import (
    PREFERENCE,
    RATING,
    Best,
    ScoreOptions,
    Scoring,
    best_places,
    boost_of,
    offer,
    offer_reason,
    predict,
    rating_score,
)
from corate.core.vectors import prefetch, prefetch_row

_WORTHWHILE_RUN = 128  # links of one item in one tile that repay looking the item up


@dataclass(frozen=True)
class Inverse(Packed):
    """For every item: which of `items` have it as a neighbour, by position, and how near."""

    items: Array
    indptr: Array
    positions: Array
    weights: Array  # learned ones, or else the ticks of similarities
    offset: Array


@dataclass(frozen=True)
class Ranked(Pattern):
    """Each user's best items, best first."""

    scores: Array


def inverted(block: Neighbours, raters: Array, by_rating: bool) -> list[Inverse]:
    """A block of the table in tiles, which are small enough for the cache where that pays."""
    run = raters.take(block.indices).sum() / raters.sum()
    cuts = np.linspace(0, len(block.ids), int(run // _WORTHWHILE_RUN) + 2).astype(int)
    learned, nothing = len(block.learned) and not by_rating, np.empty(0)
    tiles = []
    for tile in (block.between(*span) for span in pairwise(np.unique(cuts))):
        rows = tile.indptr, tile.indices, np.arange(len(tile.ids), dtype=INDEX)
        indptr, positions, weights = invert(
            *rows, tile.learned if learned else tile.ticks, len(raters)
        )
        shifted = by_rating and len(tile.offset)
        offset = invert(*rows, tile.offset, len(raters))[2] if shifted else nothing
        tiles.append(Inverse(tile.ids, indptr, positions, weights, offset))
    return tiles


def rank(scoring: Scoring, own: CSR, seen: Pattern, table: Iterable[Inverse]) -> Ranked:
    best, options, ratings = (
        scoring.blank(len(own.ids)),
        scoring.options(scoring.baseline.user_biases(own)),
        _ratings(scoring, own),
    )
    for tile in table:
        unit = 1 / RESOLUTION if tile.weights.dtype == INDEX else 1.0
        links = tile.indptr, tile.positions, tile.weights, unit, tile.offset
        span = int(tile.items[0]), len(tile.items)
        _rank(links, *span, ratings, (seen.indptr, seen.indices), options, best)
    found = best.scores > -np.inf
    return Ranked(own.ids, indptr_of(found.sum(axis=1)), best.items[found], best.scores[found])


def explain(scoring: Scoring, own: CSR, pairs: Pattern, table: Iterable[Neighbours]) -> Scores:
    """The scores of those of each user's `pairs` for which any of their own items speaks."""
    size, options, ratings = (
        pairs.size,
        scoring.options(scoring.baseline.user_biases(own)),
        _ratings(scoring, own),
    )
    affinities, found = np.zeros(size), (np.zeros(size), np.zeros(size, INDEX))
    reasons = np.zeros((size, REASONS), INDEX), np.zeros((size, REASONS))
    for block in table:
        links = block.indptr, block.indices, block.ticks, block.learned, block.offset
        asked = pairs.indptr, pairs.indices
        _explain(links, int(block.ids[0]), ratings, asked, options, affinities, *found, *reasons)
    scores = pairs.scores if isinstance(pairs, Ranked) else affinities
    users, liked = pairs.per_entry(pairs.ids), np.zeros(size, INDEX)
    return Scores(users, pairs.indices, scores, *found, liked, *reasons).supported()


def _ratings(scoring: Scoring, own: CSR) -> tuple[Array, ...]:
    return own.ids, own.indptr, own.indices, own.codes, scoring.levels(own.levels)


@kernel
def _rank(
    links: tuple,
    first_item: int,
    size: int,
    ratings: tuple,
    seen: tuple,
    options: ScoreOptions,
    best: Best,
) -> None:
    """`sums` holds affinities or, to rank by rating, Σ s beside the `totals` Σ s·(r + shift)."""
    link_indptr, positions, weights, unit, offsets = links
    users, indptr, items, codes, levels = ratings
    seen_indptr, seen_items = seen
    sums, totals, touched = np.zeros(size), np.zeros(size), np.empty(size + 1, INDEX)
    scores, places, last_entry = np.empty(size), np.empty(size, INDEX), len(items) - 1
    for row in range(len(users)):
        entries, work, met = range(indptr[row], indptr[row + 1]), 0, 0
        for entry in entries:
            work += link_indptr[items[entry] + 1] - link_indptr[items[entry]]
            if work >= size:
                break
        listed = work < size
        for entry in entries:
            own, p = items[entry], 1.0 if options.by_rating else levels[codes[entry], PREFERENCE]
            p *= unit
            if listed:
                prefetch(link_indptr, items[min(entry + 32, last_entry)])
                prefetch_row(link_indptr, items[min(entry + 4, last_entry)], positions, weights)
            if not p:
                continue
            run = range(unsigned(link_indptr[own]), unsigned(link_indptr[own + 1]))
            if listed:
                for link in run:
                    touched[unsigned(met)] = positions[link]
                    met += 1
                    sums[positions[link]] += weights[link] * p
            else:
                for link in run:
                    sums[positions[link]] += weights[link] * p
            if options.by_rating:
                r = levels[codes[entry], RATING] - options.biased * options.item_bias[own]
                for link in run:
                    shift = offsets[link] if len(offsets) else 0.0
                    totals[positions[link]] += weights[link] * unit * (r + shift)
        for entry in range(seen_indptr[row], seen_indptr[row + 1]):
            if 0 <= seen_items[entry] - first_item < size:
                sums[seen_items[entry] - first_item] = 0.0

        # An item that was touched twice has been cleared by its second turn.
        count = met if listed else size
        if options.by_rating:
            for index in range(unsigned(count)):
                position = unsigned(touched[index] if listed else index)
                item, weight = first_item + signed(position), sums[position]
                total = totals[position] + options.biased * options.item_bias[item] * weight
                scores[index] = rating_score(options, row, item, total, weight)
                sums[position] = totals[position] = 0.0
        elif listed:
            for index in range(unsigned(count)):
                at = touched[index]
                scores[index] = sums[at] * boost_of(options, unsigned(first_item + at))
                sums[at] = 0.0
        else:
            for index in range(unsigned(count)):
                scores[index] = sums[index] * options.boost[unsigned(first_item) + index]
                sums[index] = 0.0
        for place in range(best_places(best, options, row, scores, count, places)):
            chosen = places[place]
            item = first_item + (touched[chosen] if listed else chosen)
            offer(best, options, row, item, scores[chosen])


@kernel
def _explain(
    links: tuple,
    first_item: int,
    ratings: tuple,
    asked: tuple,
    options: ScoreOptions,
    affinities: Array,
    predicted: Array,
    support: Array,
    because: Array,
    terms: Array,
) -> None:
    link_indptr, neighbours, ticks, learned, offsets = links
    users, indptr, items, codes, levels = ratings
    asked_indptr, asked_items = asked
    last_pair = len(asked_items) - 1
    # One byte for each item is likelier to stay in the cache than its code.
    owned, code_of = (
        np.zeros(len(options.boost), np.bool_),
        np.zeros(len(options.boost), codes.dtype),
    )
    for row in range(len(users)):
        pairs, wanted = range(asked_indptr[row], asked_indptr[row + 1]), False
        for pair in pairs:
            wanted |= 0 <= asked_items[pair] - first_item < len(link_indptr) - 1
        if not wanted:
            continue
        for entry in range(indptr[row], indptr[row + 1]):
            owned[items[entry]], code_of[items[entry]] = True, codes[entry]
        for pair in pairs:
            item, total, weight = asked_items[pair], 0.0, 0.0
            position = item - first_item
            prefetch(link_indptr, asked_items[min(pair + 24, last_pair)] - first_item)
            coming = asked_items[min(pair + 6, last_pair)] - first_item
            if 0 <= coming < len(link_indptr) - 1:
                prefetch_row(link_indptr, coming, neighbours, ticks)
                prefetch(options.item_bias, coming + first_item)
            if not 0 <= position < len(link_indptr) - 1:
                continue
            for link in range(unsigned(link_indptr[position]), unsigned(link_indptr[position + 1])):
                own = neighbours[link]
                if owned[own]:
                    s, code = ticks[link] / RESOLUTION, code_of[own]
                    shift = options.biased * (options.item_bias[item] - options.item_bias[own])
                    shift += offsets[link] if len(offsets) else 0.0
                    total, weight = total + s * (levels[code, RATING] + shift), weight + s
                    support[pair] += 1
                    term = (learned[link] if len(learned) else s) * levels[code, PREFERENCE]
                    affinities[pair] += term
                    offer_reason(because, terms, pair, own, settle(term * boost_of(options, item)))
            if weight:
                predicted[pair] = predict(options, row, item, total, weight)
        for entry in range(indptr[row], indptr[row + 1]):
            owned[items[entry]] = False
