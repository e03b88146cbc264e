"""Publishing on real HDFS: the job writes through the JVM, and readers use WebHDFS."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from corate import job
from corate.engine.spark.files import HadoopFolder
from corate.errors import CheckError, InputError
from corate.export import choose_target, export
from corate.input import Paths
from corate.progress import Progress
from corate.runs import open_run, store
from corate.runs.inputs import describe_inputs
from corate.settings import Settings
from tests.cluster.driving import run
from tests.driving import settings_of
from tests.runs.handmade import varied
from tests.storage import test_listing, test_transport
from tests.storage import test_publishing as stores
from tests.storage.reading import ROWS, rows_in
from tests.storage.test_publishing import publish

pytestmark = pytest.mark.hadoop


@pytest.fixture
def out(sc, hadoop, monkeypatch, tmp_path):
    monkeypatch.setenv("HADOOP_CONF_DIR", hadoop.env["HADOOP_CONF_DIR"])
    return hadoop.url(f"/published/{tmp_path.name}")


def night_of(out):
    table = open_run(out).read("recommendations")
    night = table["item"][0].as_py()[0]
    assert table == varied(night=night)
    return night


def test_nights_on_hdfs(engine, hadoop, cases, out, tmp_path):
    def night(ratings, **changes):
        paths, settings = Paths(str(cases / ratings)), settings_of("textbook", **changes)
        job.run(engine, job.Job(paths, out, settings), Progress(quiet=True))
        return open_run(out)

    first, second = night("worked/critics.csv"), night("worked/critics.csv", recommend__n=5)
    assert second.previous().id == first.id
    with pytest.raises(CheckError):
        night("field/zero.csv")
    with pytest.raises(InputError):
        night("field/header-only.csv")
    assert open_run(out).id == second.id
    assert second.folder.names("unfinished") == []

    assert first.id in run("corate", "runs", out, env=hadoop.env)
    run("corate", "rollback", out, env=hadoop.env)
    assert open_run(out).id == first.id
    export(open_run(out), choose_target(f"sqlite:///{tmp_path}/lists.db"))
    with closing(sqlite3.connect(tmp_path / "lists.db")) as database:
        assert database.execute("select count(*) from recommendations").fetchone() == (7,)


def test_a_reader_always_finds_a_whole_run(sc, out):
    folder, seen = HadoopFolder(sc, out), set()
    publish(folder, "a")
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(lambda: [publish(folder, night) for night in "bcdef"])
        while not writer.done():
            seen.add(night_of(out))
        writer.result()
    assert len(seen) > 1
    assert len(store.prune(folder, 1e-12)) == 4
    assert night_of(out) == "f"


@pytest.fixture(params=["jvm", "webhdfs"])
def folder(request, sc, out):
    return HadoopFolder(sc, out) if request.param == "jvm" else store.open_folder(out)


def test_a_run_that_dies_between_any_two_writes_harms_nothing(sc, out, monkeypatch):
    stores.require_deaths_harmless(HadoopFolder(sc, out), monkeypatch)


def test_overlapping_runs_and_a_rollback(folder):
    stores.require_one_holder(folder)
    stores.require_consistent_overlaps(folder)


def test_input_is_the_same_with_and_without_java(spark, local, out):
    folder = store.open_folder(f"{out}/globs")
    test_listing.require_globs(local, folder)
    test_listing.require_globs(spark, folder)
    parts = test_transport.write_parts(store.open_folder(out))
    assert rows_in(spark, parts) == rows_in(local, parts) == sorted(ROWS)
    described = [describe_inputs(each, Paths(parts), Settings()) for each in (spark, local)]
    assert described[0] == described[1]
