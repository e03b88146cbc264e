"""Item profiles: a unit vector for each item, in which each column has its weight."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from corate.core.content import Vocabulary
from corate.core.csr import CSR, Histogram, encode
from corate.core.entries import indptr_in, pair_keys, route
from corate.core.packing import INDEX, Array
from corate.data.attributes import by_number
from corate.data.interactions import Catalogue
from corate.engine import Blocks, Broadcast, Cache
from corate.errors import InputError
from corate.settings import Settings
from corate.stages import features
from corate.stages.blocks import block_size, cut
from corate.stages.features import FeatureEntries, Features
from corate.stages.fields import Field, fields_of
from corate.stages.text import text_features

_RATINGS_PER_ENTRY = 4  # a profile's entry takes the room of this many ratings


@dataclass(frozen=True)
class ItemProfiles:
    blocks: Blocks[CSR]  # a row for each item of a range
    lengths: Array
    vocabulary: Broadcast[Vocabulary]
    names: Broadcast[pa.Array]
    attributes: Broadcast[pa.Array]  # as `names`, but a number's or a vector's are the column's
    fields: list[Field]


def item_profiles(
    items: Catalogue, ids: Broadcast[pa.Array], settings: Settings, cache: Cache
) -> ItemProfiles:
    fields = fields_of(items, settings.content).values()
    used = [field for field in fields if field.kind != "ignore" and field.weight]
    if not used:
        raise InputError(
            f"{items.name} has no column of categories, numbers, text or vectors to compare items "
            "by. Add one, or give a column's kind in content.fields."
        )
    columns = _features(items, used, ids, settings, cache)
    sizes = [len(column.names) for column in columns]
    firsts = np.cumsum([0, *sizes])
    parts = [
        _shifted(column.entries, first) for column, first in zip(columns, firsts, strict=False)
    ]
    entries = cache.persist(cache.engine.union(parts))
    item_count = len(ids.value)
    lengths, counts = _count_entries(entries, item_count, firsts[-1])

    most = max(block_size(cache.engine, settings) // _RATINGS_PER_ENTRY, 1)
    room = np.maximum(lengths, min(settings.neighbours.k, item_count) // 2 + 1)
    cuts = cut(room, Histogram.of(counts).pairs(), most, cache.engine.cores)
    weights = np.array([field.weight for field in used])

    def pack(index: int, own: list[FeatureEntries]) -> CSR:
        return profiles_of(np.arange(*cuts[index : index + 2], dtype=INDEX), own, firsts, weights)

    blocks = cache.engine.cogroup(len(cuts) - 1, pack, entries.flat_map(lambda p: _split(p, cuts)))

    names = pa.concat_arrays([column.names for column in columns])
    column_of = np.repeat(np.arange(len(used)), sizes)
    is_dense = np.array([_is_dense(field, settings) for field in used])[column_of]
    rarity = np.where(is_dense, 1.0, np.log((np.count_nonzero(lengths) + 1) / counts.clip(min=1)))
    attribute = np.where(is_dense, firsts[column_of], np.arange(len(names))).astype(INDEX)
    labels = pa.concat_arrays([names, pa.array([field.name for field in used])])
    labels = labels.take(np.where(is_dense, len(names) + column_of, attribute))
    shared = cache.broadcast(Vocabulary(counts, rarity, attribute)), cache.broadcast(names)
    return ItemProfiles(cache.compute(blocks), lengths, *shared, cache.broadcast(labels), used)


def profiles_of(ids: Array, parts: list[FeatureEntries], firsts: Array, weights: Array) -> CSR:
    """Column c has the features from `firsts[c]` on, and the squared length `weights[c]`."""
    parts = [FeatureEntries.of(np.empty(0), np.empty(0), np.empty(0)), *parts]
    arrays = zip(*((part.items, part.features, part.values) for part in parts), strict=True)
    items, columns, values = map(np.concatenate, arrays)
    order = np.argsort(pair_keys(items, columns))
    items, columns, values = items[order], columns[order], values[order]

    fields = np.searchsorted(firsts, columns, "right") - 1
    rows = (items - ids[0]).astype(np.int64)
    values = _unit(values, rows * len(weights) + fields) * np.sqrt(weights)[fields]
    return CSR(ids, indptr_in(ids, items), columns, *encode(_unit(values, rows)))


def _unit(values: Array, groups: Array) -> Array:
    return values / np.sqrt(np.bincount(groups, values * values))[groups]


def _features(
    items: Catalogue,
    fields: list[Field],
    ids: Broadcast[pa.Array],
    settings: Settings,
    cache: Cache,
) -> list[Features]:
    short = ("category", "number")
    cells = by_number(items, [field.name for field in fields if field.kind in short], ids.value)

    def of(field: Field) -> Features:
        if field.kind == "category":
            return features.category_features(items, field, cells[field.name].chunk(0))
        if field.kind == "number":
            column = cells[field.name].chunk(0)
            return features.number_features(items, field, column, settings.input.decimal)
        if field.kind == "vector":
            return features.vector_features(items, field, ids)
        return text_features(items, field, ids, settings.content, cache)

    return list(map(of, fields))


def _is_dense(field: Field, settings: Settings) -> bool:
    embedded = field.kind == "text" and settings.content.text == "word2vec"
    return embedded or field.kind in ("number", "vector")


def _shifted(entries: Blocks[FeatureEntries], first: int) -> Blocks[FeatureEntries]:
    return entries.map(
        lambda part: FeatureEntries(part.items, part.features + INDEX(first), part.values)
    )


def _count_entries(
    entries: Blocks[FeatureEntries], item_count: int, feature_count: int
) -> list[Array]:
    """The number of entries of each item, and of each feature."""

    def count(_: int, parts: Iterator[FeatureEntries]) -> list[Array]:
        counts = np.zeros(item_count + feature_count, np.int64)
        for part in parts:
            counts += np.bincount(np.r_[part.items, part.features + item_count], None, len(counts))
        return [counts]

    return np.split(entries.map_partitions(count).reduce(np.add), [item_count])


def _split(part: FeatureEntries, cuts: Array) -> Iterator[tuple[int, FeatureEntries]]:
    for block, places in route(np.searchsorted(cuts, part.items, "right") - 1):
        yield block, FeatureEntries(part.items[places], part.features[places], part.values[places])
