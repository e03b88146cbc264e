"""Sparse rows in CSR form: the block that every stage works on.

Users and items are numbered in the order of their ids as text, so the lower number wins a tie.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import reduce
from typing import Self, TypeVar

import numpy as np
import pyarrow as pa

from corate.core.entries import find_keys, indptr_in, indptr_of, pair_keys, split_keys
from corate.core.lookup import SMALL_SPAN, distinct, places_in
from corate.core.packing import INDEX, Array, Packed


@dataclass(frozen=True)
class Pattern(Packed):
    """Row `ids[i]` holds `indices[indptr[i]:indptr[i + 1]]`. Ids ascend.

    A subclass's further arrays have an entry for each index, or are empty.
    """

    ids: Array
    indptr: Array
    indices: Array

    @property
    def size(self) -> int:
        return len(self.indices)

    @property
    def lengths(self) -> Array:
        return np.diff(self.indptr.astype(np.int64))

    def per_entry(self, per_row: Array) -> Array:
        return np.repeat(per_row, self.lengths)

    def row_sums(self, per_entry: Array) -> Array:
        sums = np.zeros(len(self.ids))
        filled = self.lengths > 0
        sums[filled] = np.add.reduceat(per_entry, self.indptr[:-1][filled])
        return sums

    def positions(self, ids: Array) -> Array:
        """Where each of `ids`, all of which are here, stands among the rows."""
        return places_in(self.ids, ids).view(INDEX)

    def holds(self, rows: Array, indices: Array) -> Array:
        """Which of the pairs are entries. Indices have to ascend within a row."""
        own = pair_keys(self.per_entry(self.ids), self.indices)
        return find_keys(own, pair_keys(rows, indices))[0]

    @property
    def pattern(self) -> "Pattern":
        return Pattern(self.ids, self.indptr, self.indices)

    def with_entries(self, ids: Array, indptr: Array, entries: Array | slice) -> Self:
        arrays = (getattr(self, field.name) for field in fields(self)[2:])
        return type(self)(ids, indptr, *(each[entries] if len(each) else each for each in arrays))

    def between(self, first: int, last: int) -> Self:
        """The rows at positions `first` up to, but without, `last`."""
        indptr = self.indptr[first : last + 1]
        entries = slice(int(indptr[0]), int(indptr[-1]))
        return self.with_entries(self.ids[first:last], indptr - indptr[0], entries)

    def like(self, other: "Pattern") -> Self:
        """The rows of `other`, all of which are here."""
        places = self.positions(other.ids)
        if len(places) and places[-1] - places[0] == len(places) - 1:
            return self.between(int(places[0]), int(places[-1]) + 1)
        return self.only(np.bincount(places, minlength=len(self.ids)) > 0)

    def only(self, rows: Array) -> Self:
        """The rows for which the mask `rows` is true."""
        indptr = indptr_of(self.lengths[rows])
        return self.with_entries(self.ids[rows], indptr, self.per_entry(rows))

    def where(self, entries: Array) -> Self:
        """Every row, with the entries for which the mask `entries` is true."""
        return self.with_entries(self.ids, indptr_of(entries)[self.indptr], entries)

    @classmethod
    def stacked(cls, blocks: Sequence[Self]) -> Self:
        """Blocks that cover separate ranges of ids, as one."""
        blocks = sorted(blocks, key=lambda block: block.ids[:1].tolist())
        if len(blocks) == 1:
            return blocks[0]
        ids, lengths = (np.concatenate([getattr(b, n) for b in blocks]) for n in ("ids", "lengths"))
        return cls(ids, indptr_of(lengths), *cls._joined_entries(blocks))

    @classmethod
    def _joined_entries(cls, blocks: Sequence[Self]) -> Iterable[Array]:
        return (np.concatenate([getattr(b, f.name) for b in blocks]) for f in fields(cls)[2:])

    @staticmethod
    def empty(ids: Array) -> "Pattern":
        return Pattern(ids, np.zeros(len(ids) + 1, INDEX), np.empty(0, INDEX))

    @classmethod
    def from_pairs(cls, ids: Array, rows: Array, indices: Array) -> "Pattern":
        """The distinct (row, column) pairs, which may come in any order."""
        rows, indices = split_keys(distinct(pair_keys(rows, indices)))
        return Pattern(ids, indptr_in(ids, rows), indices)


@dataclass(frozen=True)
class CSR(Pattern):
    """Entry j has the value `levels[codes[j]]`. Columns ascend within a row.

    Star ratings take one byte each this way, and a transform touches only their few levels.
    """

    codes: Array
    levels: Array

    @property
    def values(self) -> Array:
        return self.levels.take(self.codes)

    def with_entries(self, ids: Array, indptr: Array, entries: Array | slice) -> Self:
        codes, levels = self.codes[entries], self.levels
        if codes.dtype != np.uint8:
            codes, levels = encode(levels[codes])
        return type(self)(ids, indptr, self.indices[entries], codes, levels)

    def mapped(self, convert: Callable[[Array], Array]) -> "CSR":
        """With each value converted, at the cost of converting the levels."""
        return CSR(self.ids, self.indptr, self.indices, self.codes, convert(self.levels))

    def with_values(self, values: Array) -> "CSR":
        codes = np.arange(len(values), dtype=INDEX)
        return CSR(self.ids, self.indptr, self.indices, codes, values)

    def with_columns(self, columns: Array) -> "CSR":
        """Each index as its place among the sorted `columns`, or else as their number."""
        return replace(
            self, indices=places_in(columns, self.indices).view(INDEX).clip(max=len(columns))
        )

    def narrowed(self) -> "CSR":
        """With columns numbered anew, if an array with a place for each would be large."""
        wide = self.indices.max(initial=0) > SMALL_SPAN
        return self.with_columns(distinct(self.indices)) if wide else self

    @classmethod
    def _joined_entries(cls, blocks: Sequence[Self]) -> Iterable[Array]:
        indices = np.concatenate([block.indices for block in blocks])
        return indices, *join_codes([(block.codes, block.levels) for block in blocks])

    @staticmethod
    def coalesced(blocks: Iterable["CSR"], rows: int, entries: int) -> Iterator["CSR"]:
        """The blocks that have rows, with successive ones joined within these limits."""
        held: list[CSR] = []
        for block in (block for block in blocks if len(block.ids)):
            if held and not (
                held[-1].ids[-1] < block.ids[0]
                and block.ids[-1] - held[0].ids[0] < rows
                and sum(part.size for part in held) + block.size <= entries
            ):
                yield CSR.stacked(held)
                held = []
            held.append(block)
        if held:
            yield CSR.stacked(held)


Block = TypeVar("Block", bound=Pattern)


def abreast(pieces: list[tuple[int, Block]]) -> Block:
    """Join pieces that hold the same rows and, in the order of their keys, later columns."""
    parts = [block for _, block in sorted(pieces, key=lambda piece: piece[0])]
    indptr = indptr_of(reduce(np.add, (part.lengths for part in parts)))
    order, free, taken = np.empty(indptr[-1], INDEX), indptr[:-1].astype(np.int64), 0
    for part in parts:
        entries = np.arange(part.size)
        order[part.per_entry(free - part.indptr[:-1]) + entries] = entries + taken
        free, taken = free + part.lengths, taken + part.size
    kind = type(parts[0])
    joined = kind(parts[0].ids, indptr, *kind._joined_entries(parts))
    return joined.with_entries(joined.ids, indptr, order)


@dataclass(frozen=True)
class Histogram:
    """How many rows, or columns, there are of each length. It adds up across blocks."""

    lengths: Array
    counts: Array

    @staticmethod
    def of(lengths: Array, counts: Array | None = None) -> "Histogram":
        totals = np.bincount(lengths, counts)
        return Histogram(np.flatnonzero(totals), totals[totals > 0].astype(np.int64))

    def __add__(self, other: "Histogram") -> "Histogram":
        return Histogram.of(np.r_[self.lengths, other.lengths], np.r_[self.counts, other.counts])

    @property
    def filled(self) -> int:
        return int(self.counts[self.lengths > 0].sum())

    @property
    def entries(self) -> int:
        return int(self.lengths @ self.counts)

    @property
    def longest(self) -> int:
        return int(self.lengths.max(initial=0))

    def pairs(self, cap: int = 0) -> int:
        """The ordered pairs of entries within each: co-ratings, where these are columns."""
        partners = np.minimum(self.lengths, cap) if cap else self.lengths
        return int((self.lengths * self.counts.astype(np.float64)) @ partners)


def encode(values: Array) -> tuple[Array, Array]:
    """Codes and levels: a byte for each value where few are distinct, else the values as given."""
    if len(np.unique(values[:4096])) <= 256:
        encoded = pa.array(values, pa.float64()).dictionary_encode()
        if len(encoded.dictionary) <= 256:
            return encoded.indices.to_numpy().astype(np.uint8), encoded.dictionary.to_numpy().copy()
    return np.arange(len(values), dtype=INDEX), values.astype(np.float64)


def join_codes(parts: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Concatenate (codes, levels) pairs under one set of levels."""
    recoded, levels = encode(np.concatenate([levels for _, levels in parts]))
    tables = np.split(recoded, np.cumsum([len(levels) for _, levels in parts])[:-1])
    joined = [table.take(codes) for table, (codes, _) in zip(tables, parts, strict=True)]
    return np.concatenate(joined), levels


def fullest_first(column_counts: Array) -> Array:
    """A place for each column. With the fullest side by side, most uses stay in the cache."""
    places = np.empty(len(column_counts), INDEX)
    narrow = ~column_counts.clip(max=0xFFFF).astype(np.uint16)  # which sorts by radix
    places[np.argsort(narrow, kind="stable")] = np.arange(len(places))
    return places
