"""Fixtures for a real S3 server on loopback."""

from uuid import uuid4

import pytest

from scripts import local_s3


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with local_s3.serving(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch):
    """The URL of an empty folder."""
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    return f"s3://{local_s3.BUCKET}/{uuid4().hex}"
