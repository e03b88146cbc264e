"""The offered items in order of popularity: all together, and a shelf for each category."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from corate.content.categories import Categories
from corate.content.columns import by_number, column_named
from corate.content.fields import fields_of
from corate.core.csr import Pattern, indptr_of
from corate.core.measures import settle
from corate.core.packing import INDEX, Array
from corate.errors import InputError

if TYPE_CHECKING:
    from corate.content.fields import Field
    from corate.input import Catalogue, Sources
    from corate.settings import Settings
    from corate.stages.matrix import Matrix

EVERYTHING, UNCAPPED, FIRST_CATEGORY = range(3)


@dataclass(frozen=True)
class Shelves:
    order: Array  # the offered items, most popular first
    popularity: Array  # of each item, as a share of the highest
    places: Pattern  # each shelf's places in `order`
    names: pa.Array  # each shelf's category
    capped: Pattern  # each item's shelves that the cap counts
    declared: Pattern  # each user's shelves

    @staticmethod
    def of(
        popularity: Array,
        offered: Array,
        user_count: int,
        columns: dict[str, Categories],
        capped_column: str | None,
        declarations: dict[str, pa.Array],
    ) -> Shelves:
        shares = np.vectorize(settle, [float])(popularity / (popularity.max() or 1.0))
        order = np.argsort(-shares, kind="stable").astype(INDEX)
        order = order[offered[order]]
        place_of = np.zeros(len(offered), INDEX)
        place_of[order] = np.arange(len(order))

        nothing = np.empty(0, INDEX), np.empty(0, INDEX)
        names, capped = pa.nulls(FIRST_CATEGORY, pa.string()), _rows(len(offered), [nothing])
        stocked: list[tuple[Array, Array]] = [(np.full(len(order), EVERYTHING), order)]
        declared = [nothing]
        for name, categories in columns.items():
            items = categories.of_items
            shelves = items.columns + INDEX(len(names))
            stocked.append((shelves, items.per_entry(items.ids)))
            if name == capped_column:
                capped = Pattern(items.ids, items.indptr, shelves)
                loose = np.flatnonzero(items.lengths == 0)
                stocked.append((np.full(len(loose), UNCAPPED), loose))
            if name in declarations:
                users, liked = categories.named_in(declarations[name])
                declared.append((users, liked + len(names)))
            names = pa.concat_arrays([names, categories.names])

        placed = [(on[offered[items]], place_of[items[offered[items]]]) for on, items in stocked]
        places = _rows(len(names), placed)
        return Shelves(order, shares, places, names, capped, _rows(user_count, declared))


def stock_shelves(matrix: Matrix, offered: Array, sources: Sources, settings: Settings) -> Shelves:
    items, users, cap = sources.items, sources.users, settings.rules.max_per_category
    if cap and items is None:
        raise InputError("rules.max_per_category needs the items' categories. Give --items.")
    columns, capped, declarations = {}, None, {}
    shared = [c for c in users.columns[1:] if c in items.columns] if users and items else []
    if items and (cap or shared):
        fields = fields_of(items, settings.content)
        capped = _capped_column(items, fields, settings.rules.category) if cap else None
        shared = [name for name in shared if fields[name].kind == "category"]
        names = [name for name in fields if name in (capped, *shared)]
        cells = by_number(items, names, matrix.items.ids.value)
        for name in names:
            columns[name] = Categories.of(cells[name].chunk(0), fields[name].separators)
    if users and shared:
        cells = by_number(users, shared, matrix.users.ids.value)
        declarations = {name: cells[name].chunk(0) for name in shared}
    return Shelves.of(matrix.popularity, offered, len(matrix.users), columns, capped, declarations)


def _capped_column(items: Catalogue, fields: dict[str, Field], chosen: str | None) -> str:
    if chosen:
        return column_named(items, chosen, "rules.category")
    candidates = [name for name, field in fields.items() if field.kind == "category"]
    usual = [name for name in candidates if name in ("category", "categories", "genre", "genres")]
    if len(usual or candidates) != 1:
        raise InputError(
            f"rules.max_per_category: which column of {items.name} holds the categories? "
            f"Set rules.category to one of: {', '.join(candidates or fields)}."
        )
    return (usual or candidates)[0]


def _rows(count: int, pairs: list[tuple[Array, Array]]) -> Pattern:
    ids = np.arange(count, dtype=INDEX)
    rows, columns = map(np.concatenate, zip(*pairs, strict=True))
    if not len(rows):
        return Pattern(ids, indptr_of(np.zeros(count, INDEX)), np.empty(0, INDEX))
    return Pattern.from_pairs(ids, rows, columns)
