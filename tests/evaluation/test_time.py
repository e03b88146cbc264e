"""The default split: several cuts in time, with trending beside the model."""

import numpy as np
import pandas as pd
import pytest

from corate import pipeline
from corate.engine import LocalEngine
from corate.evaluation.baselines import HALF_LIVES
from corate.evaluation.display import describe
from corate.evaluation.results import split
from corate.evaluation.rounds import for_fold
from corate.input import Paths, read_sources
from tests.driving import settings_of
from tests.evaluation.driving import (
    DAY,
    QUIET,
    START,
    by_user,
    collected,
    evaluated,
    lists_from,
    new_items,
    plain,
    sides,
    trending_lists,
    written,
)
from tests.evaluation.outside import trec_eval, trec_eval_by_user


def period(log, day, days=2):
    age = (log.time - START) / DAY - day
    return log[age < 0], log[(age >= 0) & (age < days)]


def cut_days(description):
    return [(pd.Timestamp(cut["cut"]).timestamp() - START) / DAY for cut in description["cuts"]]


def test_figures_pool_the_cuts_and_intervals_count_each_user_once(engine, news):
    found = evaluated(engine, news, neighbours__k=10, engine__block_ratings=2900)
    assert (cut_days(found["split"]), found["split"]["horizon_days"]) == ([24, 26, 28], 2)

    rows, half_life = [], found["trending"]["half_life_days"]
    for day, cut in zip((24, 26, 28), found["split"]["cuts"], strict=True):
        train, test = period(news, day)
        wanted = new_items(train, test)
        ours = by_user(lists_from(LocalEngine(1), train, test.user, plain(neighbours__k=10)))
        theirs = trending_lists(train, wanted, START + day * DAY, half_life)
        assert (cut["train_rows"], cut["test_rows"], cut["users"]) == (
            len(train),
            len(test),
            len(wanted),
        )
        assert cut["ndcg"]["model"] == pytest.approx(trec_eval(ours, wanted, 10)["ndcg"])
        lists = {"model": ours, "trending": theirs}
        rows.append(
            pd.DataFrame({k: trec_eval_by_user(v, wanted, 10).ndcg for k, v in lists.items()})
        )
    asked = pd.concat(rows).reset_index(names="user")
    everyone, gaps = found["groups"]["all"], asked.model - asked.trending
    assert everyone["users"] == asked.user.nunique() < len(asked)
    for side in ("model", "trending"):
        assert everyone[side]["ndcg"]["value"] == pytest.approx(asked[side].mean())
    sums = (gaps - gaps.mean()).groupby(asked.user).sum()
    margin = 1.959964 * np.sqrt(sums.var() * len(sums)) / len(asked)
    expected = {"value": gaps.mean(), "low": gaps.mean() - margin, "high": gaps.mean() + margin}
    difference = dict(everyone["differences"]["trending"]["ndcg"])
    assert difference.pop("verdict") == "worse"
    assert difference == pytest.approx(expected, abs=1e-7)
    assert "corate is worse than trending" in describe(found)


def test_trending_gets_the_half_life_that_was_best_before_the_test(local, news):
    # From the cut on, everyone wants the oldest of the old favourites: a long half-life would win.
    train, test = period(news, 28)
    log = pd.concat([train, test.assign(item=train.item[:500].mode()[0])])
    found = evaluated(local, log, evaluate__cuts=1, evaluate__horizon_days=2)

    past, validation = period(news, 26)
    wanted = new_items(past, validation)
    by_half_life = {
        days: trec_eval(trending_lists(past, wanted, START + 26 * DAY, days), wanted, 10)["ndcg"]
        for days in HALF_LIVES
    }
    assert found["trending"]["validated"]
    assert by_half_life[found["trending"]["half_life_days"]] == max(by_half_life.values())
    assert found["trending"]["half_life_days"] <= 1


@pytest.mark.parametrize(
    ("changes", "days", "horizon"),
    [
        ({"evaluate__horizon_days": 1}, [27, 28, 29], 1),
        ({"evaluate__horizon_days": 7}, [16, 23], 7),  # a third would leave under half the rows
        ({"evaluate__cuts": 2}, [26, 28], 2),
        ({"evaluate__cut": "2024-01-21"}, [20], None),
        ({"evaluate__cut": "2024-01-21", "evaluate__cuts": 2}, [20, 25], 5),
        ({"evaluate__cut": "2024-01-21", "evaluate__horizon_days": 3}, [20], 3),
    ],
)
def test_cuts_and_horizon_can_be_set(local, news, changes, days, horizon):
    train, _, description = sides(local, news, **changes)
    assert (cut_days(description), description["horizon_days"]) == (days, horizon)
    assert description["test_rows"] == sum(len(period(news, d, horizon or 99)[1]) for d in days)
    assert description["rows"] == len(news)
    assert len(train) == len(period(news, days[0])[0])


def test_one_row_from_the_far_future_moves_no_cut(local, news):
    stray = news[:1].assign(time=pd.Timestamp("2099-01-01").timestamp())
    assert cut_days(sides(local, pd.concat([news, stray]))[2]) == [24, 26, 28]


def test_a_log_of_one_day_is_cut_within_it(local, news):
    train, _, description = sides(local, news[news.time < START + DAY])
    assert description["kind"] == "time"
    assert len(train) / description["rows"] == pytest.approx(0.8, abs=0.02)


def test_times_that_say_nothing_give_the_random_split(local, news):
    assert sides(local, news.assign(time=START))[2]["kind"] == "random"
    assert (
        sides(local, news.assign(time=news.time.where(news.index % 9 == 0)))[2]["kind"] == "random"
    )
    found = evaluated(local, news.drop(columns="time"))
    assert (found["split"]["kind"], found["trending"]) == ("random", None)


def test_guests_are_cut_too_and_those_before_the_cut_set_the_trend(local, tmp_path, monkeypatch):
    rows = (
        "user,item,time a,x,2024-01-30 b,y,2024-01-30 b,z,2024-01-30 c,y,2024-02-01 "
        ",y,2024-01-31 ,z,2024-02-01 ,z,2024-02-02"
    )
    guests, real_fit = [], pipeline.fit

    def watched_fit(sources, *rest):
        guests.extend(collected(sources.interactions.guests).item)
        return real_fit(sources, *rest)

    monkeypatch.setattr(pipeline, "fit", watched_fit)
    found = evaluated(local, written(tmp_path / "log.csv", rows), evaluate__cut="2024-02-01")
    assert guests == ["y"]
    assert found["groups"]["all"]["trending"]["ndcg"]["value"] == 1


@pytest.mark.parametrize(
    ("changes", "backtest", "horizon"),
    [
        ({}, "time", 2),
        ({"evaluate__split": "last"}, "last", None),
        ({"evaluate__split": "random"}, "random", None),
        ({"ranker__backtest": "last"}, "last", None),
        ({"ranker__horizon_days": 5}, "time", 5),
    ],
)
def test_the_backtest_mirrors_the_split_unless_it_is_set(local, news, changes, backtest, horizon):
    settings = settings_of(**changes)
    with split(read_sources(local, Paths(news), settings), settings, QUIET) as holdout:
        ranker = for_fold(settings, holdout.folds[0]).ranker
    assert (ranker.backtest, ranker.horizon_days) == (backtest, horizon)
