"""The file system that a path or URL names, reached without Java."""

import re
from pathlib import Path

from corate.storage.folder import Folder, LocalFolder

S3_SCHEMES = ("s3", "s3a", "s3n")
HDFS_SCHEMES = ("hdfs", "webhdfs", "swebhdfs")
_SCHEME = re.compile(r"([a-zA-Z][\w+.-]+):/")


def scheme_of(location: str) -> str | None:
    found = _SCHEME.match(location)
    return found[1].lower() if found else None


def open_folder(location: str | Path) -> Folder:
    location = str(location)
    scheme = scheme_of(location)
    if scheme in (None, "file"):
        return LocalFolder(re.sub("^file:(//)?", "", location))
    if scheme in S3_SCHEMES:
        from corate.storage.s3 import S3Folder

        return S3Folder(location)
    if scheme in HDFS_SCHEMES:
        from corate.storage.webhdfs import WebHdfsFolder

        return WebHdfsFolder(location)
    from corate.storage.other import FsspecFolder

    return FsspecFolder(location)
