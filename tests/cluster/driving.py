"""Commands against a cluster, and comparison of their results with a local run's."""

import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from xml.etree import ElementTree

import psutil
from pandas.testing import assert_frame_equal

from tests.driving import run_file

ROOT = Path(__file__).resolve().parents[2]
QUICK_JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
# The shipped configuration is sized for a cluster; this makes it fit two cores.
SMALL_SPARK = [
    f"--conf=spark.{setting}"
    for setting in (
        "executor.cores=1",
        "executor.memory=600m",
        "executor.memoryOverhead=1g",
        "driver.memory=600m",
        "driver.memoryOverhead=1g",
        "ui.enabled=false",
        f"driver.extraJavaOptions={QUICK_JAVA}",
        f"executor.extraJavaOptions={QUICK_JAVA}",
        f"yarn.am.extraJavaOptions={QUICK_JAVA}",
    )
]


def run(*command, env=None, status=0):
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=1200)
    assert done.returncode == status, done.stdout[-3000:] + done.stderr[-6000:]
    return done.stdout


@dataclass(frozen=True)
class Hadoop:
    env: dict

    def fs(self, *arguments):
        return run("hadoop", "fs", *arguments, env=self.env)

    def url(self, path):
        site = ElementTree.parse(Path(self.env["HADOOP_CONF_DIR"], "core-site.xml"))
        return site.findtext("property[name='fs.defaultFS']/value") + path

    def daemons(self):
        files = Path(self.env["HADOOP_HOME"]).glob("*.pid")
        return [psutil.Process(int(file.read_text())) for file in files]


def listening(parents):
    """The addresses on which these processes and their descendants listen."""
    found = set()
    for parent in parents:
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.Error):
                found |= {at.laddr for at in process.net_connections() if at.status == "LISTEN"}
    return found


def assert_loopback(addresses):
    assert addresses
    assert all(ip_address(ip.removeprefix("::ffff:")).is_loopback for ip, _ in addresses), addresses


def until(condition, seconds=1200):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return found


def assert_equals_local_run(local, published, path, settings):
    names = ("user_neighbours", "recommendations")
    for name, expected in zip(names, run_file(local, path, settings, *names), strict=False):
        columns = [column for column in expected if column != "reasons"]
        assert len(expected)
        assert_frame_equal(
            published.read(name, columns).to_pandas(), expected[columns], rtol=0, atol=1e-6
        )
