"""A standalone cluster on three hosts, from and to HDFS, with a worker cut off in mid-stage."""

import os
import re
from contextlib import ExitStack
from pathlib import Path

import pytest

from corate.runs import open_run
from scripts import local_hadoop
from tests.cluster.driving import ROOT, SMALL_SPARK, assert_equals_local_run, until
from tests.cluster.hosts import OWN, joined_hosts
from tests.driving import settings_of

pytestmark = pytest.mark.hadoop

DEPLOY = "org.apache.spark.deploy"
IMPATIENT = [
    f"--conf=spark.{setting}"
    for setting in (
        "network.timeout=30s",
        "network.timeoutInterval=5s",
        "executor.heartbeatInterval=3s",
        "shuffle.io.maxRetries=0",
        "rpc.askTimeout=30s",
        "locality.wait=0",  # or one worker may hold every block
    )
]


@pytest.fixture
def hosts(tmp_path):
    if os.geteuid() and not os.environ.get("CI"):
        pytest.skip("network namespaces need root")
    with ExitStack() as cleanup:
        yield joined_hosts(3, tmp_path, cleanup)


def start_hdfs(host, home):
    """Returns its URL, and its `hadoop` command."""
    url = local_hadoop.install(home)["core-site"]["fs.defaultFS"]
    for site in (home / "etc").glob("*.xml"):
        site.write_text(site.read_text().replace("localhost", host.address))
    hadoop = home / "bin" / "hadoop"
    host.run(hadoop, local_hadoop.NAMENODE, "-format")
    nameless = "-Ddfs.namenode.datanode.registration.ip-hostname-check=false"
    for daemon in ("namenode", "datanode"):
        host.start(daemon, hadoop, local_hadoop.DAEMONS[daemon], nameless)
    until(lambda: "processReport" in host.log("namenode"), 300)
    return url.replace("localhost", host.address), hadoop


def test_a_worker_that_is_cut_off_changes_nothing(local, shared, archive, hosts, tmp_path):
    first, *others = hosts
    master = f"spark://{first.address}:7077"
    first.start("master", "spark-class", f"{DEPLOY}.master.Master", "--host", first.address)
    worker = [f"{OWN}/spark/bin/spark-class", f"{DEPLOY}.worker.Worker", "-d", f"{OWN}/work"]
    hdfs, hadoop = start_hdfs(first, tmp_path / "hadoop")
    workers = [host.start_isolated("worker", *worker, "-c", "1", master) for host in others]
    ratings = shared / "data" / "ml-latest-small" / "ratings.csv"
    first.run(hadoop, "fs", "-put", ratings, "/ratings.csv")
    until(lambda: all("Successfully registered" in host.log("worker") for host in others), 300)
    disks = [Path(f"/proc/{process.pid}/root") for process in workers]
    assert not any((disk / ROOT.relative_to("/") / "corate").exists() for disk in disks)

    job = first.start(
        "job",
        *("spark-submit", "--properties-file", ROOT / "conf" / "spark-standalone.conf"),
        *("--master", master, *SMALL_SPARK, *IMPATIENT, "--conf=spark.cores.max=2"),
        *(ROOT / "jobs" / "recommend.py", f"--ratings={hdfs}/ratings.csv", f"--out={hdfs}/out"),
        *("--set=engine.block_ratings=60000", "--set=neighbours.k=20"),
        cwd=archive.parent,
    )

    def tasks(disk):
        """Started and finished."""
        said = "".join(file.read_text() for file in disk.glob(f"{OWN[1:]}/work/*/*/stderr"))
        return said.count("Running task"), said.count("Finished task")

    def in_mid_stage(disk):
        started, finished = tasks(disk)
        return started > finished > 0

    # Its kernels have yet to be compiled there, so the next tasks are long.
    until(lambda: "Plan:" in first.log("job") or job.poll() is not None)
    until(lambda: in_mid_stage(disks[1]) or job.poll() is not None)
    assert job.poll() is None, first.log("job")
    others[1].ip("link", "set", "eth0", "down")

    assert job.wait(1200) == 0, first.log("job")
    lost = rf"Lost executor \d+ on {re.escape(others[1].address)}"
    assert re.search(lost, first.log("job")), "Spark's warnings belong in a cluster's log"
    assert " INFO " not in first.log("job")
    assert all(tasks(disk)[1] for disk in disks)
    first.run(hadoop, "fs", "-get", "/out", tmp_path / "out")
    published = open_run(tmp_path / "out")
    assert_equals_local_run(local, published, ratings, settings_of(neighbours__k=20))
