"""The Spark job on YARN, from and to HDFS, with conf/spark-yarn.conf and the packed environment."""

import json
from pathlib import Path

import pyspark
import pytest

from corate.runs import open_run
from corate.runs.outcome import last_outcome
from corate.runs.store import open_folder
from tests.cluster.driving import SMALL_SPARK, assert_equals_local_run, run
from tests.driving import settings_of

pytestmark = [pytest.mark.hadoop, pytest.mark.usefixtures("data")]


@pytest.fixture
def submit(hadoop, monkeypatch):
    monkeypatch.setenv("HADOOP_CONF_DIR", hadoop.env["HADOOP_CONF_DIR"])
    spark = [
        "--properties-file=conf/spark-yarn.conf",
        *SMALL_SPARK,
        f"--conf=spark.yarn.jars=local:{Path(pyspark.__file__).parent}/jars/*",  # saves an upload
    ]
    return lambda options, flags, status=0: run(
        "spark-submit", *spark, *options, "jobs/recommend.py", *flags, env=hadoop.env, status=status
    )


def test_client_mode(local, hadoop, data, submit):
    options = ["--num-executors=2", "--conf=spark.pyspark.driver.python=python"]
    submit(options, ["--ratings=hdfs:///data/ratings.csv", "--out=hdfs:///out/client"])
    published = open_run("hdfs:///out/client")
    assert last_outcome(published.folder)["application"].startswith("application_")
    assert_equals_local_run(local, published, data["ratings.csv"], settings_of())


def test_cluster_mode_and_show(hadoop, submit):
    options = ["--num-executors=1", "--deploy-mode=cluster", "--files=conf/textbook.toml#my.toml"]
    submit(options, ["--ratings=/data/critics.csv", "--out=/out/cluster", "--config=my.toml"])
    show = ["corate", "show", "hdfs:///out/cluster", "--user=Toby", "--json"]
    shown = json.loads(run(*show, env=hadoop.env))
    assert {row["item"]: row["score"] for row in shown["recommendations"]} == pytest.approx(
        {
            "The Night Listener": 3.3477895,
            "Lady in the Water": 2.8325499,
            "Just My Luck": 2.5309807,
        },
        abs=1e-6,
    )


def test_cluster_mode_leaves_its_exit_status_in_a_file(submit):
    options = ["--num-executors=1", "--deploy-mode=cluster"]
    submit(options, ["--ratings=hdfs:///data/missing.csv", "--out=hdfs:///out/failed"], status=1)
    outcome = last_outcome(open_folder("hdfs:///out/failed"))
    assert outcome["exit_status"] == 2
    assert "missing.csv" in outcome["error"]
