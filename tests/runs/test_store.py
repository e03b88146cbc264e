import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from corate.errors import CheckError, CorateError, InputError
from corate.runs import open_run, store
from corate.runs.draft import Superseded, drafted
from corate.storage.folder import LocalFolder
from tests.runs.handmade import finish, publish, varied


def age(path, run, days):
    finished = (datetime.now(UTC) - timedelta(days)).isoformat()
    manifest = path / "runs" / run.id / "manifest.json"
    manifest.write_text(json.dumps(run.manifest | {"finished": finished}))


def test_a_run_is_invisible_until_it_is_published(tmp_path):
    first = publish(tmp_path)
    with drafted(LocalFolder(tmp_path)) as draft:
        assert [path.name for path in (tmp_path / "runs").iterdir()] == [first.id]
        second = finish(draft, varied(night="b"))
    assert (tmp_path / "LATEST").read_text() == second.id
    assert open_run(tmp_path).previous().id == first.id
    assert open_run(f"file://{tmp_path}").read("recommendations") == varied(night="b")


def test_a_refused_run_leaves_nothing(tmp_path):
    first = publish(tmp_path)
    with pytest.raises(CheckError):
        publish(tmp_path, ratings=10)
    assert open_run(tmp_path).id == first.id
    assert [path.name for path in tmp_path.glob("*/*")] == [first.id]


def test_a_slow_run_does_not_replace_one_that_started_later(tmp_path):
    with drafted(LocalFolder(tmp_path)) as slow:
        later = publish(tmp_path)
        with pytest.raises(Superseded):
            finish(slow)
    assert open_run(tmp_path).id == later.id


def test_overlapping_runs_both_publish_and_the_second_is_checked_against_the_first(tmp_path):
    folder = LocalFolder(tmp_path)
    with drafted(folder) as first, drafted(folder) as second, drafted(folder) as third:
        finish(first)
        assert finish(second).manifest["previous"] == first.id
        with pytest.raises(CheckError):
            finish(third, ratings=10)


def test_a_published_run_from_a_clock_set_ahead_does_not_block_the_next(tmp_path):
    run, future = publish(tmp_path), "29990101T000000Z-000000"
    (tmp_path / "runs" / run.id).rename(tmp_path / "runs" / future)
    (tmp_path / "LATEST").write_text(future + "\n")
    assert publish(tmp_path).manifest["previous"] == future


def test_tables_that_executors_wrote_elsewhere_are_not_published(tmp_path):
    with drafted(LocalFolder(tmp_path)) as draft, pytest.raises(CorateError, match="no files"):
        draft.publish({"tables": {"recommendations": 5}}, list)
    assert not (tmp_path / "LATEST").exists()


def test_a_folder_that_cannot_take_the_run_fails_before_the_work(tmp_path):
    (tmp_path / "runs").touch()
    with pytest.raises(OSError, match="runs is not a folder"), drafted(LocalFolder(tmp_path)):
        pass


def test_a_folder_that_executors_lack_fails_before_the_work(spark, tmp_path):
    class OnlyHere(LocalFolder):
        def __reduce__(self):
            return LocalFolder, (tmp_path / "elsewhere",)

    with pytest.raises(InputError, match="do not see"), drafted(OnlyHere(tmp_path), spark):
        pass


def test_a_draft_that_was_cleared_away_is_not_published(tmp_path):
    with drafted(LocalFolder(tmp_path)) as draft, pytest.raises(CorateError, match="removed"):
        shutil.rmtree(tmp_path / draft.path)
        finish(draft)


def test_a_missing_published_run_needs_force(tmp_path):
    shutil.rmtree(tmp_path / "runs" / publish(tmp_path).id)
    with pytest.raises(InputError, match="--force"):
        publish(tmp_path)
    assert publish(tmp_path, force=True).id == open_run(tmp_path).id


def test_pruning_removes_only_our_old_runs(tmp_path):
    runs = [publish(tmp_path) for _ in range(4)]
    for run, days in zip(runs, (7.1, 6.9, 30, 30), strict=True):
        age(tmp_path, run, days)
    copy = tmp_path / "runs" / "keep-for-audit"
    shutil.copytree(tmp_path / "runs" / runs[0].id, copy)
    lookalike = tmp_path / "runs" / "20200101T000000Z-000000"
    lookalike.mkdir()
    (lookalike / "manifest.json").write_text('{"finished": "2020-01-01T00:00:00+00:00"}')

    assert store.prune(LocalFolder(tmp_path), 7) == [runs[0].id]
    assert store.pruned(LocalFolder(tmp_path)) == {runs[0].id: None}
    left = {path.name for path in tmp_path.glob("*/*")}
    assert left == {copy.name, lookalike.name, *(run.id for run in runs[1:])}


def test_nothing_is_pruned_while_no_run_is_published(tmp_path):
    age(tmp_path, publish(tmp_path), 30)
    (tmp_path / "LATEST").unlink()
    assert store.prune(LocalFolder(tmp_path), 7) == []


def test_rollback_follows_what_was_published(tmp_path, corate):
    first, second = publish(tmp_path), publish(tmp_path)
    status, said = corate("rollback", tmp_path)
    assert (status, open_run(tmp_path).id) == (0, first.id)
    assert f"corate export {tmp_path} --to" in said

    third = publish(tmp_path)
    corate("rollback", tmp_path)
    assert open_run(tmp_path).id == first.id
    assert corate("rollback", tmp_path)[0] == 2
    listed = [line.split()[:2] for line in corate("runs", tmp_path)[1].splitlines()[1:]]
    assert listed == [[third.id, "rolled"], [second.id, "rolled"], [first.id, "published"]]


def test_rollback_refuses_a_damaged_run(tmp_path, corate):
    first, second = publish(tmp_path), publish(tmp_path)
    (tmp_path / "runs" / first.id / "recommendations" / "part-00000.parquet").write_text("PAR1")
    status, said = corate("rollback", tmp_path)
    assert (status, open_run(tmp_path).id) == (1, second.id)
    assert "damaged" in said


@pytest.mark.parametrize("command", [["runs"], ["rollback"], ["show", "--user", "u"]])
def test_commands_leave_other_folders_alone(tmp_path, corate, command):
    status, said = corate(command[0], tmp_path, *command[1:])
    assert (status, list(tmp_path.iterdir())) == (2, [])
    assert "no published run" in said


def test_a_run_s_own_folder_points_to_the_right_one(tmp_path):
    run = publish(tmp_path)
    for inner in (tmp_path / "runs", tmp_path / "runs" / run.id):
        with pytest.raises(InputError, match=f"--out: {tmp_path}$"):
            open_run(inner)


def test_a_later_format_is_refused(tmp_path):
    run = publish(tmp_path)
    manifest = json.dumps(run.manifest | {"format_version": 2})
    (tmp_path / "runs" / run.id / "manifest.json").write_text(manifest)
    with pytest.raises(InputError, match="Upgrade corate"):
        open_run(tmp_path)
