"""Scored pairs as lists, whoever owns them: a user, an item or a segment."""

from dataclasses import replace

import numpy as np

from corate.core.candidates import Candidates
from corate.core.csr import Pattern
from corate.core.entries import indptr_in, split_keys
from corate.core.features import best_rows
from corate.core.measures import RESOLUTION
from corate.core.packing import INDEX, Array
from corate.core.scores import Scores


def plain(owners: Array, items: Array, scores: Array, support: Array | None = None) -> Candidates:
    """From pairs that come by owner, and from best to worst."""
    found = Candidates.of(Scores.plain(owners.astype(INDEX), items.astype(INDEX), scores))
    return found if support is None else replace(found, support=support)


def best_of(pairs: Pattern, scores: Array, depth: int) -> Candidates:
    """Each row's `depth` best entries, with ties to the lower item."""
    scores, indptr = np.round(scores * RESOLUTION) / RESOLUTION, pairs.indptr.astype(np.int64)
    depth = min(depth, int(pairs.lengths.max(initial=0)))
    best = best_rows(indptr, indptr[1:], pairs.indices, scores, depth)
    return plain(pairs.per_entry(pairs.ids)[best], pairs.indices[best], scores[best])


def summed(ids: Array, keys: Array, terms: Array) -> tuple[Pattern, Array]:
    """The distinct pairs, with a row for each of `ids`, and the sum of each pair's terms."""
    keys, pairs = np.unique(keys, return_inverse=True)
    rows, items = split_keys(keys)
    return Pattern(ids, indptr_in(ids, rows), items), np.bincount(pairs, terms, len(keys))
