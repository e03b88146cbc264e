"""Entries that belong to rows, as flat arrays. It is plain NumPy, so MapReduce shares it."""

from collections.abc import Iterator

import numpy as np

from corate.core.packing import INDEX, Array


def indptr_of(lengths: Array) -> Array:
    indptr = np.zeros(len(lengths) + 1, INDEX)
    np.cumsum(lengths, out=indptr[1:], dtype=INDEX)
    return indptr


def indptr_in(ids: Array, sorted_rows: Array) -> Array:
    """The row pointers for `ids`, given the row of each entry."""
    return np.append(np.searchsorted(sorted_rows, ids), len(sorted_rows)).astype(INDEX)


def ranks_within(owners: Array) -> Array:
    """1, 2, 3 and so on for the entries of each owner. `owners` is sorted."""
    places = np.arange(len(owners), dtype=np.int32)
    opens = np.diff(owners, prepend=owners[:1]) > 0
    return places + 1 - np.maximum.accumulate(places * opens)


def leading(owners: Array, others: Array, scores: Array, count: int) -> Array:
    """The places of each owner's `count` best entries, in order. Ties go to the lower other."""
    order = np.lexsort((others, -scores, owners))
    return order[ranks_within(owners[order]) <= count]


def pair_keys(rows: Array, indices: Array) -> Array:
    """One integer for each pair, which sorts by row and then by column."""
    return rows.astype(np.int64) << 32 | indices


def split_keys(keys: Array) -> tuple[Array, Array]:
    return (keys >> 32).astype(INDEX), keys.astype(INDEX)


def find_keys(ascending: Array, keys: Array) -> tuple[Array, Array]:
    """Which of `keys` are among the `ascending` ones, and a place for each, which holds if so."""
    places = np.searchsorted(ascending, keys)
    return np.append(ascending, np.iinfo(np.int64).max)[places] == keys, places


def route(blocks: Array) -> Iterator[tuple[int, Array]]:
    """For each number that occurs in `blocks`: that number, and the places at which it does."""
    narrow = blocks.astype(np.min_scalar_type(blocks.max(initial=0)))  # which sorts by radix
    order = np.argsort(narrow, kind="stable")
    for block, places in enumerate(np.split(order, np.cumsum(np.bincount(narrow))[:-1])):
        if len(places):
            yield block, places
