"""From rows as they were read to the values and sums that a measure compares."""

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.core.measures import Pair
from corate.core.packing import Array
from corate.core.repeats import merge_repeats
from corate.core.timeline import credible
from corate.mapreduce.plan import Plan
from corate.mapreduce.records import blocks_of, numbered


def merged_ratings(log: pa.Table, plan: Plan) -> pa.Table:
    """One rating for each user and item, as row, column, rating and value.

    Rows are those among which neighbours are sought: users or, under method=item, items. An item
    that a user has, but never rated, keeps NaN for both numbers.
    """
    (user_ids, (users,)), (item_ids, (items,)) = numbered(log["user"]), numbered(log["item"])
    pairs, given = users.astype(np.int64) * len(item_ids) + items, log["rating"].to_numpy()
    rated, times = ~np.isnan(given), credible(log["time"].to_numpy(), plan.credible_until)
    keys, ratings, _ = merge_repeats(pairs[rated], given[rated], times[rated], add_up=False)
    comparison = plan.comparison
    values = comparison.values(ratings)
    if comparison.is_by_user:
        values = comparison.centred(_indptr(keys // len(item_ids)), values)

    unrated = np.setdiff1d(pairs[~rated], keys)
    users, items = np.divmod(np.r_[keys, unrated], len(item_ids))
    ids = [pa.array(user_ids).take(users), pa.array(item_ids).take(items)]
    if plan.settings.method == "item":
        ids.reverse()
    numbers = [np.r_[each, np.full(len(unrated), np.nan)] for each in (ratings, values)]
    return pa.table([*ids, *numbers], ["row", "column", "rating", "value"])


def _indptr(rows: Array) -> Array:
    return np.r_[0, np.bincount(rows).cumsum()]


class Entries(NamedTuple):
    rows: Array
    columns: Array
    ratings: Array
    values: Array


class Tile(NamedTuple):
    ids: list[str]  # these three are by row
    norms: Array
    counts: Array
    first: Entries
    second: Entries


def tile_of(blocks: list[int], table: pa.Table, plan: Plan) -> Tile:
    """Number the rows and columns of two blocks' ratings."""
    table = table.filter(pc.is_finite(table["rating"]))
    (ids, (rows,)), (_, (columns,)) = numbered(table["row"]), numbered(table["column"])
    values = table["value"].to_numpy()
    if not plan.comparison.is_by_user:
        order = np.lexsort((values, rows))
        values = values.copy()
        values[order] = plan.comparison.centred(_indptr(rows), values[order])
    entries = (rows.astype(np.intp), columns, table["rating"].to_numpy(), values)
    places = blocks_of(table["row"], plan.blocks)
    first, second = (Entries(*(each[places == block] for each in entries)) for block in blocks)
    return Tile(ids, np.sqrt(np.bincount(rows, values**2)), np.bincount(rows) * 1.0, first, second)


def as_pairs(*fields: Array | float) -> Iterator[Pair]:
    """Pairs from their fields, each an array with an entry for each pair, or one number for all."""
    columns = (
        each.tolist() if isinstance(each, np.ndarray) else repeat(float(each)) for each in fields
    )
    # Quicker than calling Pair, and this happens once for every pair.
    return map(tuple.__new__, repeat(Pair), zip(*columns, strict=False))
