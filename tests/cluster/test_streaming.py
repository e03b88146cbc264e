"""The MapReduce jobs on real HDFS and YARN."""

import gzip
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from tests.cluster.driving import assert_loopback, listening
from tests.mapreduce.running import ROOT, Outcome, assert_same, command, flags, from_engine, scatter

pytestmark = pytest.mark.hadoop

# Three splits, two blocks and so two reducers, in the environment that conf/mrjob.conf ships.
SPREAD = [
    f"--conf-path={ROOT / 'conf' / 'mrjob.conf'}",
    "-Dmapreduce.job.maps=3",
    *flags(engine__block_ratings=60_000),
]


@pytest.fixture(scope="module")
def outcomes(hadoop, data, tmp_path_factory):
    """Jobs spend much of their time waiting for YARN, so they all run at once."""
    folder = tmp_path_factory.mktemp("inputs")
    header, *lines = data["critics.csv"].read_text().splitlines(keepends=True)
    (folder / "first half.csv.gz").write_bytes(
        gzip.compress("".join([header, *lines[:20]]).encode())
    )
    (folder / "second half.csv").write_text("".join([header, *lines[20:]]), "utf-16")
    many = tmp_path_factory.mktemp("many")
    scatter(data["critics.csv"], many, 2000)
    hadoop.fs("-put", "-d", "-t", "16", many, "/many")
    jobs = {
        ("ratings.csv", "similarity"): [*SPREAD, "hdfs:///data/ratings.csv"],
        ("ratings.csv", "recommend"): ["--output-dir=/lists", hadoop.url("/data/rat*.csv")],
        ("critics.csv", "similarity"): [*flags("textbook"), folder],
        ("critics.csv", "recommend"): [*flags("textbook"), "hdfs:///many"],
    }
    addresses = set()
    with ThreadPoolExecutor(len(jobs)) as pool:
        futures = {
            key: pool.submit(command, key[1], "-r", "hadoop", *arguments, env=hadoop.env)
            for key, arguments in jobs.items()
        }
        while wait(futures.values(), timeout=3).not_done:
            addresses |= listening(hadoop.daemons())
    return {key: future.result() for key, future in futures.items()} | {"addresses": addresses}


@pytest.mark.parametrize("job", ["similarity", "recommend"])
@pytest.mark.parametrize(("name", "config"), [("critics.csv", "textbook"), ("ratings.csv", None)])
def test_hadoop_equals_the_engine(local, hadoop, data, outcomes, name, config, job):
    outcome = outcomes[name, job]
    assert outcome.status == 0, outcome.log
    assert f"rows read={35 if config else 100_004}\n" in outcome.log
    if (name, job) == ("ratings.csv", "recommend"):
        outcome = Outcome(0, hadoop.fs("-cat", "/lists/part-*"), "")
    assert_same(outcome.rows, from_engine(local, data[name], config)[job])


def test_the_work_was_spread(outcomes):
    log = outcomes["ratings.csv", "similarity"].log
    assert "Launched map tasks=3" in log
    assert "Launched reduce tasks=2" in log


def test_daemons_and_containers_listen_on_loopback_only(hadoop, outcomes):
    assert outcomes["addresses"] > listening(hadoop.daemons())
    assert_loopback(outcomes["addresses"])


def test_a_folder_of_a_lake_table_is_refused(hadoop):
    hadoop.fs("-mkdir", "-p", "/lake/_delta_log", "/lake/day=1")
    outcome = command("similarity", "-r", "hadoop", "hdfs:///lake/day=*", env=hadoop.env)
    assert outcome.status == 2
    assert "Delta table hdfs:///lake" in outcome.log


def test_a_bad_row_fails_the_job_with_its_text(hadoop, data, tmp_path):
    (tmp_path / "bad.csv").write_text(data["critics.csv"].read_text() + "托比,Up,four\n", "utf-8")
    hadoop.fs("-put", "-f", tmp_path / "bad.csv", "/bad.csv")
    arguments = ["-r", "hadoop", "-Dmapreduce.job.maps=3", "hdfs:///bad.csv"]
    outcome = command("similarity", *arguments, env=hadoop.env)
    assert (outcome.status, outcome.output) == (2, "")
    assert 'hdfs:///bad.csv, line 37: rating "four"' in outcome.log
    assert '"托比,Up,four"' in outcome.log
