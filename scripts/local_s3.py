"""An S3 server on this machine's loopback interface, for tests: SeaweedFS, from conda-forge.

    python scripts/local_s3.py      fetch the server, and the jars with which Spark reaches it

Needs `weed` or `micromamba` on PATH, and Maven for the jars.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

sys.path.append(str(ROOT := Path(__file__).resolve().parents[1]))

from scripts.local_hadoop import CACHE, fetch_jars

BUCKET, REGION = "corate", "us-east-1"
KEY, SECRET = "test-key", "test-secret"
PATIENCE_SECONDS = 120
_SERVICES = ("master", "volume", "filer", "s3")


@dataclass(frozen=True)
class Server:
    endpoint: str

    @property
    def environment(self) -> dict[str, str]:
        """With these, a client uses this server and its keys, and looks nowhere else."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ENDPOINT_URL_S3": self.endpoint,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_SESSION_TOKEN": "",
            "AWS_REGION": REGION,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    @property
    def s3a_settings(self) -> dict[str, str]:
        settings = {
            "endpoint": self.endpoint,
            "endpoint.region": REGION,
            "path.style.access": "true",
            "access.key": KEY,
            "secret.key": SECRET,
            "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        }
        return {f"spark.hadoop.fs.s3a.{name}": value for name, value in settings.items()}

    def client(self) -> Any:
        session = boto3.Session(KEY, SECRET, region_name=REGION)
        config = Config(retries={"total_max_attempts": 1})
        return session.client("s3", endpoint_url=self.endpoint, config=config)


def fetch_server() -> str:
    home = CACHE / "seaweedfs"
    if not (found := shutil.which("weed") or shutil.which(home / "bin" / "weed")):
        install = ["micromamba", "create", "-qy", "-p", str(home), "-c", "conda-forge", "seaweedfs"]
        subprocess.run(install, stdout=sys.stderr, check=True)
    return found or str(home / "bin" / "weed")


def connector_jars() -> list[Path]:
    return sorted(fetch_jars(ROOT / "conf" / "connectors" / "pom.xml").glob("*.jar"))


@contextmanager
def serving(home: Path) -> Iterator[Server]:
    """A server with one empty bucket, which keeps its files in `home`."""
    keys = [{"accessKey": KEY, "secretKey": SECRET}]
    user = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "List", "Write"]}
    (home / "s3.json").write_text(json.dumps({"identities": [user]}))
    names = [f"{service}.port{kind}" for service in _SERVICES for kind in ("", ".grpc")]
    ports = dict(zip(names, _free_ports(len(names)), strict=True))
    options = ports | {
        "dir": home,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "s3": "true",
        "s3.config": home / "s3.json",
        "s3.ip.bind": "127.0.0.1",
        "s3.port.iceberg": 0,
        "master.telemetry": "false",
        "master.raftHashicorp": "true",
        "master.electionTimeout": "1s",
        "master.volumeSizeLimitMB": 256,
        "volume.max": 64,
        "volume.minFreeSpace": "100MiB",
    }
    command = [fetch_server(), "server", *(f"-{name}={value}" for name, value in options.items())]
    server, log = Server(f"http://127.0.0.1:{ports['s3.port']}"), home / "log"
    with (
        log.open("wb") as said,
        subprocess.Popen(command, stdout=said, stderr=said, cwd=home) as weed,
    ):
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not _takes_files(server):
                if weed.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"SeaweedFS did not start.\n{log.read_text()[-3000:]}")
                time.sleep(0.2)
            yield server
        finally:
            weed.kill()


def _takes_files(server: Server) -> bool:
    s3 = server.client()
    try:
        if not s3.list_buckets()["Buckets"]:
            s3.create_bucket(Bucket=BUCKET)
        s3.put_object(Bucket=BUCKET, Key="ready", Body=b"yes")
        s3.delete_object(Bucket=BUCKET, Key="ready")
    except (BotoCoreError, ClientError):
        return False
    return True


def _free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


if __name__ == "__main__":
    print(fetch_server(), *connector_jars(), sep="\n")
