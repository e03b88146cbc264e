"""User profiles, and the items that match them. Item profiles stream past in blocks."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from corate.core import content_kernels as kernels
from corate.core.csr import CSR, Histogram, Pattern
from corate.core.entries import pair_keys, ranks_within, split_keys
from corate.core.measures import MEASURES, settle
from corate.core.neighbours import Neighbours
from corate.core.packing import INDEX, Array
from corate.core.topk import Search, top_k


@dataclass(frozen=True)
class Vocabulary:
    """What is known of each feature, by number."""

    counts: Array  # items that have it
    rarity: Array
    attribute: Array  # the feature that stands for it in reasons: for a dense column, its first


@dataclass(frozen=True)
class Matches:
    """Pairs, with the largest terms of their cosines."""

    user: Array
    item: Array
    cosine: Array
    attributes: Array
    terms: Array

    @staticmethod
    def joined(*parts: Matches) -> Matches:
        return Matches(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))

    def take(self, entries: Array) -> Matches:
        return Matches(*(column[entries] for column in vars(self).values()))


def user_profiles(
    preferences: CSR, items: Iterable[CSR], vocabulary: Vocabulary, most: int
) -> tuple[CSR, int]:
    """Σ preference × item profile, with rare features stressed; and how many the cap left out."""
    rated = np.unique(preferences.indices)
    own = CSR.stacked([block.only(np.isin(block.ids, rated)) for block in items])
    rows = own.positions(preferences.indices)
    room = np.minimum(preferences.row_sums(own.lengths[rows]), most).sum()
    indptr, features, values, dropped = kernels.sum_profiles(
        (preferences.indptr, rows, preferences.values),
        _csr(own),
        vocabulary.rarity,
        vocabulary.counts > 1,
        most,
        int(room),
    )
    codes = np.arange(len(values), dtype=INDEX)
    return CSR(preferences.ids, indptr, features, codes, values), dropped


def similar_items(
    queries: CSR, items: Iterable[CSR], counts: Array, k: int, size: int
) -> Neighbours:
    return top_k(queries, items, Search(MEASURES["cosine"], k, counts, Histogram.of(counts), size))


def matches(
    profiles: CSR,
    seen: Pattern,
    items: Iterable[CSR],
    vocabulary: Vocabulary,
    lean: Array,
    depth: int,
    asked: Array,
) -> Matches:
    """Each user's `depth` best unseen items by cosine × lean, and the pairs whose keys are in
    `asked`: by user, and then from best to worst. An item's lean is at most 1, and 0 bars it."""
    counts = np.append(vocabulary.counts, 0)
    search = Search(MEASURES["cosine"], depth, counts, Histogram.of(counts), len(lean))
    users, asked_items = _csr(profiles), split_keys(asked)[1]
    kept: list[Matches] = []
    for block in items:
        offered = block.only((lean[block.ids] > 0) & (block.lengths > 0))
        best = top_k(profiles, [_lengthened(offered, lean, len(vocabulary.counts))], search, seen)
        here = (asked_items >= block.ids[0]) & (asked_items <= block.ids[-1])
        keys = np.union1d(pair_keys(best.per_entry(best.ids), best.indices), asked[here])
        user, item = split_keys(keys)
        rows = profiles.positions(user), block.positions(item)
        parts = kernels.take_apart(users, _csr(block), *rows, vocabulary.attribute)
        kept = [_leading(Matches.joined(*kept, Matches(user, item, *parts)), lean, depth, asked)]
    return kept[0]


def _leading(found: Matches, lean: Array, depth: int, asked: Array) -> Matches:
    worth = settle(found.cosine * lean[found.item])
    order = np.lexsort([found.item, -worth, found.user])
    wanted = np.isin(pair_keys(found.user, found.item), asked, assume_unique=True)
    return found.take(order[(ranks_within(found.user[order]) <= depth) | wanted[order]])


def _lengthened(items: CSR, lean: Array, spare_feature: int) -> CSR:
    """Add a feature that nobody has, so that a unit row's cosines shrink by its lean."""
    padding, ends = np.sqrt(lean[items.ids] ** -2.0 - 1), items.indptr[1:].astype(np.int64)
    if not padding.any():
        return items
    indptr = items.indptr + np.arange(len(items.indptr), dtype=INDEX)
    columns = np.insert(items.indices, ends, spare_feature)
    values = np.insert(items.values, ends, padding)
    return CSR(items.ids, indptr, columns, np.arange(len(values), dtype=INDEX), values)


def _csr(rows: CSR) -> kernels.Csr:
    return rows.indptr, rows.indices, rows.values
