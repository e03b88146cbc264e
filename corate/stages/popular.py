"""What fills a short list: popular items, first of the categories that its user declared."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from corate.core.csr import Pattern
from corate.core.packing import INDEX, Array
from corate.core.popular import FIRST_CATEGORY, Popular
from corate.data.attributes import Categories, by_number, column_named
from corate.data.ids import encode_ids
from corate.data.interactions import Catalogue, Sources
from corate.data.matrix import Matrix, UserBlock
from corate.errors import InputError
from corate.settings import Settings
from corate.stages.fields import Field, fields_of


@dataclass(frozen=True)
class Groups:
    """The categories of some columns of the catalogue, as the groups of `Popular`."""

    columns: dict[str, Categories]
    capped_column: str | None = None
    declared_columns: tuple[str, ...] = ()  # those that the users' table has too

    @property
    def names(self) -> pa.Array:
        unnamed = pa.nulls(FIRST_CATEGORY, pa.string())
        return pa.concat_arrays([unnamed, *(each.names for each in self.columns.values())])

    def popular(self, popularity: Array, offered: Array) -> Popular:
        pairs = [
            (
                each.of_items.per_entry(each.of_items.ids),
                each.of_items.indices + self._span(name)[0],
            )
            for name, each in self.columns.items()
            if len(each.names)
        ]
        categories = _pattern(np.arange(len(offered), dtype=INDEX), pairs)
        capped = self._span(self.capped_column) if self.capped_column else range(0)
        return Popular.of(popularity, offered, categories, len(self.names), capped)

    def declared(self, block: UserBlock, users: pa.Table | None) -> Pattern:
        """Each of the block's users' groups, given their rows of the users' table."""
        pairs = []
        for name in self.declared_columns if users is not None else ():
            rows, liked = self.columns[name].named_in(users[name].chunk(0))  # type: ignore[index]
            owners = block.ratings.ids[encode_ids(users["user"], block.user_ids)[rows]]  # type: ignore[index]
            pairs.append((owners, liked + self._span(name).start))
        return _pattern(block.ratings.ids, pairs)

    def _span(self, column: str) -> range:
        first = FIRST_CATEGORY
        for name, categories in self.columns.items():
            if name == column:
                break
            first += len(categories.names)
        return range(first, first + len(self.columns[column].names))


def category_groups(matrix: Matrix, sources: Sources, settings: Settings) -> Groups:
    items, users, cap = sources.items, sources.users, settings.rules.max_per_category
    if cap and items is None:
        raise InputError("rules.max_per_category needs the items' categories. Give --items.")
    shared = [c for c in users.columns[1:] if c in items.columns] if users and items else []
    if not (items and (cap or shared)):
        return Groups({})
    fields = fields_of(items, settings.content)
    capped = _capped_column(items, fields, settings.rules.category) if cap else None
    shared = [name for name in shared if fields[name].kind == "category"]
    names = [name for name in fields if name in (capped, *shared)]
    cells = by_number(items, names, matrix.items.ids.value)
    columns = {name: Categories.of(cells[name].chunk(0), fields[name].separators) for name in names}
    return Groups(columns, capped, tuple(shared))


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


def _pattern(ids: Array, pairs: list[tuple[Array, Array]]) -> Pattern:
    nothing = np.empty(0, INDEX), np.empty(0, INDEX)
    return Pattern.from_pairs(ids, *map(np.concatenate, zip(nothing, *pairs, strict=True)))
