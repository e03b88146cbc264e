"""Nights as an operator meets them, through the command line, in one Spark application."""

import json
import os
import random
import re
import shutil
import sqlite3
import time
from contextlib import closing, nullcontext
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from corate.engine.spark.session import sql
from corate.export import export
from corate.runs import open_run, store
from tests.runs.handmade import publish


def write_ratings(path, users=30, seed=0, extra=""):
    chance = random.Random(seed)
    rows = [
        f"u{user},i{item},{chance.randint(1, 5)}\n"
        for user in range(users)
        for item in chance.sample(range(60), 6)
    ]
    path.write_text("user,item,rating\n" + "".join(rows) + extra)


@pytest.fixture
def night(sc, corate, tmp_path, monkeypatch):
    monkeypatch.setattr("corate.engine.spark.session.started", lambda verbose: nullcontext(sc))

    def run(*flags, command="nightly"):
        paths = ["--ratings", tmp_path / "ratings.csv", "--out", tmp_path / "out put"]
        return corate(command, *paths, *flags)

    return run


def outcome(out):
    return json.loads((out / "outcome.json").read_text())


def exported_run(database):
    with closing(sqlite3.connect(database)) as connection:
        [(run_id,)] = connection.execute("SELECT DISTINCT corate_run FROM recommendations")
    return run_id


def test_a_week_of_nights(night, corate, tmp_path):
    ratings, out, database = tmp_path / "ratings.csv", tmp_path / "out put", tmp_path / "lists.db"
    deliver = ["--export-to", f"sqlite:///{database}"]

    write_ratings(ratings, extra="u0,twice,3\nu0,twice,4\nu1,unrated,\n")
    status, said = night(*deliver)
    first = open_run(out)
    assert (status, exported_run(database)) == (0, first.id)
    assert "183 read, 181 used" in said
    assert sorted(first.manifest["rows"]["dropped"].values()) == [1, 1]
    lists = pd.read_parquet(out / "runs" / first.id / "recommendations")
    assert first.manifest["lists"]["users_served"] == lists.user.nunique() == 30
    assert first.manifest["lists"]["rows_by_source"] == lists.source.value_counts().to_dict()

    # The same bytes, saved again; the database has been lost.
    ratings.write_bytes(ratings.read_bytes())
    database.unlink()
    assert "unchanged" in night(*deliver)[1]
    assert exported_run(database) == open_run(out).id == first.id

    write_ratings(ratings, users=20)
    status, said = night(*deliver)
    assert (status, outcome(out)["exit_status"], open_run(out).id) == (3, 3, first.id)
    assert f"Nothing was published; run {first.id} is still current." in said
    assert f'corate_exit_status{{out="{out}"}} 3' in (out / "metrics.prom").read_text()
    assert "Refused to publish" in corate("runs", out)[1]

    assert night(*deliver, "--force")[0] == 0
    assert exported_run(database) == open_run(out).id != first.id

    assert f"corate export '{out}' --to sqlite:///{database}" in corate("rollback", out)[1]
    assert f'corate_users_served{{out="{out}"}} 30' in (out / "metrics.prom").read_text()
    status, said = night(*deliver)
    assert (status, exported_run(database), open_run(out).id) == (0, first.id, first.id)
    assert "rolled back" in said

    # A dead feed fails, but the export and the pruning still happen.
    os.utime(ratings, (time.time() - 40 * 3600,) * 2)
    database.unlink()
    status, said = night(*deliver, "--set", "nightly.keep_days=1e-9")
    assert (status, exported_run(database)) == (2, first.id)
    assert "has not changed for 40.0 hours" in said
    assert [path.name for path in out.glob("*/*")] == [first.id]

    # So does one that copies the same file every day.
    write_ratings(ratings, extra="u0,twice,3\nu0,twice,4\nu1,unrated,\n")
    started = (datetime.now(UTC) - timedelta(days=2)).isoformat()
    manifest = out / "runs" / first.id / "manifest.json"
    manifest.write_text(json.dumps(first.manifest | {"started": started}))
    assert "has not changed for 48.0 hours" in night()[1]


def test_a_window_keeps_older_items_out_of_lists_and_the_counts_add_up(night, tmp_path):
    rows = ["me,old,5,2020-01-01", "me,shared,5,2020-06-01", "me,shared,4,2020-06-02"]
    rows += [f"{user},{item},5,2020-06-01" for user in "ab" for item in ("old", "shared", "new")]
    rows += ["a,future,5,2020-07-01", "a,wrong,four,2020-06-01"]
    (tmp_path / "ratings.csv").write_text("\n".join(["user,item,rating,time", *rows]))
    settings = ["input.window_days=30", "input.until=2020-06-15", "input.max_bad_share=0.2"]
    assert night(*(f"--set={setting}" for setting in settings))[0] == 0
    run = open_run(tmp_path / "out put")
    counts = run.manifest["rows"]
    assert (counts["read"], counts["used"], list(counts["dropped"].values())) == (11, 7, [1] * 4)
    mine = run.read("recommendations", where=("user", ["me"]))["item"].to_pylist()
    assert mine == ["new"]
    assert run.read("bad_rows")["line"].to_pylist() == [12]


def test_bad_input_is_on_file(night, cases, tmp_path):
    (tmp_path / "ratings.csv").write_bytes((cases / "field" / "header-only.csv").read_bytes())
    status, said = night(command="recommend")
    out = tmp_path / "out put"
    assert (status, outcome(out)["exit_status"], outcome(out)["published"]) == (2, 2, None)
    assert "no ratings" in outcome(out)["error"]
    assert said.endswith("Nothing was published.\n")
    assert not list(out.glob("*/*"))
    for line in (out / "metrics.prom").read_text().splitlines():
        assert re.fullmatch(r'# (HELP|TYPE) corate_\w+ .+|corate_\w+\{out="[^"]+"\} [\d.]+', line)


def test_the_export_follows_a_rollback_that_overtakes_it(night, tmp_path, monkeypatch):
    out, database = tmp_path / "out put", tmp_path / "lists.db"
    first, second = publish(out), publish(out)

    def overtaken(run, target, **options):
        if run.id == second.id:
            store.roll_back(run.folder)
        return export(run, target, **options)

    monkeypatch.setattr("corate.job.export", overtaken)
    status, said = night("--export-to", f"sqlite:///{database}")
    assert (status, exported_run(database)) == (2, first.id)
    assert "ratings.csv: no such file" in said


@pytest.mark.parametrize("with_sql", [False, True])
def test_a_failed_task_is_one_line(night, sc, tmp_path, monkeypatch, with_sql):
    if with_sql:
        sql(sc)

    def fill_the_disk(_):
        raise OSError(28, "No space left on device", "ftp://me:hunter2@files/x")

    monkeypatch.setattr("corate.job.read_sources", lambda *_: sc.range(1).foreach(fill_the_disk))
    write_ratings(tmp_path / "ratings.csv")
    status, said = night()
    assert (status, len(said.splitlines())) == (1, 3)
    assert "No space left on device: 'ftp://me:***@files/x'" in said
    assert "hunter2" not in (tmp_path / "out put" / "outcome.json").read_text()


@pytest.mark.parametrize("out", ["", "ratings.csv", "nosuch://me:hunter2@127.0.0.1/x"])
def test_an_unusable_out_is_bad_usage(night, tmp_path, out):
    write_ratings(tmp_path / "ratings.csv")
    status, said = night("--out", tmp_path / out if out.endswith(".csv") else out)
    assert (status, said[:12]) == (2, "Error: --out")
    assert "hunter2" not in said


def test_nights_on_which_something_is_quietly_wrong(night, corate, tmp_path):
    feed, out, erased = tmp_path / "ratings.csv", tmp_path / "out put", tmp_path / "erased.txt"
    feed.mkdir()
    write_ratings(feed / "monday.csv")
    erased.write_text("u3\n")
    flags = ["--set", f"rules.excluded_users={erased}"]
    assert night(*flags, "--export-to", tmp_path / "lists.jsonl")[0] == 0

    shutil.rmtree(out / "runs" / open_run(out).id / "recommendations")
    assert "Published" in night(*flags)[1]
    assert outcome(out)["export_options"] == ["--to", str(tmp_path / "lists.jsonl")]

    erased.write_text("")
    status, said = night(*flags)
    assert (status, "has become empty" in said) == (3, True)

    erased.write_text("u3\n")
    run, started = open_run(out), (datetime.now(UTC) - timedelta(days=2)).isoformat()
    run.folder.replace(
        f"runs/{run.id}/manifest.json", json.dumps(run.manifest | {"started": started})
    )
    (feed / "tuesday.csv").write_text("user,item,rating\n")
    status, said = night(*flags)
    assert (status, "Has its feed stopped?" in said) == (2, True)

    (out / "rolled_back.json").write_text("{,}")
    status, said = corate("runs", out)
    assert (status, "Correct it or remove it" in said) == (2, True)
