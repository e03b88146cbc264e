"""The tasks of the accuracy benchmark: their data, their splits, and how lists are scored."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from corate.core.packing import Array
from corate.core.timeline import DAY
from corate.evaluation.metrics import ranking_metrics
from corate.evaluation.splits import held_out
from corate.settings.evaluation import EvaluateSettings

N = 10
MOVIELENS, TWEETINGS = "ml-latest-small/ratings.csv", "movietweetings-100k/ratings.dat"
_RETAIL, _GROCERY = "online-retail/purchases.csv.gz", "complete-journey/purchases.csv.gz"
SEEDS, _DEV_SEEDS = (0, 1, 2), (3,)


class Figures(NamedTuple):
    """nDCG@10 is NaN where there is nobody to ask."""

    ndcg: float  # of users with a history, among the items that were there to learn from
    with_new_items: float  # the same, where items that nobody had yet are asked for too
    cold: float  # of users without a history
    coverage: float  # the share of the items that are in the list of a user who is asked

    @staticmethod
    def mean(splits: list[Figures]) -> Figures:
        return Figures(*np.mean(splits, axis=0).tolist())


@dataclass(frozen=True)
class Task:
    file: str
    kind: Literal["time", "last", "random"]
    least_ndcg: float = 0  # a fixed floor, beside those that the peers set
    cuts: tuple[str, ...] = ()
    dev_cuts: tuple[str, ...] = ()
    days: int = 0
    again: bool = False  # whether an item that the user has is offered, and is a hit

    def splits(self, data: Path, dev: bool) -> list[Split]:
        log = read_log(data / self.file)
        if self.kind == "random":
            log, seeds = log.drop(columns="time"), _DEV_SEEDS if dev else SEEDS
            masks = [held_out(log, EvaluateSettings(split="random", seed=seed)) for seed in seeds]
            return [Split(log[~held], log[held], self) for held in masks]
        if self.kind == "last":
            log, last = log.drop(columns="rating"), EvaluateSettings(split="last")
            if dev:
                log = log[~held_out(log, last)]
            held = held_out(log, last)
            return [Split(log[~held], log[held], self)]
        cuts = [pd.Timestamp(cut).timestamp() for cut in (self.dev_cuts if dev else self.cuts)]
        days = [(log["time"] - cut) / DAY for cut in cuts]
        return [Split(log[day < 0], log[(day >= 0) & (day < self.days)], self) for day in days]


_RETAIL_CUTS = ("2011-06-01", "2011-11-01"), ("2011-04-01", "2011-10-01")
_GROCERY_CUTS = ("2017-08-01", "2017-11-15"), ("2017-06-15", "2017-10-01")
_TWEETINGS_CUTS = ("2013-06-15", "2013-08-15"), ("2013-05-15", "2013-07-15")
TASKS = {
    "retail": Task(_RETAIL, "time", 0.97 * 0.152, *_RETAIL_CUTS, days=14),
    "retail-again": Task(_RETAIL, "time", 0.97 * 0.346, *_RETAIL_CUTS, days=14, again=True),
    "grocery-again": Task(_GROCERY, "time", 0.97 * 0.060, *_GROCERY_CUTS, days=28, again=True),
    "tweetings": Task(TWEETINGS, "time", 0.97 * 0.261, *_TWEETINGS_CUTS, days=7),
    "next-film": Task(MOVIELENS, "last", 0.97 * 0.085),
    "random-movielens": Task(MOVIELENS, "random"),
    "random-tweetings": Task(TWEETINGS, "random"),
}


def read_log(path: Path) -> pd.DataFrame:
    layout = {"sep": "::", "engine": "python"} if path.suffix == ".dat" else {"header": 0}
    names = ["user", "item", "time"] if path.suffix == ".gz" else ["user", "item", "rating", "time"]
    return pd.read_csv(path, names=names, dtype={"user": str, "item": str}, **layout)


@dataclass
class Split:
    train: pd.DataFrame
    test: pd.DataFrame
    task: Task

    @cached_property
    def items(self) -> pd.Index:
        return pd.Index(np.unique(self.train["item"]))

    @cached_property
    def wanted(self) -> pd.DataFrame:
        """The pairs that are hits."""
        test = self.test
        if "rating" in test:
            test = test[test["rating"] >= 0.8 * self.train["rating"].max()]
        pairs = test[["user", "item"]].drop_duplicates()
        if self.task.again:
            return pairs
        seen = pd.MultiIndex.from_frame(self.train[["user", "item"]])
        return pairs[~pd.MultiIndex.from_frame(pairs).isin(seen)]

    @cached_property
    def asked(self) -> pd.Index:
        return pd.Index(np.unique(self.wanted["user"]))

    @cached_property
    def cold_users(self) -> set[str]:
        wanted = self.wanted
        return set(wanted["user"][wanted["item"].isin(self.items)]) - set(self.train["user"])

    @cached_property
    def fingerprint(self) -> str:
        rows = (pd.util.hash_pandas_object(side, index=False) for side in (self.train, self.wanted))
        return sha256(b"".join(part.to_numpy().tobytes() for part in rows)).hexdigest()[:16]

    def score(self, lists: pd.DataFrame) -> Figures:
        """`lists` has user, item and rank. A user without a list scores 0."""
        lists, wanted = lists[lists["user"].isin(self.asked) & (lists["rank"] <= N)], self.wanted
        warm, known = wanted["user"].isin(self.train["user"]), wanted["item"].isin(self.items)
        figures = [ndcg(lists, wanted[mask]) for mask in (warm & known, warm, ~warm & known)]
        return Figures._make([*figures, self.items.isin(lists["item"]).mean()])

    def as_lists(self, best: Array) -> pd.DataFrame:
        """From the numbers of N items for each user who is asked."""
        ranks = np.tile(np.arange(1, N + 1), len(best))
        users, items = self.asked.repeat(N), self.items[best.ravel()]
        return pd.DataFrame({"user": users, "item": items, "rank": ranks})


def ndcg(lists: pd.DataFrame, wanted: pd.DataFrame) -> float:
    if wanted.empty:
        return np.nan
    relevant, found = wanted["user"].value_counts(), lists.merge(wanted, on=["user", "item"])
    hits = np.zeros((len(relevant), N), bool)
    hits[relevant.index.get_indexer(found["user"]), found["rank"] - 1] = True
    return float(ranking_metrics(hits, relevant.to_numpy(), N)["ndcg"].mean())
