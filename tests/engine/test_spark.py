"""What only the engine on Spark has to get right."""

import os
import socket
import subprocess
import sys
import tempfile

import pytest

pytestmark = pytest.mark.spark


def test_cross_sends_the_own_block_once(spark, tmp_path):
    class LeavesAFolderWhenUnpacked:
        def __reduce__(self):
            return tempfile.mkdtemp, ("", "", str(tmp_path))

    own = spark.parallelize([0]).map(lambda _: LeavesAFolderWhenUnpacked()).compute()
    other = spark.parallelize(range(6)).compute()
    assert own.cross(other, lambda _, streamed: sum(streamed)).collect() == [15]
    assert len(list(tmp_path.iterdir())) == 1


def test_without_private_names_the_results_are_the_same(spark, monkeypatch):
    from corate.engine.spark import private

    def moved(*_):
        raise AttributeError

    monkeypatch.setattr(private, "RDD", moved)
    monkeypatch.setattr(private, "jvm", moved)
    numbers = spark.parallelize(range(5)).compute()
    sums = numbers.cross(numbers, lambda own, streamed: own + sum(streamed))
    assert sums.zip(numbers, max).collect() == [10, 11, 12, 13, 14]
    assert private.heap_per_task(spark.sc) > 0
    assert not private.compile_lightly(None)


def test_large_summaries_reach_the_driver_as_one(tmp_path):
    code = """
import numpy as np
from corate.engine.choose import started
with started("spark") as engine:
    numbers = engine.parallelize(range(20))
    def summary(number):  # 8 MB, but for every fifth
        return np.full(1 << 20 if number % 5 else 1, number)
    blocks, total = numbers.map(lambda n: ([n], summary(n))).compute_and_reduce(np.add)
    assert blocks.collect() == list(range(20))
    blocks.unpersist()
    assert not engine.sc._jsc.getPersistentRDDs()
    print(total[0], numbers.map(summary).reduce(np.add)[0])
"""
    printout = printed(tmp_path, code, "--conf=spark.driver.maxResultSize=20m")
    assert printout.split()[-2:] == [b"190", b"190"]


def printed(tmp_path, code, *flags):
    (tmp_path / "script.py").write_text(code)
    env = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    command = ["spark-submit", "--conf=spark.ui.enabled=false", *flags, tmp_path / "script.py"]
    return subprocess.check_output(command, env=env, timeout=1200)


def test_on_executors_the_heap_is_shared_and_cross_goes_where_the_own_block_is(tmp_path):
    code = """
from corate.engine.choose import started
with started("spark") as engine:
    own = engine.parallelize(range(8)).compute()
    preferred = engine.sc._jsc.sc().getPreferredLocs
    def places(blocks):
        return [preferred(blocks.rdd._jrdd.rdd(), at).mkString() for at in range(8)]
    for size in (2, 5):
        crossed = own.cross(engine.parallelize(range(size)).compute(), min)
        assert places(crossed) == places(own), places(crossed)
    print(len(set(places(own))), engine.transit_bytes >> 20)
"""
    flags = ["--master=local-cluster[2,2,1024]", "--total-executor-cores=4"]
    flags += ["--conf=spark.scheduler.minRegisteredResourcesRatio=1"]
    flags += ["--conf=spark.scheduler.maxRegisteredResourcesWaitingTime=600s"]
    assert printed(tmp_path, code, *flags).split()[-2:] == [b"2", b"512"]


def test_a_spark_connect_session_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    code = f"""
import corate, pandas, pyspark
from corate.errors import InputError
from pyspark.sql.connect.session import SparkSession
server = pyspark.SparkContext()
spark = SparkSession("sc://127.0.0.1:{port}")
for ratings, session in [(spark.range(1), None), (pandas.DataFrame(), spark)]:
    try:
        corate.recommend(ratings, spark=session)
    except InputError as error:
        print(error, flush=True)
spark.stop()
server.stop()
"""
    server = [
        "plugins=org.apache.spark.sql.connect.SparkConnectPlugin",
        "connect.grpc.binding.address=127.0.0.1",
        f"connect.grpc.binding.port={port}",
    ]
    printout = printed(tmp_path, code, *(f"--conf=spark.{setting}" for setting in server))
    assert printout.count(b"cannot run on Spark Connect") == 2
