"""Categories, numbers and ready-made vectors as features."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.core.packing import INDEX, Array, Packed
from corate.data.attributes import Categories, split_cells, without_currency
from corate.data.cells import NUMBER, as_numbers, stated
from corate.data.ids import encode_ids
from corate.errors import InputError, shown

if TYPE_CHECKING:
    from corate.data.interactions import Catalogue
    from corate.engine import Blocks, Broadcast
    from corate.stages.fields import Field

_VECTOR_MARKS = r"\s,;()\[\]"


@dataclass(frozen=True)
class FeatureEntries(Packed):
    items: Array
    features: Array
    values: Array

    @staticmethod
    def of(items: Array, features: Array, values: Array) -> FeatureEntries:
        used = values != 0
        return FeatureEntries(items[used].astype(INDEX), features[used].astype(INDEX), values[used])


@dataclass(frozen=True)
class Features:
    """Those of one column, numbered from 0 and not yet scaled."""

    names: pa.Array
    entries: Blocks[FeatureEntries]


def labelled(field: Field, values: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(field.name, values, "=")


def dimensions(field: Field, count: int) -> pa.Array:
    return pa.array([f"{field.name}[{place}]" for place in range(count)], pa.string())


def category_features(items: Catalogue, field: Field, cells: pa.Array) -> Features:
    categories = Categories.of(cells, field.separators)
    rows = categories.of_items
    entries = FeatureEntries.of(rows.per_entry(rows.ids), rows.indices, np.ones(rows.size))
    return Features(labelled(field, categories.names), items.table.engine.parallelize([entries]))


def number_features(
    items: Catalogue, field: Field, cells: pa.Array, decimal: str | None
) -> Features:
    cells = stated(cells)
    # The reader has already turned decimal commas into points.
    numbers, empty, doubtful = as_numbers(without_currency(cells), decimal and ".")
    for item in np.flatnonzero(~empty & (doubtful | ~np.isfinite(numbers)))[:1]:
        raise InputError(
            f"{items.name}: {field.name} holds {shown(cells[item].as_py())}, which is not a plain "
            f"number. Correct it, or set input.decimal or content.fields.{field.name}."
        )
    entries = quarter_turn(np.flatnonzero(~empty), numbers[~empty])
    names = labelled(field, pa.array(["low", "high"]))
    return Features(names, items.table.engine.parallelize([entries]))


def quarter_turn(items: Array, numbers: Array) -> FeatureEntries:
    """Lay the numbers, by rank, along an arc from "low" to "high".

    Under a cosine, one scaled value would make large numbers alike and small ones like nothing.
    """
    _, levels, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return FeatureEntries.of(items[:0], items[:0], numbers[:0])
    ranks = np.cumsum(counts) - counts / 2
    share = ((ranks - ranks[0]) / (ranks[-1] - ranks[0]))[levels]
    values = np.sin(np.pi / 2 * np.r_[1 - share, share])
    return FeatureEntries.of(np.tile(items, 2), np.repeat([0, 1], len(items)), values)


def vector_features(items: Catalogue, field: Field, ids: Broadcast[pa.Array]) -> Features:
    name = field.name
    examples = sorted(items.table.flat_map(lambda part: _by_length(part, name)).collect())
    lengths = sorted({length for length, _ in examples})
    advice = f"Correct it, or set content.fields.{name}=ignore."
    if -1 in lengths:
        item = shown(examples[0][1])
        raise InputError(f"{items.name}: {name} of item {item} is not a list of numbers. {advice}")
    if len(lengths) > 1:
        (fewest, one), (most, other) = examples[0], examples[-1]
        raise InputError(
            f"{items.name}: {name} of item {shown(one)} has {fewest} numbers, "
            f"but that of item {shown(other)} has {most}. {advice}"
        )

    def parse(part: pa.Table) -> FeatureEntries:
        rows, values = split_cells(part[name].combine_chunks(), _VECTOR_MARKS)
        places = np.arange(len(rows)) - np.searchsorted(rows, rows)
        numbers = encode_ids(part["item"], ids.value)[rows]
        return FeatureEntries.of(numbers, places, values.cast(pa.float64()).to_numpy())

    return Features(dimensions(field, max(lengths, default=0)), in_batches(items, name).map(parse))


def in_batches(items: Catalogue, name: str) -> Blocks[pa.Table]:
    """The ids and a column of long cells, in parts that stay small once the cells are split."""
    return items.table.flat_map(
        lambda part: map(pa.table, part.select(["item", name]).to_batches(4096))
    )


def _by_length(part: pa.Table, name: str) -> list[tuple[int, str]]:
    """An item for each length of vector, where -1 is the length of one that cannot be read."""
    examples: dict[int, str] = {}
    for batch in part.select(["item", name]).sort_by([("item", "descending")]).to_batches(4096):
        rows, values = split_cells(batch[name], _VECTOR_MARKS)
        lengths = np.bincount(rows, minlength=len(batch))
        readable = pc.if_else(pc.match_substring_regex(values, NUMBER), values, "nan")
        lengths[rows[~np.isfinite(readable.cast(pa.float64()).to_numpy())]] = -1
        examples.update(zip(lengths.tolist(), batch["item"].to_pylist(), strict=True))
    return [example for example in examples.items() if example[0]]
