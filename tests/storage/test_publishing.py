"""Locks, publishing and every command, on stores that cannot rename."""

import itertools
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corate.engine import Table
from corate.errors import InputError
from corate.runs import open_run, store
from corate.runs.draft import Superseded, drafted
from corate.runs.writing import write_table
from corate.storage import calls, lease
from corate.storage import folder as folders
from corate.storage.folder import Changed
from corate.storage.locations import open_folder
from corate.storage.s3 import S3Folder
from tests.runs.handmade import finish, varied


def publish(folder, night="a"):
    with drafted(folder) as draft:
        return finish(draft, varied(night=night))


def night_of(run):
    table = run.read("recommendations")
    night = table["item"][0].as_py()[0]
    assert table == varied(night=night)
    return night


def require_one_holder(folder):
    def count(_):
        with folder.lock(store.LOCK):
            folder.replace("count", str(int(folder.read("count") or 0) + 1))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(count, range(9)))
    assert folder.read("count") == b"9"


def require_consistent_overlaps(folder):
    """Each run's `previous` is the one that it really replaced, or that a rollback restored."""
    first, second = publish(folder), publish(folder)

    def run():
        with suppress(Superseded):
            return publish(folder)

    with ThreadPoolExecutor(3) as pool:
        runs, rollback = [pool.submit(run), pool.submit(run)], pool.submit(store.roll_back, folder)
    line, withdrawn = [open_run(folder)], rollback.result()[0].id
    while before := line[-1].previous():
        line.append(before)
    published = {first.id, second.id, *(each.result().id for each in runs if each.result())}
    assert [each.id for each in line] == sorted(published - {withdrawn}, reverse=True)
    # Some stores list a folder for a while after its last file has gone.
    assert not any(folder.names(f"unfinished/{name}") for name in folder.names("unfinished"))


def test_one_holder_at_a_time(folder):
    require_one_holder(folder)


def test_overlapping_runs_and_a_rollback(folder):
    require_consistent_overlaps(folder)


def test_a_lock_outlives_its_lease_only_while_its_holder_lives(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "PATIENCE_SECONDS", 0)
    folder = open_folder(f"memory://{tmp_path.name}")
    with folder.lock("lock"), pytest.raises(TimeoutError), folder.lock("lock"):
        pass
    monkeypatch.setattr(lease, "LEASE_SECONDS", 0.01)
    folder.create("lock-claims/dead", b"")
    time.sleep(0.02)
    with folder.lock("lock"):
        [claim] = folder.entries("lock-claims")
        while folder.entries("lock-claims") == [claim]:  # until it is renewed
            time.sleep(0.001)
    assert claim.name != "dead"


def test_latest_is_not_replaced_once_another_has_changed_it(folder):
    publish(folder)
    with drafted(folder) as draft, pytest.raises(Changed):
        draft.publish({"tables": {}}, lambda: folder.replace("LATEST", "other"))
    assert folder.read("LATEST") == b"other"


@pytest.mark.server
@pytest.mark.parametrize("before", [None, b"old"])
def test_s3_compares_and_replaces_in_one_step(s3, before):
    class Raced(S3Folder):
        def create(self, path, content, **condition):
            super().create(path, b"other")
            super().create(path, content, **condition)

    if before:
        S3Folder(s3).create("LATEST", before)
    with pytest.raises(Changed):
        Raced(s3).replace_if("LATEST", "new", before)
    assert S3Folder(s3).read("LATEST") == b"other"


class Died(BaseException):
    pass


def dying(folder, writes):
    """To a remote store, a killed process is one that makes no more calls."""
    left = itertools.count(writes, -1)

    def mortal(name):
        def write(self, path, *arguments, **options):
            if "-claims/" not in path and next(left) <= 0:
                raise Died
            return getattr(type(folder), name)(self, path, *arguments, **options)

        return write

    copy = folder.from_top()[0]
    methods = {name: mortal(name) for name in ("create", "rename", "remove")}
    copy.root, copy.__class__ = folder.root, type("Dying", (type(folder),), methods)
    return copy


def require_deaths_harmless(folder, monkeypatch):
    monkeypatch.setattr(folders, "ABANDONED_AFTER_SECONDS", 0)
    publish(folder), publish(folder)
    for writes in itertools.count():
        with suppress(Died):
            publish(dying(folder, writes), "b")
            store.prune(dying(folder, writes), 1e-12)
            break
        assert {night_of(run) for run in [open_run(folder), *store.all_runs(folder)]} <= {"a", "b"}
    assert writes > 4
    assert folder.names("runs") == [open_run(folder).previous().id, open_run(folder).id]
    assert folder.names("unfinished") == []


def test_dying_between_any_two_writes_harms_nothing(tmp_path, monkeypatch):
    require_deaths_harmless(open_folder(f"memory://{tmp_path.name}"), monkeypatch)


def test_tables_are_written_with_their_summary(local, folder):
    require_tables(local, folder)


def test_tables_are_written_through_hadoop(spark, mounted):
    require_tables(spark, mounted)


def require_tables(engine, folder):
    lists = varied(200)
    parts = engine.parallelize([lists[:300], lists[:0], lists[300:]])
    with drafted(folder) as draft:
        for name, table in {"full": parts, "none": engine.parallelize([])}.items():
            written = write_table(
                Table(table, lists.schema), folder, f"{draft.path}/{name}", len, max
            )
            assert written == ((600, 300) if name == "full" else (0, None))
        run = draft.publish({"tables": {"full": 600, "none": 0}}, list)
    assert pa.concat_tables(file.read(file.groups, None) for file in run.files("full")) == lists
    run.expect_whole()


def test_dictionaries_at_any_depth_are_read_back_as_text(local, tmp_path):
    lists, text = varied(), pa.dictionary(pa.int32(), pa.string())
    reasons = pa.list_(pa.struct({"kind": text, "value": text, "weight": pa.float64()}))
    types = dict(zip(lists.column_names, lists.schema.types, strict=True))
    coded = pa.Table.from_pylist(
        lists.to_pylist(), pa.schema(types | {"item": text, "reasons": reasons})
    )
    write_table(Table(local.parallelize([coded]), lists.schema), open_folder(tmp_path), "lists")
    assert pq.read_table(tmp_path / "lists") == lists


@pytest.mark.server
def test_every_command_on_s3(s3, corate, cases, tmp_path):
    folder, out = open_folder(s3), f"{s3}/out"
    folder.create("in/critics.csv", (cases / "worked" / "critics.csv").read_bytes())
    night = ["--config", "textbook", "--ratings", f"{s3}/in", "--out", out]
    assert corate("recommend", *night)[0] == 0
    first = open_run(out)
    night += ["--set", "nightly.skip_unchanged=true"]
    assert "unchanged" in corate("recommend", *night)[1]
    assert corate("recommend", *night, "--set", "recommend.n=5")[0] == 0
    assert corate("rollback", out.replace("s3:", "s3a:"))[0] == 0
    assert "rolled back" in corate("runs", out)[1]
    shown = json.loads(corate("show", out, "--user", "Toby", "--json")[1])
    assert (shown["run"], shown["recommendations"][0]["item"]) == (first.id, "The Night Listener")
    assert corate("export", out, "--to", tmp_path / "lists.jsonl")[0] == 0
    assert len((tmp_path / "lists.jsonl").read_text().splitlines()) == 7
    assert corate("report", out)[0] == 0
    assert first.id.encode() in folder.read("out/report.html")


@pytest.mark.server
@pytest.mark.parametrize("fault", ["bucket", "key"])
def test_a_target_that_cannot_be_written_fails_before_the_work(
    s3, corate, cases, monkeypatch, fault
):
    monkeypatch.setattr("corate.job.read_sources", lambda *_: pytest.fail("the work began"))
    if fault == "key":
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    out = s3 if fault == "key" else "s3://no-such-bucket/out"
    status, said = corate("recommend", "--ratings", cases / "worked" / "critics.csv", "--out", out)
    assert status in (1, 2)
    assert ("SignatureDoesNotMatch" if fault == "key" else "NoSuchBucket") in said


def test_a_silent_server_runs_into_the_time_limit(monkeypatch):
    from scripts.local_s3 import Server

    monkeypatch.setattr(calls, "SILENCE_SECONDS", 0.05)
    monkeypatch.setattr("corate.storage.s3._ATTEMPTS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        for name, value in Server(f"http://{address}").environment.items():
            monkeypatch.setenv(name, value)
        with pytest.raises(OSError, match="timeout"):
            open_run("s3://bucket/out")
        with pytest.raises(Exception, match="WebHDFS does not answer"):
            open_run(f"webhdfs://{address}/out")


def test_a_call_that_hangs_is_given_up(monkeypatch):
    monkeypatch.setattr(calls, "CALL_SECONDS", 0.01)
    never = threading.Event()
    with pytest.raises(TimeoutError, match="hdfs://name did not answer"):
        calls.in_time("hdfs://name", never.wait)
    never.set()


def test_keys_in_a_url_and_unknown_stores_are_refused():
    with pytest.raises(InputError, match=r"s3a://key:\*\*\*@bucket/out.*AWS_ACCESS_KEY_ID"):
        open_run("s3a://key:secret@bucket/out")
    with pytest.raises(InputError, match="fsspec driver"):
        open_run("nothing://bucket/out")
