"""A folder on HDFS, reached over HTTP so that no JVM is needed."""

import getpass
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from xml.etree import ElementTree

from fsspec.implementations.webhdfs import WebHDFS
from requests.adapters import HTTPAdapter

from corate.errors import CorateError, InputError
from corate.storage import calls
from corate.storage.folder import Entry
from corate.storage.other import FsspecFolder

_URL = re.compile(r"(\w+):(?://([^/]*))?(.*)")
_DEFAULT_PORT = 9870


class _TimeLimit(HTTPAdapter):
    def send(self, request: Any, *_: Any, **options: Any) -> Any:
        options["timeout"] = (calls.CONNECT_SECONDS, calls.SILENCE_SECONDS)
        return super().send(request, **options)


class _Client(WebHDFS):
    def _connect(self) -> None:
        super()._connect()
        for scheme in ("http://", "https://"):
            self.session.mount(scheme, _TimeLimit(pool_maxsize=2 * calls.THREADS))

    def _call(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super()._call(*arguments, **options)
        except (RuntimeError, ValueError) as error:  # fsspec's word for safe mode, quotas and more
            raise OSError(str(error).partition("\n")[0]) from None


class WebHdfsFolder(FsspecFolder):
    renames = True

    def __init__(self, location: str) -> None:
        scheme, authority, path = _URL.findall(location)[0]
        self.root = f"{scheme}://{authority}{path.rstrip('/')}"
        self._fs = _connect(scheme, authority)

    def _inner(self, path: str) -> str:
        return _URL.findall(self.location(path))[0][2].rstrip("/") or "/"

    def _request(self, operation: str, path: str, method: str = "get", **options: Any) -> Any:
        return self._fs._call(operation, method, self._inner(path), **options)

    def _described(self, info: dict[str, Any]) -> Entry:
        return super()._described(info | {"mtime": info["modificationTime"] / 1000})

    def read(self, path: str) -> bytes | None:
        with suppress(FileNotFoundError):
            # One request, so that a file replaced meanwhile is not read at its old length.
            return bytes(self._request("OPEN", path).content)
        return None

    def _fetch(self, path: str, start: int, stop: int) -> bytes:
        return bytes(self._request("OPEN", path, offset=start, length=stop - start).content)

    def checksum(self, path: str) -> str:
        found = self._request("GETFILECHECKSUM", path).json()["FileChecksum"]
        return f"{found['algorithm']}:{found['bytes'][24:56]}"  # as Hadoop's Java client writes it

    def create(self, path: str, content: bytes) -> None:
        # fsspec's way is to create and append, which shows readers an empty file for longer.
        self._request("CREATE", path, "put", data=content, overwrite="true")

    def rename(self, path: str, new_path: str) -> None:
        target = self._inner(new_path)
        self._fs.mkdir(target.rpartition("/")[0])
        # fsspec's mv does not overwrite. Gateways that ignore the option answer false.
        answer = self._request("RENAME", path, "put", destination=target, renameoptions="OVERWRITE")
        if answer.content and answer.json().get("boolean") is False:
            raise OSError(f"WebHDFS did not rename {self}/{path} to {new_path}")


def _connect(scheme: str, authority: str) -> WebHDFS:
    addresses = web_addresses(authority) if scheme == "hdfs" else [authority]
    for address in addresses:
        host, _, port = address.partition(":")
        if not host or not (port or "0").isdigit():
            raise InputError(f'"{address}" is no NameNode. Write webhdfs://HOST:PORT/PATH.')
        fs = _Client(
            host,
            int(port or _DEFAULT_PORT),
            user=os.environ.get("HADOOP_USER_NAME") or getpass.getuser(),
            use_https=scheme == "swebhdfs",
        )
        with suppress(OSError):  # down, or the standby of a pair
            fs.info("/")
            return fs
    raise CorateError(
        f"WebHDFS does not answer at {' or '.join(addresses)}. Set HADOOP_CONF_DIR, or give the "
        "NameNode's web address, as in webhdfs://HOST:9870/PATH."
    )


def web_addresses(authority: str) -> list[str]:
    """Where the NameNodes of hdfs://`authority` serve HTTP, going by HADOOP_CONF_DIR."""
    site = _site_properties()
    default = urlsplit(site.get("fs.defaultFS", "")).netloc
    host, _, port = (authority or default).partition(":")
    if not host:
        raise InputError("hdfs:/// names no NameNode. Name it, or set HADOOP_CONF_DIR.")
    key = "dfs.namenode.http-address"
    if pair := [value for name, value in site.items() if name.startswith(f"{key}.{host}.")]:
        return pair
    # The configured address belongs to the default cluster, and may be one to listen on.
    default_host, _, default_port = default.partition(":")
    if key in site and (host == default_host or (port and port == default_port)):
        return [f"{host}:{site[key].rpartition(':')[2]}"]
    return [f"{host}:{_DEFAULT_PORT}"]


def _site_properties() -> dict[str, str]:
    folder = os.environ.get("HADOOP_CONF_DIR")
    files = [Path(folder, name) for name in ("core-site.xml", "hdfs-site.xml")] if folder else []
    return {
        entry.findtext("name", "").strip(): entry.findtext("value", "").strip()
        for file in files
        if file.is_file()
        for entry in ElementTree.parse(file).iter("property")
    }
