"""Hosts on one machine: network namespaces that are joined to one another and to nothing else."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pyspark

from tests.cluster.driving import QUICK_JAVA, ROOT, run

OWN = "/mnt"  # a worker's own disk
# Spark is installed on a worker. The checkout, the tests' files and compiled kernels are not there.
_ISOLATED = """set -e
mount -t tmpfs own {own}; mkdir {own}/spark; mount --bind {spark} {own}/spark; cd {own}
for folder in {hidden}; do [ ! -d "$folder" ] || mount -t tmpfs hidden "$folder"; done
export HOME={own} SPARK_HOME={own}/spark
unset PYTHONPATH NUMBA_CACHE_DIR XDG_CACHE_HOME
exec "$@"
"""


@dataclass
class Host:
    name: str
    address: str
    logs: Path
    processes: list = field(default_factory=list)

    def ip(self, *arguments):
        return run("ip", "-n", self.name, *arguments)

    def run(self, *command):
        return run("ip", "netns", "exec", self.name, *command)

    def start(self, name, *command, cwd=None):
        env = os.environ | {
            "SPARK_LOCAL_IP": self.address,
            "SPARK_LOCAL_HOSTNAME": self.address,
            "SPARK_DAEMON_MEMORY": "256m",
            "SPARK_DAEMON_JAVA_OPTS": QUICK_JAVA,
        }
        with (self.logs / f"{self.name}-{name}.log").open("w") as log:
            options = {"stdout": log, "stderr": log, "env": env, "cwd": cwd or self.logs}
            line = ["ip", "netns", "exec", self.name, *command]
            self.processes.append(subprocess.Popen(line, start_new_session=True, **options))
        return self.processes[-1]

    def start_isolated(self, name, *command):
        hidden = [sys.prefix, ROOT, tempfile.gettempdir(), Path.home() / ".cache"]
        spark = shlex.quote(str(Path(pyspark.__file__).parent))
        script = _ISOLATED.format(own=OWN, spark=spark, hidden=shlex.join(map(str, hidden)))
        return self.start(name, "unshare", "--mount", "sh", "-c", script, "sh", *command)

    def log(self, name):
        return (self.logs / f"{self.name}-{name}.log").read_text()

    def remove(self):
        for process in reversed(self.processes):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # a worker's executors too
            process.wait()
        run("ip", "netns", "delete", self.name)


def joined_hosts(count, logs, cleanup):
    """The first one has the switch."""
    hosts = [Host(f"corate{os.getpid()}-{at}", f"10.77.0.{at + 1}", logs) for at in range(count)]
    for at, host in enumerate(hosts):
        run("ip", "netns", "add", host.name)
        cleanup.callback(host.remove)
        if at == 0:
            host.ip("link", "add", "eth0", "type", "bridge")
        else:
            peer = ["peer", "name", f"port{at}", "netns", hosts[0].name]
            host.ip("link", "add", "eth0", "type", "veth", *peer)
            hosts[0].ip("link", "set", f"port{at}", "master", "eth0", "up")
        host.ip("address", "add", f"{host.address}/24", "dev", "eth0")
        for link in ("lo", "eth0"):
            host.ip("link", "set", link, "up")
    return hosts
