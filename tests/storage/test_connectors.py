"""Spark with S3A and Delta's connector, which a JVM has to be given when it starts."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from corate.runs import open_run
from corate.storage.locations import open_folder
from scripts import local_s3

pytestmark = [pytest.mark.server, pytest.mark.spark]


def test_spark_with_s3a_and_delta(s3_server, s3):
    settings = s3_server.s3a_settings | {
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.sql.shuffle.partitions": "2",
    }
    options = ["--jars", ",".join(map(str, local_s3.connector_jars()))]
    options += [f"--conf={key}={value}" for key, value in settings.items()]
    environment = {"PYSPARK_SUBMIT_ARGS": shlex.join([*options, "pyspark-shell"]), "FOLDER": s3}
    tests = Path(__file__).with_name("with_connectors.py")
    command = [sys.executable, "-m", "pytest", "-m", "spark", "--tb=short", str(tests)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_spark_reaches_s3_without_hadoop_s_jars(s3, cases):
    ratings = f"{s3}/critics.csv"
    open_folder(s3).create("critics.csv", (cases / "worked" / "critics.csv").read_bytes())
    command = ["corate", "recommend", "--config", "textbook", "--set", "engine.name=spark"]
    subprocess.run([*command, "--ratings", ratings, "--out", f"{s3}/out"], check=True)
    assert len(open_run(f"{s3}/out").read("recommendations")) == 7
