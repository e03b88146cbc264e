"""Nights as an operator meets them, through the command line."""

import json
import os
import re
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from corate import job
from corate.export import export
from corate.input import Paths, read_sources
from corate.progress import Progress
from corate.runs import open_run, store
from corate.settings import Settings
from tests.runs.handmade import publish
from tests.runs.nights import exported_run, outcome, write_days, write_ratings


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
def test_a_failed_task_is_one_line(night, sc, spark, tmp_path, monkeypatch, with_sql):
    if with_sql:
        assert spark.session

    def fill_the_disk(_):
        raise OSError(28, "No space left on device", "ftp://me:hunter2@files/x")

    monkeypatch.setattr("corate.job.read_sources", lambda *_: sc.range(1).foreach(fill_the_disk))
    write_ratings(tmp_path / "ratings.csv")
    status, said = night("--set", "engine.name=spark")
    assert (status, len(said.splitlines())) == (1, 3)
    assert "No space left on device: 'ftp://me:***@files/x'" in said
    assert "hunter2" not in (tmp_path / "out put" / "outcome.json").read_text()


@pytest.mark.parametrize(
    "out",
    ["", "ratings.csv", pytest.param("nosuch://me:hunter2@127.0.0.1/x", marks=pytest.mark.spark)],
)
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


def test_a_first_run_without_lists_fails(night, tmp_path):
    rows = [f"u{user},i{item}\n" for user in range(4) for item in range(3)]
    (tmp_path / "ratings.csv").write_text("user,item\n" + "".join(rows))
    status, said = night(command="recommend")
    assert (status, "no user has a list" in said) == (3, True)
    assert outcome(tmp_path / "out put")["published"] is None

    (tmp_path / "ratings.csv").write_text("user,item\n" + "".join(rows[:6]))
    assert night()[0] == 3
    assert night(command="recommend")[0] == 0  # a worked example


def test_sigterm_is_recorded(night, tmp_path, monkeypatch):
    write_ratings(tmp_path / "ratings.csv")
    monkeypatch.setattr("corate.job.read_sources", lambda *_: signal.raise_signal(signal.SIGTERM))
    handler, out = signal.getsignal(signal.SIGTERM), tmp_path / "out put"
    assert night() == (1, "Error: Stopped by SIGTERM.\n")
    assert (outcome(out)["exit_status"], outcome(out)["error"]) == (1, "Stopped by SIGTERM.")
    assert f'corate_exit_status{{out="{out}"}} 1' in (out / "metrics.prom").read_text()
    assert not list(out.glob("unfinished/*"))
    assert signal.getsignal(signal.SIGTERM) == handler


def test_the_job_runs_off_the_main_thread(local, tmp_path):
    write_ratings(tmp_path / "ratings.csv")
    wanted = job.Job(Paths(tmp_path / "ratings.csv"), str(tmp_path / "out"), Settings())
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(job.run, local, wanted, Progress(quiet=True)).result()
    assert run.id == open_run(tmp_path / "out").id


def test_the_loser_of_two_overlapping_runs_raises_no_alert(night, tmp_path, monkeypatch):
    write_ratings(tmp_path / "ratings.csv")
    out, later = tmp_path / "out put", []

    def overtaken(*arguments):
        later.append(publish(out))
        return read_sources(*arguments)

    monkeypatch.setattr("corate.job.read_sources", overtaken)
    status, said = night(command="recommend")
    assert (status, "A run that started later" in said) == (0, True)
    assert (outcome(out)["exit_status"], outcome(out)["published"]) == (0, later[0].id)


@pytest.mark.parametrize("today", [[], ["--set=input.until=2026-03-05"]])
def test_a_backfill_does_not_replace_todays_lists(night, tmp_path, today):
    write_days(tmp_path / "ratings.csv", dict.fromkeys(range(1, 6), 60))
    out, database = tmp_path / "out put", tmp_path / "lists.db"
    deliver = ["--export-to", f"sqlite:///{database}"]
    assert night(*deliver, *today)[0] == 0
    current = open_run(out).id
    status, said = night(*deliver, "--set=input.until=2026-03-04")
    assert (status, "is a backfill" in said) == (3, True)
    assert open_run(out).id == exported_run(database) == current
    assert night(*deliver, "--set=input.until=2026-03-04", "--force")[0] == 0
    assert open_run(out).id == exported_run(database) != current
    assert night(*deliver, "--set=input.until=2026-03-05")[0] == 0


def test_the_live_score_is_in_the_summary_the_manifest_and_the_metrics(night, tmp_path):
    out = tmp_path / "out put"
    write_days(tmp_path / "ratings.csv", dict.fromkeys(range(1, 5), 60))
    night()
    first = open_run(out)
    assert first.manifest["live"] is None
    write_days(tmp_path / "ratings.csv", dict.fromkeys(range(1, 6), 60))
    said, live = night()[1], open_run(out).manifest["live"]
    ours, theirs = (live[name]["ndcg"]["value"] for name in ("model", "trending"))
    assert (live["run"], f"previous lists was {ours:.4f}" in said) == (first.id, True)
    metrics = (out / "metrics.prom").read_text()
    assert f'corate_live_ndcg{{out="{out}",lists="model"}} {ours}\n' in metrics
    assert f'corate_live_ndcg{{out="{out}",lists="trending"}} {theirs}\n' in metrics


def test_the_summary_names_strays_and_counts_the_rules_matches(night, tmp_path):
    write_ratings(tmp_path / "ratings.csv", users=500, extra="u1,odd,45\nu2,odder,45\n")
    (erased := tmp_path / "erased.txt").write_text("u3\nu4\ngone\n")
    said = night("--set", f"rules.excluded_users={erased}")[1].partition("Published")[2]
    assert "Stray ratings, outside the scale 1 to 5: 45 (2×)" in said
    assert "rules.excluded_users: 2 of 3 ids matched" in said


def test_what_to_export_passes_through(night, tmp_path):
    write_ratings(tmp_path / "ratings.csv")
    assert night("--what", "popular") == (2, "Error: --what needs --export-to.\n")
    assert night("--export-to", tmp_path / "popular.jsonl", "--what", "popular")[0] == 0
    exported = pd.read_json(tmp_path / "popular.jsonl", lines=True)["item"].tolist()
    assert exported == open_run(tmp_path / "out put").read("popular")["item"].to_pylist()
