"""A folder on S3 or a compatible store, configured as the AWS command line is."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

from corate.errors import InputError, missing_extra
from corate.storage import calls
from corate.storage.access import DEFAULT_REGION, S3Access
from corate.storage.folder import Changed, Entry, Folder
from corate.storage.passwords import without_passwords

try:
    import boto3
    from boto3.exceptions import Boto3Error
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError
except ImportError:
    raise missing_extra("S3", "s3") from None

_ATTEMPTS = 3
_CONNECTING = Lock()


class _Unsupported(OSError):
    """The store lacks a feature of S3."""


class S3Folder(Folder):
    renames = False

    def __init__(self, location: str) -> None:
        self.root = location.rstrip("/")
        self._bucket = self.root.partition("://")[2].partition("/")[0]
        if not self._bucket or "@" in self._bucket or ":" in self._bucket:
            raise InputError(
                f"{without_passwords(location)}: write s3://BUCKET/PATH. The keys go in "
                "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and a server in AWS_ENDPOINT_URL."
            )

    def _key(self, path: str) -> str:
        return self.location(path).split("/", 3)[3].strip("/")

    def _prefix(self, path: str) -> str:
        return f"{self._key(path)}/".lstrip("/")

    @contextmanager
    def _client(self, path: str) -> Iterator[Any]:
        where = self.location(path)
        try:
            with _CONNECTING:  # a client may be shared by threads, but not made by them
                client = _connect(os.getpid(), _aws_environment())
            yield client
        except ClientError as error:
            said = error.response.get("Error", {})
            code = said.get("Code")
            if code in ("PreconditionFailed", "ConditionalRequestConflict"):
                raise Changed(where) from None
            kinds = {"NoSuchKey": FileNotFoundError, "404": FileNotFoundError}
            kind = _Unsupported if code == "NotImplemented" else kinds.get(code, OSError)
            raise kind(f"{where}: {said.get('Message')} ({code})") from None
        except (BotoCoreError, Boto3Error) as error:
            raise OSError(f"{where}: {error}") from None

    def _get(self, path: str, **options: str) -> tuple[bytes, str]:
        with self._client(path) as s3:
            answer = s3.get_object(Bucket=self._bucket, Key=self._key(path), **options)
            return answer["Body"].read(), answer["ETag"]

    def _pages(self, path: str, **options: Any) -> Iterator[dict[str, Any]]:
        with self._client(path) as s3:
            pages = s3.get_paginator("list_objects_v2")
            yield from pages.paginate(Bucket=self._bucket, Prefix=self._prefix(path), **options)

    def s3_access(self) -> S3Access:
        with self._client("") as s3, _CONNECTING:
            found = _session(os.getpid(), _aws_environment()).get_credentials()
            keys = found.get_frozen_credentials()[:3] if found else (None, None, None)
            endpoint, region = s3.meta.endpoint_url, s3.meta.region_name
        on_aws = endpoint.endswith(".amazonaws.com")
        region = DEFAULT_REGION if region in (None, "aws-global") else region
        return S3Access(None if on_aws else endpoint, region, *keys)

    def read(self, path: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return self._get(path)[0]
        return None

    def entry(self, path: str) -> Entry | None:
        name = self._key(path).rpartition("/")[2]
        with suppress(FileNotFoundError), self._client(path) as s3:
            head = s3.head_object(Bucket=self._bucket, Key=self._key(path)) if name else {}
            if head.get("ContentLength"):
                return _file(name, head["ContentLength"], head)
            empty = _file(name, 0, head) if head else None  # or some tool's mark of a folder
            return Entry(name, True) if self._holds_any(path) else empty
        return Entry(name, True) if self._holds_any(path) else None

    def _holds_any(self, path: str) -> bool:
        page = next(self._pages(path, Delimiter="/", PaginationConfig={"PageSize": 2}))
        return bool(page.get("Contents") or page.get("CommonPrefixes"))

    def entries(self, path: str) -> list[Entry]:
        start, found = len(self._prefix(path)), []
        for page in self._pages(path, Delimiter="/"):
            found += [_file(it["Key"][start:], it["Size"], it) for it in page.get("Contents", ())]
            found += [Entry(it["Prefix"][start:-1], True) for it in page.get("CommonPrefixes", ())]
        return [entry for entry in found if entry.name]

    def open(self, path: str, size: int | None = None) -> Any:
        if size is None:
            with self._client(path) as s3:
                size = s3.head_object(Bucket=self._bucket, Key=self._key(path))["ContentLength"]
        return calls.RangeFile(
            size, lambda start, stop: self._get(path, Range=f"bytes={start}-{stop - 1}")[0]
        )

    def create(self, path: str, content: bytes, **condition: str) -> None:
        with self._client(path) as s3:
            s3.put_object(Bucket=self._bucket, Key=self._key(path), Body=content, **condition)

    def upload(self, file: Path, path: str) -> None:
        with self._client(path) as s3:
            s3.upload_file(str(file), self._bucket, self._key(path))

    def replace_if(self, path: str, text: str, expected: bytes | None) -> None:
        held, condition = None, {"IfNoneMatch": "*"}
        with suppress(FileNotFoundError):
            held, etag = self._get(path)
            condition = {"IfMatch": etag}
        if held != expected:
            raise Changed(self.location(path))
        try:
            self.create(path, text.encode(), **condition)
        except _Unsupported:
            self.replace(path, text)
        except Changed:
            if self.read(path) != text.encode():  # or else a retry met its own first attempt
                raise

    def remove(self, path: str) -> None:
        def delete(key: str) -> None:
            with suppress(FileNotFoundError), self._client(path) as s3:
                s3.delete_object(Bucket=self._bucket, Key=key)

        keys = [each["Key"] for page in self._pages(path) for each in page.get("Contents", ())]
        calls.in_parallel(delete, keys)
        delete(self._key(path))


def _file(name: str, size: int, described: dict[str, Any]) -> Entry:
    # A listing may give fractions of a second, which a header never does.
    modified = int(described["LastModified"].timestamp())
    return Entry(name, False, size, modified, described["ETag"].strip('"'))


def _aws_environment() -> frozenset[tuple[str, str]]:
    return frozenset(each for each in os.environ.items() if each[0].startswith("AWS_"))


@cache
def _session(*_: object) -> Any:
    """One for each process and environment."""
    return boto3.Session()


@cache
def _connect(*whose: object) -> Any:
    config = Config(
        connect_timeout=calls.CONNECT_SECONDS,
        read_timeout=calls.SILENCE_SECONDS,
        retries={"mode": "standard", "total_max_attempts": _ATTEMPTS},
        max_pool_connections=2 * calls.THREADS,
    )
    return _session(*whose).client("s3", config=config)
