import runpy
import sqlite3
import sys
from contextlib import closing

import pandas as pd
import pytest

import corate
from corate.api import run_job
from corate.engine.spark.session import sql
from corate.errors import CheckError, InputError
from corate.runs import open_run
from corate.runs.outcome import last_outcome


@pytest.fixture
def critics(cases):
    return pd.read_csv(cases / "worked/critics.csv")


def test_spark_frames_in_and_out(sc, critics):
    spark = sql(sc)
    pairs = spark.createDataFrame([("Toby", "Just My Luck")], ["user", "item"])
    result = corate.recommend(spark.createDataFrame(critics), pairs=pairs, config="textbook")
    best = result.recommendations.where("user = 'Toby' and rank = 1").first()
    assert (best.item, best.predicted_rating) == ("The Night Listener", pytest.approx(3.3477895))
    assert best.reasons[0].kind == "similar_users"
    assert result.predictions.first().predicted_rating == pytest.approx(2.5309807)
    result.unpersist()


def test_pandas_in(sc, critics):
    result = corate.recommend(critics, settings={"recommend.n": 1, "method": "item"}, spark=sql(sc))
    assert result.recommendations.count() == 4
    assert "item_neighbours" in result.tables


def test_bad_settings_raise(sc, critics):
    with pytest.raises(InputError, match="no ratings"):
        corate.recommend(critics[["critic", "title"]], config="textbook", spark=sql(sc))


def state_of(sc, since=None):
    """What earlier tests left in the cache may be collected at any moment, so it is passed over."""
    earlier = set(since[0]) if since else set()
    kept = earlier | set(sc._jsc.getPersistentRDDs())
    return kept, sorted(sc.getConf().getAll()), sql(sc).sql("SET").collect()


def test_bad_rows_are_shown_and_the_input_is_freed(sc, critics):
    before = state_of(sc)
    critics = pd.concat([critics.astype(str), critics.head(1).assign(rating="four")])
    result = corate.recommend(critics, config="textbook", settings={"input.max_bad_share": 0.1})
    assert (result.rows_read, result.dropped) == (36, {"bad row": 1})
    assert '"four" is not a number' in result.bad_rows.first().reason
    result.unpersist()
    assert state_of(sc, before) == before


def test_the_callers_own_session_is_used(sc, critics):
    own = sql(sc).newSession()
    own.createDataFrame([("The Night Listener",)], ["item"]).createTempView("gone")
    settings = {"rules.blocked_items": "table:gone"}
    result = corate.recommend(critics, config="textbook", settings=settings, spark=own)
    assert result.recommendations.sparkSession is own
    assert result.recommendations.where("user = 'Toby' and rank = 1").first().item == (
        "Lady in the Water"
    )
    result.unpersist()


def test_the_whole_job_runs_in_the_session_and_leaves_it_as_it_was(sc, critics, tmp_path):
    before = state_of(sc)
    ratings, database = sql(sc).createDataFrame(critics), tmp_path / "lists.db"
    run = run_job(ratings, tmp_path / "out", config="textbook", export_to=f"sqlite:///{database}")
    with closing(sqlite3.connect(database)) as lists:
        best = lists.execute("SELECT item FROM recommendations WHERE user = 'Toby' AND rank = 1")
        assert best.fetchall() == [("The Night Listener",)]
    with pytest.raises(CheckError):
        run_job(ratings.limit(12), tmp_path / "out", config="textbook")
    assert open_run(tmp_path / "out").id == run.id
    assert state_of(sc, before) == before


def test_the_script_runs_in_the_session_and_returns(sc, cases, tmp_path, monkeypatch):
    before = state_of(sc)
    flags = [f"--ratings={cases}/worked/critics.csv", f"--out={tmp_path}", "--config=textbook"]
    monkeypatch.setattr(sys, "argv", ["recommend.py", *flags])
    runpy.run_path(str(cases.parents[1] / "jobs/recommend.py"), run_name="__main__")
    assert last_outcome(open_run(tmp_path).folder)["application"] == sc.applicationId
    assert state_of(sc, before) == before
