"""Which columns of the catalogue are categories, numbers, text or vectors."""

from __future__ import annotations

import re
import zlib
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.data.attributes import (
    ANY_SEPARATOR,
    column_named,
    split_cells,
    without_currency,
)
from corate.data.cells import NUMBER, stated

if TYPE_CHECKING:
    from corate.data.interactions import Catalogue
    from corate.settings.catalogue import ContentSettings, FieldKind

_SURE_SEPARATOR = "|｜、"
_SAMPLE = 500
_MOST = 0.9
_TEXT_WEIGHT = 2.0
_CATEGORY_BYTES = 30  # longer values are prose, unless they recur
_TITLE = re.compile(r"((item|product|movie|book)[ _-]?)?(title|name)|标题|名称|书名|片名|商品名称?")
_PROSE = re.compile(r"description|summary|overview|plot|synopsis|abstract|\btext\b|简介|描述")
_CATEGORY = re.compile(r"genre|categor|\btags?\b|brand|分类|类别|类型|标签|品牌")
_CODE = re.compile(r"(\b|_|db)id$|code$|^(ean|upc|gtin|isbn)\d*$")
_STOCK = re.compile(r"stock|inventory|availab|quantity|\bqty\b|\bactive\b|库存")
_LINK_OR_TIME = r"^(https?://|\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4})"
_VECTOR = r"^[\[(]?\s*([-+]?[\d.]+([eE][-+]?\d+)?[\s,;]+)+[-+]?[\d.]+([eE][-+]?\d+)?\s*[\])]?$"
_GROUPED_NUMBER = r"^[-+]?\d+(,\d+)+(\.\d+)?$"


@dataclass(frozen=True)
class Field:
    name: str
    kind: FieldKind
    weight: float
    separators: str  # between the categories of one cell


def title_column(items: Catalogue, chosen: str | None) -> str | None:
    if chosen:
        return column_named(items, chosen, "input.items_title")
    return next((name for name in items.columns[1:] if _TITLE.fullmatch(name)), None)


def check_names(items: Catalogue, settings: ContentSettings) -> None:
    for setting in ("fields", "weights"):
        for name in getattr(settings, setting):
            column_named(items, name, f"content.{setting}")


def fields_of(items: Catalogue, settings: ContentSettings) -> dict[str, Field]:
    """Kinds are told from a sample that depends only on the ids, not on their order."""
    samples = items.table.map(_sampled).reduce(_merged)
    fields = {}
    for name in items.columns[1:]:
        cells = samples[name]["cell"].combine_chunks()
        kind = settings.fields.get(name) or kind_of(name, cells)
        weight = settings.weights.get(name, _TEXT_WEIGHT if kind == "text" else 1.0)
        fields[name] = Field(name, kind, weight, separators_of(cells))
    return fields


def kind_of(name: str, cells: pa.Array) -> FieldKind:
    cells = without_currency(cells)

    def mostly(pattern: str) -> bool:
        return pc.sum(pc.match_substring_regex(cells, pattern)).as_py() >= _MOST * len(cells)

    if not len(cells) or _STOCK.search(name) or mostly(_LINK_OR_TIME):
        return "ignore"
    if _TITLE.fullmatch(name):
        return "text"
    if mostly(f"{NUMBER}|{_GROUPED_NUMBER}"):
        if _CATEGORY.search(name):
            return "category"
        if _CODE.search(name):  # a code that no two items share says nothing
            return "category" if len(cells.unique()) < _MOST * len(cells) else "ignore"
        return "number"
    if mostly(_VECTOR) and not _CATEGORY.search(name):
        return "vector"
    if _PROSE.search(name):
        return "text"
    _, values = split_cells(cells, _SURE_SEPARATOR)
    short = pc.mean(pc.binary_length(values), min_count=0).as_py() <= _CATEGORY_BYTES
    recurring = 2 * len(values.unique()) <= len(values)
    return "category" if short or recurring or _CATEGORY.search(name) else "text"


def separators_of(cells: pa.Array) -> str:
    """A comma lists categories, as in "Action, Comedy", if its parts recur; not in "Acme, Inc."."""
    sure, loose = (split_cells(cells, marks)[1] for marks in (_SURE_SEPARATOR, ANY_SEPARATOR))
    listing = len(sure) <= len(cells) and len(loose.unique()) <= len(sure.unique())
    return ANY_SEPARATOR if listing else _SURE_SEPARATOR


def _sampled(part: pa.Table) -> dict[str, pa.Table]:
    draws = np.array([zlib.crc32(id_.encode()) for id_ in part.column(0).to_pylist()], np.int64)
    return {
        name: _first(pa.table({"draw": draws, "cell": stated(part[name])}).drop_null())
        for name in part.column_names[1:]
    }


def _merged(one: dict[str, pa.Table], other: dict[str, pa.Table]) -> dict[str, pa.Table]:
    return {name: _first(pa.concat_tables([one[name], other[name]])) for name in one}


def _first(sample: pa.Table) -> pa.Table:
    order = pc.sort_indices(sample, [("draw", "ascending"), ("cell", "ascending")])
    return sample.take(order[:_SAMPLE])
