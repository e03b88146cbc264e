"""From rows as they were read to the values and sums that a measure compares."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.core.entries import indptr_of, pair_keys, split_keys
from corate.core.packing import Array
from corate.core.repeats import merge_repeats
from corate.core.timeline import credible
from corate.mapreduce.plan import Plan
from corate.mapreduce.records import blocks_of, encode_sorted
from corate.mapreduce.stripes import Coordinates


def merged_ratings(log: pa.Table, plan: Plan) -> pa.Table:
    """One rating for each user and item, as row, column, rating and value.

    Rows are those among which neighbours are sought: users or, under method=item, items. An item
    that a user has, but never rated, keeps NaN for both numbers.
    """
    (user_ids, (users,)), (item_ids, (items,)) = (
        encode_sorted(log["user"]),
        encode_sorted(log["item"]),
    )
    pairs, given = pair_keys(users, items), log["rating"].to_numpy()
    rated, times = ~np.isnan(given), credible(log["time"].to_numpy(), plan.credible_until)
    keys, ratings, _ = merge_repeats(pairs[rated], given[rated], times[rated], add_up=False)
    comparison = plan.comparison
    values = comparison.values(ratings)
    if comparison.is_by_user:
        values = comparison.centred(indptr_of(np.bincount(split_keys(keys)[0])), values)

    unrated = np.setdiff1d(pairs[~rated], keys)
    users, items = split_keys(np.r_[keys, unrated])
    ids = [user_ids.take(users), item_ids.take(items)]
    if plan.settings.method == "item":
        ids.reverse()
    numbers = [np.r_[each, np.full(len(unrated), np.nan)] for each in (ratings, values)]
    return pa.table([*ids, *numbers], ["row", "column", "rating", "value"])


class Block(NamedTuple):
    entries: Coordinates
    ratings: Array
    values: Array


class Tile(NamedTuple):
    ids: pa.Array  # these three are by row
    norms: Array
    counts: Array
    first: Block
    second: Block


def tile_of(blocks: list[int], table: pa.Table, plan: Plan) -> Tile:
    """Number the rows and columns of two blocks' ratings."""
    table = table.filter(pc.is_finite(table["rating"]))
    (ids, (rows,)), (_, (columns,)) = encode_sorted(table["row"]), encode_sorted(table["column"])
    values = table["value"].to_numpy()
    if not plan.comparison.is_by_user:
        order = np.lexsort((values, rows))
        values = values.copy()
        values[order] = plan.comparison.centred(indptr_of(np.bincount(rows)), values[order])
    ratings, places = table["rating"].to_numpy(), blocks_of(table["row"], plan.blocks)
    first, second = (
        Block(Coordinates(rows[inside], columns[inside]), ratings[inside], values[inside])
        for inside in (places == block for block in blocks)
    )
    return Tile(ids, np.sqrt(np.bincount(rows, values**2)), np.bincount(rows) * 1.0, first, second)
