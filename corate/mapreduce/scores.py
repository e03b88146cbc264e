"""The join of neighbours with ratings in one tile, and the scores that come of it."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.core.formulas import predicted_rating
from corate.core.measures import RESOLUTION
from corate.core.packing import Array
from corate.core.scale import RatingScale
from corate.mapreduce.plan import Plan
from corate.mapreduce.records import Records, numbered
from corate.mapreduce.stripes import Stripe, best, contenders, groups, stripes

_LINKS = pa.schema({"row": "string", "voter": "string", "similarity": "f8", "offset": "f8"})
_RATINGS = pa.schema({"row": "string", "column": "string", "rating": "f8"})


def gathered(values: Iterable[Any]) -> tuple[pa.Table, pa.Table]:
    """A tile's links to neighbours and, of the ratings that follow, those of the linked rows.

    The others are let go as they come, so an item that everyone rated takes no more room.
    """
    links: list[tuple[str, str, float, float]] = []
    pieces, linked = [_RATINGS.empty_table()], None
    for value in values:
        if isinstance(value, list):
            row, nearest = value
            links += ((row, voter, similarity, offset) for voter, similarity, _, offset in nearest)
            continue
        if linked is None:
            linked = pa.array({name for link in links for name in link[:2]}, pa.string())
        pieces.append(value.select(_RATINGS.names).filter(pc.is_in(value["row"], linked)))
    table = pa.table(list(zip(*links, strict=True)), schema=_LINKS) if links else None
    return table or _LINKS.empty_table(), pa.concat_tables(pieces)


def best_items(links: pa.Table, ratings: pa.Table, plan: Plan) -> Records:
    """Each user's n best (item, score), among the items that they do not have."""
    row_ids, (targets, voters, raters) = numbered(links["row"], links["voter"], ratings["row"])
    column_ids, (columns,) = numbered(ratings["column"])
    by_user = plan.settings.method == "user"
    values = ratings["rating"].to_numpy()
    users, items = (raters, columns) if by_user else (columns, raters)
    own = {user: items[entries] for user, entries in groups(users)}
    values, raters, columns = (each[~np.isnan(values)] for each in (values, raters, columns))
    if by_user:  # a user, through their neighbours, to those neighbours' items
        user_ids, item_ids = row_ids, column_ids
        joined = stripes(targets, voters, columns, raters)
    else:  # a user, through their items, to the items that have those as neighbours
        user_ids, item_ids = column_ids, row_ids
        joined = stripes(columns, raters, targets, voters)
    similarities, offsets = links["similarity"].to_numpy(), links["offset"].to_numpy()

    chosen, scale = plan.settings.recommend, plan.scale
    by_rating = chosen.rank_by == "rating"
    resolution = scale.resolution if by_rating and isinstance(scale, RatingScale) else RESOLUTION
    preferences = scale.preference(values)
    barred_to = np.full(len(item_ids), -1)  # the last user who had each item
    for stripe in joined:
        barred_to[own.get(stripe.row, [])] = stripe.row
        link, rated = (stripe.left, stripe.right) if by_user else (stripe.right, stripe.left)
        if by_rating:
            scores = _predicted(stripe, similarities[link], offsets[link], values[rated], plan)
        else:
            scores = stripe.sum(similarities[link] * preferences[rated])
        unseen = barred_to[stripe.others] != stripe.row
        scored = [
            (item_ids[stripe.others[at]], score)
            for at, score in contenders(scores, unseen, chosen.n, resolution)
            if by_rating or score > 0
        ]
        if scored:
            yield user_ids[stripe.row], best(scored, chosen.n)


def _predicted(stripe: Stripe, weights: Array, offsets: Array, ratings: Array, plan: Plan) -> Array:
    if plan.settings.prediction.formula == "offset":
        ratings = ratings + offsets
    sums = zip(stripe.sum(weights * ratings).tolist(), stripe.sum(weights).tolist(), strict=True)
    low, high = plan.scale.low, plan.scale.high
    return np.array([predicted_rating(total, weight, 0, 0, low, high) for total, weight in sums])
