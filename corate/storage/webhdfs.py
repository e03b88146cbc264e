"""A run folder on HDFS, reached over HTTP so that no JVM is needed."""

import getpass
import os
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from xml.etree import ElementTree

from fsspec.implementations.webhdfs import WebHDFS

from corate.errors import CorateError, InputError
from corate.storage.folder import Folder

SCHEMES = ("hdfs", "webhdfs", "swebhdfs")
_DEFAULT_PORT = 9870


class _Client(WebHDFS):
    def _call(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super()._call(*arguments, **options)
        except (RuntimeError, ValueError) as error:  # fsspec's word for safe mode, quotas and more
            raise OSError(str(error).partition("\n")[0]) from None


class WebHdfsFolder(Folder):
    def __init__(self, location: str) -> None:
        self.root = location.rstrip("/")
        parts = urlsplit(self.root, allow_fragments=False)
        self._base = parts.path
        self._fs = _connect(parts.scheme, parts.netloc)

    def read(self, path: str) -> bytes | None:
        with suppress(FileNotFoundError):
            # One request, so that a file replaced meanwhile is not read at its old length.
            return bytes(self._fs._call("OPEN", path=f"{self._base}/{path}").content)
        return None

    def names(self, path: str) -> list[str]:
        with suppress(FileNotFoundError):
            found = self._fs.ls(f"{self._base}/{path}", detail=False)
            return sorted(name.rpartition("/")[2] for name in found)
        return []

    def open(self, path: str) -> AbstractContextManager[Any]:
        file: AbstractContextManager[Any] = self._fs.open(f"{self._base}/{path}", cache_type="none")
        return file

    def create(self, path: str, content: bytes) -> None:
        self._fs.pipe_file(f"{self._base}/{path}", content)

    def rename(self, path: str, new_path: str) -> None:
        self._fs.mkdir(f"{self._base}/{new_path}".rpartition("/")[0])
        # fsspec's mv does not overwrite.
        self._fs._call(
            "RENAME",
            method="put",
            path=f"{self._base}/{path}",
            destination=f"{self._base}/{new_path}",
            renameoptions="OVERWRITE",
        )

    def remove(self, path: str) -> None:
        self._fs.rm(f"{self._base}/{path}", recursive=True)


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
