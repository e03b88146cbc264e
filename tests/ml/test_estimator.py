"""The Spark ML estimator, as a program that was written for ALS uses it."""

import math
import re

import numpy as np
import pandas as pd
import pytest

from corate.errors import InputError

TOBY = {"The Night Listener": 3.3477895, "Lady in the Water": 2.8325499, "Just My Luck": 2.5309807}


@pytest.fixture(scope="module")
def critics(spark, cases):
    return spark.session.createDataFrame(pd.read_csv(cases / "worked/critics.csv"))


@pytest.fixture(scope="module")
def model(critics):
    from corate.ml import Corate

    fitted = Corate(userCol="critic", itemCol="title", config="textbook").fit(critics)
    yield fitted
    fitted.unpersist()


@pytest.fixture(scope="module")
def ratings(spark):
    """Two camps of users, each of which likes its own half of the films."""
    users, movies = np.nonzero(np.random.default_rng(1).random((30, 20)) < 0.7)
    stars = np.where(users % 2 == movies % 2, 5.0, 1.0)
    rows = pd.DataFrame({"userId": users + 1, "movieId": movies + 1, "rating": stars})
    return spark.session.createDataFrame(rows).coalesce(1)


def tobys(model, pairs):
    asked = pairs.sparkSession.createDataFrame([("Toby",)], ["critic"])
    (row,) = model.recommendForUserSubset(asked, 3).collect()
    return {entry.title: entry.rating for entry in row.recommendations}


def test_lists_are_the_worked_examples(model, critics):
    found = tobys(model, critics)
    assert list(found) == list(TOBY)
    assert found == pytest.approx(TOBY)


def test_lists_of_one_length_are_computed_once(model, critics, monkeypatch):
    first = tobys(model, critics)
    monkeypatch.delattr("corate.pipeline.apply")
    assert tobys(model, critics) == first


def test_transform_keeps_rows_and_honours_the_cold_start_strategy(spark, model):
    rows = [(1, "Toby", "Just My Luck"), (2, "Toby", "Just My Luck"), (3, "New", "Just My Luck")]
    pairs = spark.session.createDataFrame([*rows, (4, None, "x")], ["id", "critic", "title"])

    def predicted(strategy):
        found = model.transform(pairs, {model.coldStartStrategy: strategy})
        assert found.columns == ["id", "critic", "title", "prediction"]
        return [row.prediction for row in sorted(found.collect(), key=lambda row: row.id)]

    known = [TOBY["Just My Luck"]] * 2
    assert predicted("drop") == pytest.approx(known)
    assert predicted("nan") == pytest.approx([*known, math.nan, math.nan], nan_ok=True)
    assert 1 < predicted("baseline")[2] < 5


def test_the_migration_page(ratings, cases):
    page = (cases.parents[1] / "docs/migration.md").read_text()
    names = {"ratings": ratings}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert names["rmse"] < 1.5  # the mean is always wrong by 2
    shape = "struct<{}:bigint,recommendations:array<struct<{}:bigint,rating:float>>>"
    assert names["for_users"].schema.simpleString() == shape.format("userId", "movieId")
    assert names["for_movies"].schema.simpleString() == shape.format("movieId", "userId")
    for lists in (names["for_users"].collect(), names["for_movies"].collect()):
        assert sum(owner % 2 == best[0][0] % 2 for owner, best in lists) > 0.9 * len(lists) > 15
    names["model"].unpersist()


def test_a_pipeline_is_cross_validated_saved_and_loaded(ratings, tmp_path):
    from pyspark.ml import Pipeline, PipelineModel
    from pyspark.ml.evaluation import RegressionEvaluator
    from pyspark.ml.feature import StringIndexer
    from pyspark.ml.tuning import CrossValidator, ParamGridBuilder

    from corate.ml import Corate

    plain = {"recommend.rank_by": "affinity", "neighbours.weights": "similarity"}
    estimator = Corate(userCol="index", itemCol="movieId", settings=plain)
    pipeline = Pipeline(stages=[StringIndexer(inputCol="userId", outputCol="index"), estimator])
    grid = ParamGridBuilder().addGrid(estimator.k, [1, 20]).build()
    evaluator = RegressionEvaluator(labelCol="rating")
    tuned = CrossValidator(
        estimator=pipeline, estimatorParamMaps=grid, evaluator=evaluator, numFolds=2, seed=1
    ).fit(ratings)
    assert tuned.avgMetrics[1] < tuned.avgMetrics[0]

    pipeline.save(str(tmp_path / "pipeline"))
    assert Pipeline.load(str(tmp_path / "pipeline")).getStages()[1].getUserCol() == "index"
    tuned.bestModel.save(str(tmp_path / "model"))
    loaded = PipelineModel.load(str(tmp_path / "model"))
    before, after = (sorted(each.transform(ratings).collect()) for each in (tuned, loaded))
    assert before == after
    assert {file.suffix for file in tmp_path.rglob("part-*")} <= {"", ".txt", ".parquet"}


def test_counts_with_times_are_scored_and_survive_saving(ratings, tmp_path):
    from corate.ml import Corate, CorateModel

    plays = ratings.where("rating = 5").selectExpr("*", "timestamp_seconds(1e9 + movieId) as at")
    model = Corate(userCol="userId", itemCol="movieId", implicitPrefs=True, timeCol="at").fit(plays)
    model.save(str(tmp_path / "model"))
    loaded = CorateModel.load(str(tmp_path / "model"))
    lists, again = (sorted(each.recommendForAllUsers(1).collect()) for each in (model, loaded))
    assert lists == again
    user, [(movie, score)] = lists[0]
    pair = ratings.sparkSession.createDataFrame([(user, movie)], ["userId", "movieId"])
    assert model.transform(pair).first().prediction == pytest.approx(score)


def test_mistakes_are_named(critics):
    from corate.ml import Corate

    with pytest.raises(InputError, match='no parameter "maxIter"'):
        Corate(maxIter=5)
    with pytest.raises(InputError, match='no column "user"'):
        Corate().fit(critics)
