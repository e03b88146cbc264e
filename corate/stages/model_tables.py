"""What a run keeps so that `corate.load` can make a list on demand.

These tables name an item by its number: its row in `model_items`. Their parts are small, as each
becomes a row group, and one list reads only the groups that it needs.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, fields
from typing import Any

import numpy as np
import pyarrow as pa

from corate.core.csr import Pattern
from corate.core.links import Link, Links
from corate.core.packing import Array
from corate.core.ranker import Ranker
from corate.core.signals import Signal
from corate.core.top_n import TopN
from corate.core.visits import Visits
from corate.data.matrix import Matrix, UserBlock
from corate.engine import Blocks, Broadcast, Cache, Table
from corate.settings import Settings
from corate.stages.rank import RankStage
from corate.stages.tables import in_parts

_LINKS_IN_A_PART, _PAIRS_IN_A_PART = 1 << 12, 1 << 15
_NUMBERS, _FLOATS, _DOUBLES = (pa.list_(kind) for kind in (pa.int32(), pa.float32(), pa.float64()))
# A row's uint32 targets and float32 values are bytes, which take half the time of lists.
_LINKS = pa.schema({"row": pa.int64(), "targets": pa.binary(), "values": pa.binary()})
_PAIRS = {"user": pa.string(), "items": _NUMBERS, "values": _DOUBLES, "barred": _NUMBERS}
_VISITS = {
    "indices": _NUMBERS,
    "back": _NUMBERS,
    "times": _DOUBLES,
    "preferences": _FLOATS,
    "sales": pa.list_(pa.bool_()),
}


def model_tables(
    matrix: Matrix,
    stage: RankStage | None,
    top_n: Broadcast[TopN],
    blocked: Array,
    settings: Settings,
    facts: dict[str, Any],
    cache: Cache,
) -> dict[str, Table]:
    """`facts` gains what is no table. Without a `stage`, lists will be made by item affinity."""
    output = settings.output
    has_item_neighbours = "item" in settings.axes or settings.method == "content"
    if not (output.neighbours and output.lists and has_item_neighbours):
        return {}
    if stage and Signal.ITEM not in stage.ranker.signals:
        stage = None
    ranker = stage.ranker if stage else None
    facts["model"] = {"scale": asdict(matrix.scale), "ranker": ranker and _describe(ranker)}
    found = {"model_items": _item_table(matrix, ranker, top_n, blocked, cache)}
    if stage:
        facts["model"]["most_links"] = stage.links.size
        found["model_links"] = Table(stage.links.blocks.flat_map(_link_parts), _LINKS)
    if output.history:
        visits = stage.evidence.map(lambda own: own.visits) if stage and matrix.has_times else None
        found["model_users"] = _user_table(matrix, visits)
    return found


def _describe(ranker: Ranker) -> dict[str, Any]:
    assert ranker.on_demand_weights is not None
    return {
        "signals": [signal.name.lower() for signal in ranker.signals],
        "links": [kind.name.lower() for kind in Link],
        "features": ranker.feature_names,
        "item_features": list(ranker.items.names),
        "popularities": list(ranker.items.popularities),
        "now": ranker.now,
        "quota": ranker.quota,
        "weights": {name: each.tolist() for name, each in vars(ranker.on_demand_weights).items()},
    }


def _item_table(
    matrix: Matrix, ranker: Ranker | None, top_n: Broadcast[TopN], blocked: Array, cache: Cache
) -> Table:
    columns = {"blocked": blocked, "raters": matrix.items.counts.astype(np.int64)}
    if ranker:
        items = ranker.items
        arrays = {name: each for name, each in vars(items).items() if isinstance(each, np.ndarray)}
        columns |= {"bonus": ranker.bonus} | {f"feature_{name}": a for name, a in arrays.items()}
    ids, shared = matrix.items.ids, cache.broadcast(columns)

    def decode(_: int) -> pa.Table:
        popular, offered = top_n.value.popular, np.zeros(len(ids.value), bool)
        offered[popular.order] = True
        own = {name: _as_column(each) for name, each in shared.value.items()}
        rules = {"offered": offered, "capped": _lists(popular.capped, popular.capped.indices)}
        return pa.table({"item": ids.value, "popularity": popular.shares, **rules, **own})

    kinds = {"item": pa.string(), "popularity": pa.float64(), "offered": pa.bool_()}
    kinds |= {"capped": _NUMBERS} | {name: _as_column(c[:0]).type for name, c in columns.items()}
    return Table(matrix.engine.parallelize([0]).map(decode), pa.schema(kinds))


def _link_parts(block: Links) -> Iterator[pa.Table]:
    for part in in_parts(block, _LINKS_IN_A_PART):
        if not part.values.all():
            part = part.where(part.values != 0)
        offsets = pa.py_buffer(part.indptr.astype(np.int32) * 4)
        cells = (
            pa.Array.from_buffers(pa.binary(), len(part.ids), [None, offsets, pa.py_buffer(each)])
            for each in (part.indices.astype("<u4"), part.values.astype("<f4"))
        )
        yield pa.table([part.ids.astype(np.int64), *cells], schema=_LINKS)


def _user_table(matrix: Matrix, visits: Blocks[Any] | None) -> Table:
    """A user is `barred` from their own items if that is null."""
    names = [field.name for field in fields(Visits)[2:]] if visits else []
    schema = pa.schema(_PAIRS | {f"visit_{name}": _VISITS[name] for name in names})

    def decode(pair: tuple[UserBlock, Visits | None]) -> Iterator[pa.Table]:
        block, own = pair
        for part in in_parts(block.ratings, _PAIRS_IN_A_PART):
            first = int(part.ids[0] - block.ratings.ids[0])
            span, barred = (first, first + len(part.ids)), pa.nulls(len(part.ids), _NUMBERS)
            if block.barred:
                barred = _lists(kept_out := block.barred.between(*span), kept_out.indices)
            columns = [_lists(part, part.indices), _lists(part, part.values), barred]
            if own:
                rows = own.between(*span)
                columns += [_lists(rows, getattr(rows, name)) for name in names]
            yield pa.table([block.user_ids[slice(*span)], *columns], schema.names)

    if visits is None:
        return Table(matrix.blocks.map(lambda block: (block, None)).flat_map(decode), schema)
    return Table(matrix.blocks.zip(visits, lambda *pair: pair).flat_map(decode), schema)


def _as_column(values: Array) -> pa.Array:
    if values.ndim == 1:
        return pa.array(values)
    offsets = np.arange(len(values) + 1, dtype=np.int32) * values.shape[1]
    return pa.ListArray.from_arrays(offsets, values.ravel())


def _lists(rows: Pattern, entries: Array) -> pa.Array:
    """Spark has no unsigned integers."""
    entries = entries.astype(np.int32) if entries.dtype.kind in "iu" else entries
    return pa.ListArray.from_arrays(rows.indptr.astype(np.int32), entries)
