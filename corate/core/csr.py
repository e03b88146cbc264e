"""Sparse rows in CSR form: the block that every stage works on.

Users and items are numbered in the order of their ids as text, so the lower number wins a tie.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from corate.core.packing import INDEX, Array, Packed


@dataclass(frozen=True)
class Pattern(Packed):
    """Row `ids[i]` holds `indices[indptr[i]:indptr[i + 1]]`. Ids ascend."""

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
        lookup = np.zeros(int(self.ids.max(initial=0)) + 1, INDEX)
        lookup[self.ids] = np.arange(len(self.ids))
        return lookup.take(ids)

    def with_entries(self, ids: Array, indptr: Array, entries: Array | slice) -> Self:
        return type(self)(ids, indptr, self.indices[entries])

    def between(self, first: int, last: int) -> Self:
        """The rows at positions `first` up to, but without, `last`."""
        indptr = self.indptr[first : last + 1]
        entries = slice(int(indptr[0]), int(indptr[-1]))
        return self.with_entries(self.ids[first:last], indptr - indptr[0], entries)

    def like(self, other: "Pattern") -> Self:
        """The rows of `other`, whose ids are an unbroken range."""
        first = int(np.searchsorted(self.ids, other.ids[0]))
        return self.between(first, first + len(other.ids))

    def only(self, rows: Array) -> Self:
        """The rows for which the mask `rows` is true."""
        indptr = indptr_of(self.lengths[rows])
        return self.with_entries(self.ids[rows], indptr, self.per_entry(rows))

    def where(self, entries: Array) -> Self:
        """Every row, with the entries for which the mask `entries` is true."""
        return self.with_entries(self.ids, indptr_of(entries)[self.indptr], entries)

    @classmethod
    def from_pairs(cls, ids: Array, rows: Array, indices: Array) -> "Pattern":
        """The distinct (row, column) pairs, which may come in any order."""
        keys = np.sort(pair_keys(rows, indices))  # several times faster than np.unique
        rows, indices = split_keys(keys[np.diff(keys, prepend=-1) != 0])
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

    def with_levels(self, levels: Array) -> "CSR":
        return CSR(self.ids, self.indptr, self.indices, self.codes, levels)

    def with_values(self, values: Array) -> "CSR":
        codes = np.arange(len(values), dtype=INDEX)
        return CSR(self.ids, self.indptr, self.indices, codes, values)

    @staticmethod
    def stacked(blocks: Sequence["CSR"]) -> "CSR":
        """Blocks that cover separate ranges of ids, as one."""
        blocks = sorted(blocks, key=lambda block: block.ids[:1].tolist())
        if len(blocks) == 1:
            return blocks[0]
        return CSR(
            np.concatenate([block.ids for block in blocks]),
            indptr_of(np.concatenate([block.lengths for block in blocks])),
            np.concatenate([block.indices for block in blocks]),
            *join_codes([(block.codes, block.levels) for block in blocks]),
        )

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


def indptr_of(lengths: Array) -> Array:
    indptr = np.zeros(len(lengths) + 1, INDEX)
    np.cumsum(lengths, out=indptr[1:], dtype=INDEX)
    return indptr


def indptr_in(ids: Array, sorted_rows: Array) -> Array:
    """The row pointers for `ids`, given the row of each entry."""
    return np.append(np.searchsorted(sorted_rows, ids), len(sorted_rows)).astype(INDEX)


def fullest_first(column_counts: Array) -> Array:
    """A place for each column. With the fullest side by side, most uses stay in the cache."""
    return np.argsort(np.argsort(-column_counts)).astype(INDEX)


def ranks_within(owners: Array) -> Array:
    """1, 2, 3 and so on for the entries of each owner. `owners` is sorted."""
    places = np.arange(len(owners), dtype=np.int32)
    opens = np.diff(owners, prepend=owners[:1]) > 0
    return places + 1 - np.maximum.accumulate(places * opens)


def pair_keys(rows: Array, indices: Array) -> Array:
    """One integer for each pair, which sorts by row and then by column."""
    return rows.astype(np.int64) << 32 | indices


def split_keys(keys: Array) -> tuple[Array, Array]:
    return (keys >> 32).astype(INDEX), keys.astype(INDEX)
