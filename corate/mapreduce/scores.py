"""The join of neighbours with ratings in one tile, and the scores that come of it."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.core.formulas import predicted_rating
from corate.core.measures import RESOLUTION, settle
from corate.core.scale import RatingScale
from corate.mapreduce.best import best
from corate.mapreduce.plan import Plan
from corate.mapreduce.records import encode_sorted, is_links, joined
from corate.mapreduce.stripes import Coordinates, Stripes, stripes


def gathered(tables: Iterable[pa.Table]) -> tuple[list[pa.Table], list[pa.Table]]:
    """A tile's links to neighbours and, of the ratings that follow, those of the linked rows.

    The others are let go as they come, so an item that everyone rated takes no more room.
    """
    links: list[pa.Table] = []
    ratings: list[pa.Table] = []
    for are_links, run in groupby(tables, is_links):
        if are_links:
            links += run
        elif links:
            linked, _ = encode_sorted(
                *(each[end] for each in links for end in ("row", "neighbour"))
            )
            ratings += (more.filter(pc.is_in(more["row"], linked)) for more in joined(run))
    return links, ratings


def best_items(links: pa.Table, ratings: pa.Table, plan: Plan) -> Iterator[pa.Table]:
    """User, item and score of each user's n best, among the items that they do not have."""
    row_ids, (targets, voters, raters) = encode_sorted(
        links["row"], links["neighbour"], ratings["row"]
    )
    column_ids, (columns,) = encode_sorted(ratings["column"])
    values = ratings["rating"].to_numpy()
    rated = ~np.isnan(values)
    linked, voting = Coordinates(targets, voters), Coordinates(columns[rated], raters[rated])
    if plan.settings.method == "user":  # a user, through their neighbours, to those users' items
        user_ids, item_ids = row_ids, column_ids
        batches = stripes(linked, voting, barred=Coordinates(raters, columns))
        of_link, of_rating = Stripes.of_left, Stripes.of_right
    else:  # a user, through their items, to the items that have those as neighbours
        user_ids, item_ids = column_ids, row_ids
        batches = stripes(voting, linked, barred=Coordinates(columns, raters))
        of_link, of_rating = Stripes.of_right, Stripes.of_left

    chosen, scale = plan.settings.recommend, plan.scale
    by_rating = chosen.rank_by == "rating"
    resolution = scale.resolution if by_rating and isinstance(scale, RatingScale) else RESOLUTION
    similarities, offsets = links["similarity"].to_numpy(), links["offset"].to_numpy()
    values = values[rated] if by_rating else scale.preference(values[rated])
    for batch in batches:
        weights, votes = of_link(batch, similarities), of_rating(batch, values)
        if by_rating and plan.settings.prediction.formula == "offset":
            votes += of_link(batch, offsets)
        scores = batch.sum(weights * votes)
        if by_rating:
            scores = predicted_rating(scores, batch.sum(weights), 0, 0, scale.low, scale.high)
        scores = settle(scores, resolution)
        top = best(batch.rows, batch.others, scores, by_rating | (scores > 0), chosen.n)
        users, items = user_ids.take(batch.rows[top]), item_ids.take(batch.others[top])
        yield pa.table({"user": users, "item": items, "score": scores[top]})
