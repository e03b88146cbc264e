"""New servers on loopback, for tests and for the benchmark."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

PASSWORD = "hun@ter/2 #x"


class Server(NamedTuple):
    address: str  # HOST:PORT
    url: str
    pid: int


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def postgres(durable: bool = False) -> Iterator[Server]:
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs = Path(found).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    port = free_port()
    with tempfile.TemporaryDirectory() as home:
        Path(home, "password").write_text(PASSWORD)
        if user:
            shutil.chown(home, user)

        def call(program: str, *arguments: str) -> None:
            command = [str(programs / program), "-D", "data", *arguments]
            subprocess.run(command, cwd=home, user=user, check=True, stdout=subprocess.DEVNULL)

        call("initdb", "-N", "-U", "shop", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8")
        options = f"-h 127.0.0.1 -p {port} -k {home}" + " -F" * (not durable)
        call("pg_ctl", "start", "-l", "log", "-o", options)
        try:
            url = f"postgresql://shop:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/postgres"
            pid = int(Path(home, "data", "postmaster.pid").read_text().split()[0])
            yield Server(f"127.0.0.1:{port}", url, pid)
        finally:
            call("pg_ctl", "stop", "-m", "immediate")


@contextmanager
def redis() -> Iterator[Server]:
    port = free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with (
        tempfile.TemporaryDirectory() as home,
        subprocess.Popen(
            [*command, "--requirepass", PASSWORD], cwd=home, stdout=subprocess.DEVNULL
        ) as process,
    ):
        try:
            while not _listens(port):
                if process.poll() is not None:
                    raise RuntimeError("redis-server did not start")
                time.sleep(0.02)
            url = f"redis://:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/3"
            yield Server(f"127.0.0.1:{port}", url, process.pid)
        finally:
            process.kill()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
