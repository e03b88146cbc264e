"""Compiled loops over ids as UTF-8, whose bytes sort as their characters do."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corate.core.compiled import inlined, kernel, signed
from corate.core.packing import INDEX, Array


class _Texts(NamedTuple):
    """Text i is `data[offsets[i]:offsets[i + 1]]`."""

    offsets: Array
    data: Array


def hash_ids(ids: pa.Array) -> Array:
    """64 bits for each id: FNV-1a, then `mixed`."""
    return mixed(_hash(_texts(ids)))


def mixed(bits: Array) -> Array:
    """SplitMix64's finaliser."""
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


def ranges_of(ids: pa.Array, bounds: pa.Array) -> Array:
    """For each id, how many of the sorted `bounds` are at or below it."""
    return _ranges(_texts(ids), _texts(bounds)) if len(bounds) else np.zeros(len(ids), INDEX)


def _texts(ids: pa.Array) -> _Texts:
    _, offsets, data = ids.cast(pa.string()).buffers()
    span = np.frombuffer(offsets or bytes(4), np.int32)[ids.offset : ids.offset + len(ids) + 1]
    texts = _Texts(span, np.frombuffer(data or b"", np.uint8))
    for array in texts:  # one signature to compile, whoever owns the memory
        array.flags.writeable = False
    return texts


@kernel
def _hash(texts: _Texts) -> Array:
    hashes = np.empty(len(texts.offsets) - 1, np.uint64)
    for row in range(len(hashes)):
        bits = np.uint64(0xCBF29CE484222325)
        for at in range(texts.offsets[row], texts.offsets[row + 1]):
            bits = (bits ^ np.uint64(texts.data[at])) * np.uint64(0x100000001B3)
        hashes[row] = bits
    return hashes


@inlined
def _is_below(texts: _Texts, row: int, others: _Texts, other: int) -> bool:
    first, start = signed(texts.offsets[row]), signed(others.offsets[other])
    length, other_length = texts.offsets[row + 1] - first, others.offsets[other + 1] - start
    for at in range(min(length, other_length)):
        if texts.data[first + at] != others.data[start + at]:
            return texts.data[first + at] < others.data[start + at]
    return length < other_length


@kernel
def _ranges(texts: _Texts, bounds: _Texts) -> Array:
    ranges = np.empty(len(texts.offsets) - 1, INDEX)
    for row in range(len(ranges)):
        low, high = 0, len(bounds.offsets) - 1
        while low < high:
            middle = (low + high) // 2
            if _is_below(texts, row, bounds, middle):
                high = middle
            else:
                low = middle + 1
        ranges[row] = low
    return ranges
