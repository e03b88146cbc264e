"""Who and what is in the log. Ids are numbered here, in their order as text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.core.csr import encode
from corate.core.packing import Array
from corate.core.scale import Extremes
from corate.data.interactions import Interactions
from corate.spark.grid import summed


@dataclass(frozen=True)
class IdCounts:
    ids: pa.Array
    counts: Array

    @staticmethod
    def of(column: pa.ChunkedArray) -> IdCounts:
        coded = column.combine_chunks()
        counts = np.bincount(coded.indices.to_numpy(), minlength=len(coded.dictionary))
        return IdCounts(coded.dictionary.filter(counts > 0), counts[counts > 0])

    @staticmethod
    def merged(parts: Sequence[IdCounts]) -> IdCounts:
        coded = pa.concat_arrays([part.ids.cast(pa.string()) for part in parts]).dictionary_encode()
        counts = np.concatenate([part.counts for part in parts])
        return IdCounts(coded.dictionary, np.bincount(coded.indices, counts).astype(np.int64))

    def numbered(self, others: pa.Array | None) -> IdCounts:
        """With the `others`, who may have no rows, and sorted."""
        whole = self
        if others is not None:
            whole = IdCounts.merged([self, IdCounts(others, np.zeros(len(others)))])
        order = pc.sort_indices(whole.ids).to_numpy()
        return IdCounts(whole.ids.cast(pa.string()).take(order), whole.counts[order])


@dataclass(frozen=True)
class Census:
    users: IdCounts
    items: IdCounts
    values: Extremes  # these two are of the rows that are learned from
    newest: float

    @staticmethod
    def merged(parts: Sequence[Census]) -> Census:
        return Census(
            IdCounts.merged([part.users for part in parts]),
            IdCounts.merged([part.items for part in parts]),
            sum((part.values for part in parts[1:]), parts[0].values),
            max(part.newest for part in parts),
        )


def take_census(log: Interactions) -> Census:
    return summed(log.chunks.mapPartitions(_count), lambda a, b: Census.merged([a, b]))


def coded_values(chunk: pa.Table) -> tuple[Array, Array]:
    """A chunk's values as codes and levels. Where it has none, each row counts 1."""
    if "value" not in chunk.column_names:
        return np.zeros(len(chunk), np.uint8), np.ones(1)
    values = chunk["value"].combine_chunks()
    if not pa.types.is_dictionary(values.type):
        return encode(values.to_numpy())
    codes, levels = values.indices.to_numpy(), values.dictionary.to_numpy()
    return (codes.astype(np.uint8), levels) if len(levels) <= 256 else encode(levels[codes])


def _count(chunks: Iterable[pa.Table]) -> Iterator[Census]:
    nobody = IdCounts(pa.array([], pa.string()), np.empty(0, np.int64))
    parts = [Census(nobody, nobody, Extremes.of(np.empty(0)), -np.inf)]
    for chunk in filter(len, chunks):
        learned = chunk.filter(chunk["learn"]) if "learn" in chunk.column_names else chunk
        codes, levels = coded_values(learned)
        times = learned["time"].to_numpy() if "time" in chunk.column_names else np.empty(0)
        values = Extremes.of(levels, np.bincount(codes, minlength=len(levels)))
        newest = float(np.fmax.reduce(times, initial=-np.inf))
        parts.append(Census(IdCounts.of(chunk["user"]), IdCounts.of(chunk["item"]), values, newest))
        if len(parts) > 8:
            parts = [Census.merged(parts)]
    yield Census.merged(parts)
