"""Why this list? Everything that names a user is read here, and only for --include-users."""

from collections import defaultdict

import pyarrow as pa
import pyarrow.compute as pc

from corate.data.tables import HISTORY
from corate.report.items import ItemLookup, first_ranks
from corate.runs import Run
from corate.runs.reasons import Row, explain
from corate.runs.sample import evenly, sample
from corate.runs.withheld import ITEM_REASONS

_USER_ROWS = 500_000
# Users who are next to each other share row groups, which are what reading costs.
_PLACES, _USERS_PER_PLACE = 5, 6
_LISTED, _HISTORY, _NEIGHBOURS, _SHARED = 20, 50, 3, 200
_SMALL_USERS, _SMALL_RATINGS, _PLOTTED_ITEMS = 500, 20_000, 200


def describe_users(run: Run) -> list[Row]:
    users = _choose(run)
    ids = [user["user"] for user in users]
    lists = first_ranks(run, "recommendations", ids, _LISTED)
    neighbours = first_ranks(run, "user_neighbours", ids, _NEIGHBOURS)
    others = [row["neighbour"] for rows in neighbours.values() for row in rows]
    again = first_ranks(run, "buy_again", ids, _LISTED)
    history = HISTORY.empty_table()
    if run.has("history"):
        history = run.read("history", HISTORY.names, ("user", {*ids, *others}))

    def history_of(user: str) -> pa.Table:
        return history.filter(pc.equal(history["user"], user)).drop_columns("user")

    for user in users:
        own = history_of(user["user"])
        best_first = own.sort_by([("rating", "descending"), ("item", "ascending")])
        user["history"] = best_first[:_HISTORY].to_pylist()
        user["list"] = lists[user["user"]]
        user["again"] = again[user["user"]]
        user["neighbours"] = [
            row | {"shared": _shared(own, history_of(row["neighbour"]))}
            for row in neighbours[user["user"]]
        ]
    _put_titles(run, users)
    for row in (row for user in users for row in user["list"]):
        row["why"] = explain(row) or row.get("source", "")
        del row["reasons"]
    return users


def describe_ratings(run: Run) -> Row | None:
    """Every rating of the most rated items, where the data set is small enough to plot by name."""
    facts = run.manifest["facts"]
    small = facts["users"] <= _SMALL_USERS and facts["ratings"] <= _SMALL_RATINGS
    if not small or facts["feedback"] != "ratings" or not run.has("history"):
        return None
    history = run.read("history").to_pylist()
    places = {user: place for place, user in enumerate(sorted({row["user"] for row in history}))}
    by_item = defaultdict(list)
    for row in history:
        by_item[row["item"]].append([places[row["user"]], row["rating"]])
    if len(by_item) < 2:
        return None
    catalogue = ItemLookup(run, by_item)
    return {
        "users": list(places),
        "items": [
            {"id": item, "name": catalogue.name(item), "ratings": by_item[item]}
            for item in catalogue.most_rated(_PLOTTED_ITEMS)
        ],
        "rated_items": len(by_item),
    }


def _choose(run: Run) -> list[Row]:
    users = sample(run, "users", ["user", "ratings", "mean_rating"], _USER_ROWS).rows
    starts = evenly(range(0, len(users), _USERS_PER_PLACE), _PLACES)
    return [row for start in starts for row in users.slice(start, _USERS_PER_PLACE).to_pylist()]


def _shared(own: pa.Table, other: pa.Table) -> list[Row]:
    both = own.join(other.rename_columns(["item", "theirs"]), "item", join_type="inner")
    both = both.sort_by("item")
    return [both.slice(row, 1).to_pylist()[0] for row in evenly(range(len(both)), _SHARED)]


def _put_titles(run: Run, users: list[Row]) -> None:
    """Replace items' ids with their names."""
    mentions = []
    for user in users:
        shared = [row for neighbour in user["neighbours"] for row in neighbour["shared"]]
        rows = (*user["history"], *user["list"], *user["again"], *shared)
        mentions += [(row, "item") for row in rows]
        reasons = [reason for row in user["list"] for reason in row["reasons"] or []]
        mentions += [(reason, "value") for reason in reasons if reason["kind"] in ITEM_REASONS]
    catalogue = ItemLookup(run, (row[key] for row, key in mentions))
    for row, key in mentions:
        row[key] = catalogue.name(row[key])
