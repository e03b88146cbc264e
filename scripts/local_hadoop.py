"""Start or stop Apache Hadoop's HDFS and YARN daemons on this machine's loopback interface.

    eval "$(python scripts/local_hadoop.py start)"
    python scripts/local_hadoop.py stop

Needs Linux, Java 17, Maven and a C compiler. Every start begins with an empty HDFS.
"""

import argparse
import contextlib
import getpass
import hashlib
import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
import tomllib
import urllib.request
from collections.abc import Callable
from functools import partial
from pathlib import Path
from xml.sax.saxutils import escape

from platformdirs import user_cache_path

CONF = Path(__file__).resolve().parents[1] / "conf" / "hadoop"
CACHE = user_cache_path("corate")
NAMENODE = "org.apache.hadoop.hdfs.server.namenode.NameNode"
DAEMONS = {
    "namenode": NAMENODE,
    "datanode": "org.apache.hadoop.hdfs.server.datanode.DataNode",
    "resourcemanager": "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager",
    "nodemanager": "org.apache.hadoop.yarn.server.nodemanager.NodeManager",
    # A client that looks for a job after its application master has gone is sent here.
    "history": "org.apache.hadoop.mapreduce.v2.hs.JobHistoryServer",
}
# These JVMs are short-lived or mostly idle, so starting quickly matters more than peak speed.
JAVA_OPTIONS = (
    "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Djava.net.preferIPv4Stack=true "
    "--add-opens=java.base/java.lang=ALL-UNNAMED"
)
PATIENCE_SECONDS = 300


def start(home: Path) -> dict[str, str]:
    """Start the cluster unless it runs, and return the environment that its clients need."""
    if running(home).keys() != DAEMONS.keys():
        stop(home)
        sites = install(home)
        try:
            launch(home, sites)
        except BaseException:
            stop(home)
            raise
    return {
        "HADOOP_HOME": str(home),
        "HADOOP_CONF_DIR": str(home / "etc"),
        "HADOOP_LOG_DIR": str(home / "logs"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "localhost",
        "PATH": f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}",
    }


def stop(home: Path) -> None:
    """Stop the daemons, last first, so that the NodeManager can still end its containers."""
    for name, pid in reversed(running(home).items()):
        os.kill(pid, signal.SIGTERM)
        if not wait(partial(stopped, home, name), seconds=20):
            os.kill(pid, signal.SIGKILL)


def stopped(home: Path, name: str) -> bool:
    return name not in running(home)


def running(home: Path) -> dict[str, int]:
    """The live daemons. A process id may have been reused, so its command line has to match."""
    found = {}
    for name in DAEMONS:
        with contextlib.suppress(OSError):
            pid = int((home / f"{name}.pid").read_text())
            if os.fsencode(home) in Path(f"/proc/{pid}/cmdline").read_bytes():
                found[name] = pid
    return found


def fetch_jars(pom: Path = CONF / "pom.xml") -> Path:
    jars = CACHE / f"hadoop-jars-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}"
    if not jars.is_dir():
        print("Fetching jars with Maven, once.", file=sys.stderr)
        unfinished = jars.with_suffix(".partial")
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
        options = ["-B", "-q", f"-DoutputDirectory={unfinished}", "-DexcludeClassifiers=tests"]
        subprocess.run(["mvn", "-f", str(pom), goal, *options], stdout=sys.stderr, check=True)
        unfinished.rename(jars)
    return jars


def install(home: Path) -> dict[str, dict[str, str]]:
    """Lay out a Hadoop home, and return the properties of each of its site files."""
    if missing := [tool for tool in ("java", "mvn", "cc") if not shutil.which(tool)]:
        sys.exit(f"Not on PATH: {', '.join(missing)}. Install Java 17, Maven and a C compiler.")
    if (home / "etc" / "java.options").exists():
        shutil.rmtree(home)
    elif home.exists() and any(home.iterdir()):
        sys.exit(f"{home} holds other files. Give --home a new or empty folder.")
    # HDFS's jar lacks its web pages, but WebHDFS only needs their folders to exist.
    for folder in ("bin", "logs", "etc/webapps/hdfs", "etc/webapps/datanode"):
        (home / folder).mkdir(parents=True)
    (home / "etc" / "java.options").write_text(f"{JAVA_OPTIONS} -Xmx512m\n")
    (home / "lib").symlink_to(fetch_jars())
    (streaming,) = (home / "lib").glob("hadoop-streaming-*.jar")
    (home / streaming.name).symlink_to(streaming)  # where mrjob looks for it
    shutil.copy(CONF / "hadoop", home / "bin")
    shutil.copy(CONF / "log4j.properties", home / "etc")
    compiler = ["cc", "-shared", "-fPIC", "-o", str(home / "loopback.so"), str(CONF / "loopback.c")]
    subprocess.run(compiler, check=True)
    return write_sites(home)


def write_sites(home: Path) -> dict[str, dict[str, str]]:
    with contextlib.ExitStack() as held:  # ports stay taken until all are chosen

        def fill(placeholder: re.Match[str]) -> str:
            if placeholder[1] == "port":
                listener = held.enter_context(socket.create_server(("127.0.0.1", 0)))
                return str(listener.getsockname()[1])
            known = {"home": home, "java": JAVA_OPTIONS, "python": Path(sys.executable).parent}
            return str(known[placeholder[1]])

        sites = tomllib.loads(re.sub(r"{(\w+)}", fill, (CONF / "sites.toml").read_text()))
    for site, properties in sites.items():
        lines = [
            f"<property><name>{name}</name><value>{escape(str(value))}</value></property>"
            for name, value in properties.items()
        ]
        text = "\n".join(["<configuration>", *lines, "</configuration>\n"])
        (home / "etc" / f"{site}.xml").write_text(text)
    return sites


def launch(home: Path, sites: dict[str, dict[str, str]]) -> None:
    hadoop = str(home / "bin" / "hadoop")
    java_home = os.environ.get("JAVA_HOME") or Path(shutil.which("java") or "").resolve().parents[1]
    env = os.environ | {"LD_PRELOAD": str(home / "loopback.so"), "JAVA_HOME": str(java_home)}
    for name, main_class in DAEMONS.items():
        with (home / "logs" / f"{name}.log").open("w") as log:
            if main_class == NAMENODE:
                subprocess.run([hadoop, NAMENODE, "-format"], stdout=log, stderr=log, check=True)
            daemon = subprocess.Popen(
                [hadoop, main_class],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=home,
                env=env,
                start_new_session=True,
            )
        (home / f"{name}.pid").write_text(str(daemon.pid))

    hdfs = sites["hdfs-site"]["dfs.namenode.http-address"]
    yarn = sites["yarn-site"]["yarn.resourcemanager.webapp.address"]
    wait(lambda: len(running(home)) < len(DAEMONS) or ready(hdfs, yarn), PATIENCE_SECONDS)
    if not ready(hdfs, yarn):
        sys.exit(f"Hadoop did not start. The daemons' logs are in {home / 'logs'}.")
    # mrjob calls `hadoop fs` dozens of times, and a class archive makes each call start sooner.
    env["HADOOP_OPTS"] = f"-XX:ArchiveClassesAtExit={home / 'classes.jsa'} -Xlog:disable"
    user_folder = f"/user/{getpass.getuser()}"
    subprocess.run(
        [hadoop, "fs", "-mkdir", "-p", user_folder], stdout=sys.stderr, env=env, check=True
    )
    print(f"Hadoop is running. Its jobs are at http://{yarn}.", file=sys.stderr)


def ready(hdfs: str, yarn: str) -> bool:
    def figure(address: str, bean: str, name: str) -> int:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{address}/jmx?qry=Hadoop:{bean}", timeout=30) as reply:
            return int(json.load(reply)["beans"][0][name])

    try:
        return bool(
            figure(hdfs, "service=NameNode,name=FSNamesystemState", "NumLiveDataNodes")
            and figure(yarn, "service=ResourceManager,name=ClusterMetrics", "NumActiveNMs")
        )
    except (OSError, LookupError):
        return False


def wait(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        time.sleep(0.5)
        if condition():
            return True
    return False


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["start", "stop"])
    parser.add_argument(
        "--home", type=Path, default=CACHE / "hadoop", help="folder for its data and logs"
    )
    options = parser.parse_args()
    if options.action == "stop":
        stop(options.home.resolve())
    else:
        for name, value in start(options.home.resolve()).items():
            print(f"export {name}={shlex.quote(value)}")


if __name__ == "__main__":
    main()
