"""Evaluating in the test's own process. Lists rank by affinity unless the ranker is the point."""

import pandas as pd

from corate.evaluation import evaluate
from corate.evaluation.results import split
from corate.input import Paths, read_sources
from corate.progress import Progress
from tests.driving import settings_of, tables_of

QUIET = Progress(quiet=True)
DAY = 86_400
START = pd.Timestamp("2024-01-01").timestamp()


def plain(**changes):
    return settings_of(**{"recommend__rank_by": "affinity"} | changes)


def evaluated(engine, ratings, items=None, users=None, **changes):
    settings = plain(**changes)
    return evaluate(read_sources(engine, Paths(ratings, items, users), settings), settings, QUIET)


def sides(engine, path, **changes):
    """The first fold's rows to learn from and pairs to test on, and the split's description."""
    settings = plain(**changes)
    with split(read_sources(engine, Paths(path), settings), settings, QUIET) as holdout:
        fold = holdout.folds[0]
        train = collected(fold.train.interactions.chunks)
        truth = pd.concat(t.table(fold.past.items.value).to_pandas() for t in fold.truth.collect())
        return train, truth, holdout.describe() | {"cuts": [f.describe() for f in holdout.folds]}


def collected(tables):
    return pd.concat(part.to_pandas() for part in tables.collect())


def lists_from(engine, train, users, settings):
    """What a plain run gives, with these users listed too."""
    listed = pd.DataFrame({"user": sorted({*users, *train.user})})
    sources = read_sources(engine, Paths(train, users=listed), settings)
    rows, _ = tables_of(sources, settings, "recommendations")
    return rows[["user", "item", "rank"]]


def by_user(lists):
    return lists.sort_values("rank").groupby("user").item.agg(list).to_dict()


def trending_lists(train, users, cut, half_life, n=10):
    weights = 0.5 ** ((cut - train.time) / DAY / half_life)
    order = weights.groupby(train.item).sum().sort_values(ascending=False, kind="stable").index
    seen = train.groupby("user").item.agg(set)
    return {user: [item for item in order if item not in seen.get(user, ())][:n] for user in users}


def new_items(train, test):
    """For each user of `test`, the items that they did not have before."""
    fresh = test[~(test.user + " " + test.item).isin(train.user + " " + train.item)]
    return fresh.groupby("user").item.agg(set).to_dict()


def values(metrics):
    return {name: estimate["value"] for name, estimate in metrics.items()}


def written(path, text):
    path.write_text(text.replace(" ", "\n"))
    return path
