import pandas as pd
import pytest

import corate
from corate.engine.spark.session import sql
from corate.errors import InputError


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
