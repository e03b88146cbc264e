"""Scoring the published lists by what users did next."""

import pandas as pd
import pytest

from corate import job
from corate.evaluation import live
from corate.evaluation.display import live_text
from corate.input import Paths, read_sources
from corate.runs import store
from tests.evaluation.driving import (
    DAY,
    QUIET,
    START,
    by_user,
    new_items,
    plain,
    trending_lists,
    values,
)
from tests.evaluation.outside import trec_eval

CUT = START + 28 * DAY


@pytest.fixture(scope="module")
def published(local, news, tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    news[news.time < CUT].to_csv(folder / "log.csv", index=False)
    settings = plain(recommend__n=5, popular__half_life_days=1)
    job.run(local, job.Job(Paths(folder / "log.csv"), str(folder / "out"), settings), QUIET)
    return store.published(store.open_folder(str(folder / "out")))


def scored(engine, run, log):
    return live.score_published(run, read_sources(engine, Paths(log), plain()), plain())


def test_the_lists_and_trending_as_it_stood_meet_what_users_did_since(engine, published, news):
    train = news[news.time < CUT]
    wanted = new_items(train, news[news.time >= CUT])
    own = by_user(published.read("recommendations").to_pandas())
    popular = published.read("popular").to_pandas().sort_values("rank").item.tolist()[:5]
    assert set(wanted) - set(own)

    found = scored(engine, published, news)

    assert (found["run"], found["n"], found["users"]) == (published.id, 5, len(wanted))
    served = {user: own.get(user, popular) for user in wanted}
    assert values(found["model"]) == pytest.approx(trec_eval(served, wanted, 5))
    trending = trending_lists(train, wanted, CUT, found["half_life_days"], 5)
    assert values(found["trending"]) == pytest.approx(trec_eval(trending, wanted, 5))
    assert found["half_life_days"] <= 1
    assert "worse than trending" in live_text(found)


def test_a_busy_site_is_sampled_whatever_the_order_of_its_rows(local, published, news, monkeypatch):
    everyone = scored(local, published, news)
    monkeypatch.setattr(live, "_MOST_ROWS", 200)
    found = scored(local, published, news)
    assert found["users"] / everyone["users"] == pytest.approx(found["sampled_share"], abs=0.15)
    assert found["sampled_share"] < 0.6
    assert scored(local, published, news[::-1]) == found


def test_trends_come_from_all_users_not_only_those_who_are_scored(local, published, news):
    gone = news[:1].assign(user="gone", item="only-theirs")
    assert scored(local, published, pd.concat([news, gone])) == scored(local, published, news)


def test_nothing_new_gives_no_score(local, published, news):
    past = news[news.time < CUT]
    assert scored(local, published, past) is None
    assert scored(local, published, news.drop(columns="time")) is None
    assert scored(local, published, pd.concat([past, past[:1].assign(time=CUT)])) is None
    assert scored(local, published, pd.concat([past, news[-1:].assign(time=4e9)])) is None
