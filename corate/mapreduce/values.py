"""From rows as they were read to the values and sums that a measure compares."""

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corate.core.measures import MEASURES, Pair
from corate.core.packing import Array
from corate.core.repeats import merge_repeats
from corate.core.scale import RatingScale
from corate.mapreduce.plan import Plan
from corate.mapreduce.records import blocks_of, numbered


def merged_ratings(log: pa.Table, plan: Plan) -> pa.Table:
    """One rating for each user and item, as row, column, rating and value.

    RawRows are those among which neighbours are sought: users or, under method=item, items.
    """
    (user_ids, (users,)), (item_ids, (items,)) = numbered(log["user"]), numbered(log["item"])
    times = log["time"].to_numpy()
    keys, ratings, _ = merge_repeats(
        users.astype(np.int64) * len(item_ids) + items,
        log["rating"].to_numpy(),
        np.where(np.isnan(times), -np.inf, times),
        add_up=False,
    )
    users, items = np.divmod(keys, len(item_ids))
    ids = [pa.array(user_ids).take(users), pa.array(item_ids).take(items)]
    if plan.settings.method == "item":
        ids.reverse()
    return pa.table(
        [*ids, ratings, _compared(users, ratings, plan)], ["row", "column", "rating", "value"]
    )


def _compared(users: Array, ratings: Array, plan: Plan) -> Array:
    chosen, scale = plan.settings.neighbours, plan.scale
    centre = MEASURES[chosen.measure].centre
    if not isinstance(scale, RatingScale):
        return ratings - (centre == "user_mean")  # all are 1
    preferences = chosen.compared_values == "preferences"
    values = scale.preference(ratings) if preferences else ratings
    if centre == "scale_bottom" and not preferences:
        return values - scale.low
    if centre == "user_mean":
        means = (np.bincount(users, scale.clip(ratings)) / np.bincount(users))[users]
        return np.where(np.abs(values - means) <= 1e-12 * np.abs(means), 0.0, values - means)
    return values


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
    (ids, (rows,)), (_, (columns,)) = numbered(table["row"]), numbered(table["column"])
    values = table["value"].to_numpy()
    if MEASURES[plan.settings.neighbours.measure].centre == "own_median":
        values = values - _row_medians(rows, values)[rows]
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


def _row_medians(rows: Array, values: Array) -> Array:
    """A middle value of each row, for rows that are numbered without gaps."""
    counts = np.bincount(rows)
    return values[np.lexsort((values, rows))[counts.cumsum() - 1 - counts // 2]]
