"""Between ids as text and the numbers that stand for them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.core.packing import Array
from corate.core.text_ids import hash_ids

_SAMPLED = 1 << 15


@dataclass(frozen=True)
class IdCounts:
    ids: pa.Array
    counts: Array

    @staticmethod
    def of(column: pa.Array | pa.ChunkedArray) -> IdCounts:
        coded = dictionary_of(column)
        counts = np.bincount(coded.indices.to_numpy(), minlength=len(coded.dictionary))
        return IdCounts(coded.dictionary.filter(counts > 0), counts[counts > 0])

    @staticmethod
    def merged(parts: Sequence[IdCounts]) -> IdCounts:
        coded = pa.chunked_array([part.ids.cast(pa.string()) for part in parts], pa.string())
        coded = dictionary_of(coded)
        counts = np.concatenate([np.empty(0), *(part.counts for part in parts)])
        return IdCounts(coded.dictionary, np.bincount(coded.indices, counts).astype(np.int64))

    def take(self, places: Array) -> IdCounts:
        return IdCounts(self.ids.take(places), self.counts[places])

    def sorted(self) -> IdCounts:
        return self.take(pc.sort_indices(self.ids).to_numpy())

    def sample(self) -> IdCounts:
        """The ids with the lowest hashes. A sample of merged samples is one of the whole, with
        whole counts (the bottom-k sketch)."""
        if len(self.ids) <= _SAMPLED:
            return self
        return self.take(np.argpartition(hash_ids(self.ids), _SAMPLED)[:_SAMPLED])

    def sampled_share(self) -> float:
        """Of a sample: about what share of all ids it holds."""
        return 1.0 if len(self.ids) < _SAMPLED else float(hash_ids(self.ids).max()) / 2.0**64


def dictionary_of(column: pa.Array | pa.ChunkedArray) -> pa.DictionaryArray:
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column.dictionary_encode()


def encode_ids(column: pa.Array | pa.ChunkedArray, ids: pa.Array) -> Array:
    """The place in `ids` of each value, or -1 for an unknown one."""
    coded = dictionary_of(column)
    # Hash the short list and probe it with the long one.
    found = pc.index_in(ids, coded.dictionary.cast(pa.string())).fill_null(-1).to_numpy()
    numbers = np.full(len(coded.dictionary) + 1, -1, np.int32)
    numbers[found] = np.arange(len(ids))
    return numbers.take(coded.indices.to_numpy())


def decode_ids(numbers: Array, ids: pa.Array) -> pa.Array:
    """The ids at those places, as a dictionary array where that saves work."""
    first, last = (int(numbers.min()), int(numbers.max())) if len(numbers) else (0, -1)
    if 4 * (last - first) >= len(numbers):
        return ids.take(numbers)
    used = pa.concat_arrays([ids[first : last + 1]])  # a copy: a slice would pickle all the ids
    return pa.DictionaryArray.from_arrays((numbers - first).astype(np.int32), used, safe=False)
