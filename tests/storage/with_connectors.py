"""Run by test_connectors.py, which starts the server and names the jars."""

import os
from uuid import uuid4

import pytest

from corate import job
from corate.engine.spark.files import HadoopFolder
from corate.input import Paths, hadoop
from corate.progress import Progress
from corate.runs import open_run, store
from corate.settings import load_settings
from corate.storage.folder import Changed
from tests.storage import test_lake, test_listing, test_publishing, test_transport
from tests.storage.reading import ROWS, rows_in


@pytest.fixture
def s3a(spark):
    folder = store.job_folder(spark, f"{os.environ['FOLDER'].replace('s3:', 's3a:')}/{uuid4().hex}")
    assert isinstance(folder, HadoopFolder)
    return folder


def test_input(spark, s3a, monkeypatch):
    parts = test_transport.write_parts(s3a)
    assert rows_in(spark, parts) == sorted(ROWS)
    monkeypatch.setattr(hadoop, "FETCHED_WHOLE_BYTES", 0)
    assert rows_in(spark, parts) == sorted(ROWS)
    s3a.remove("parts")
    test_listing.require_globs(spark, s3a)


def test_a_night_copies_nothing(spark, local, s3a, cases):
    s3a.create("critics.csv", (cases / "worked" / "critics.csv").read_bytes())
    settings = load_settings("textbook", ["nightly.skip_unchanged=true"])
    night = job.Job(Paths(s3a.location("critics.csv")), s3a.location("out"), settings)
    run = job.run(spark, night, Progress(quiet=True))
    counts = s3a._fs.getStorageStatistics()
    assert (counts.getLong("files_copied"), counts.getLong("files_created") > 0) == (0, True)
    assert len(open_run(s3a.location("out")).read("recommendations")) == 7
    assert job.run(local, night, Progress(quiet=True)).id == run.id  # the same fingerprint


def test_overlaps(s3a):
    test_publishing.require_consistent_overlaps(s3a)


@pytest.mark.parametrize("before", [None, b"old"])
def test_latest_is_replaced_conditionally(s3a, monkeypatch, before):
    def raced(*arguments, create_if=s3a._create_if):
        s3a.create("LATEST", b"other")
        create_if(*arguments)

    if before:
        s3a.create("LATEST", before)
    monkeypatch.setattr(s3a, "_create_if", raced)
    with pytest.raises(Changed):
        s3a.replace_if("LATEST", "new", before)
    assert s3a.read("LATEST") == b"other"


def test_deletion_vectors_and_renamed_columns(spark, local, s3a):
    session, path = spark.session, s3a.location("table")
    frame = session.createDataFrame(ROWS, "user string, item string, old double").coalesce(1)
    features = {"delta.enableDeletionVectors": "true", "delta.columnMapping.mode": "name"}
    frame.write.format("delta").options(**features).saveAsTable("ratings", path=path)
    session.sql("alter table ratings rename column old to rating")
    before = test_lake.described(spark, "table:ratings")
    session.sql("delete from ratings where ratings.user = 'u7'")
    assert any(name.startswith("deletion_vector") for name in s3a.names("table"))
    for engine, source in [(spark, "table:ratings"), (spark, path), (local, path)]:
        assert rows_in(engine, source) == test_lake.KEPT
        assert test_lake.described(engine, source)[0] == before[0] | {"id": before[0]["id"] + 1}
