import json
import os
import shutil

import pytest

from corate.input import Paths
from corate.runs import store
from corate.runs.inputs import describe_inputs, reason_to_skip
from corate.runs.manifest import describe_origin
from corate.settings import load_settings
from corate.storage.folder import LocalFolder
from corate.storage.passwords import without_passwords
from tests.runs.handmade import publish


@pytest.fixture
def origin(local, tmp_path):
    (tmp_path / "in" / "kind=view").mkdir(parents=True)
    (tmp_path / "in" / "kind=view" / "1.csv").write_text("user,item\na,x\n")
    (tmp_path / "blocked.csv").write_text("item\nx\n")

    def describe(*assignments):
        settings = load_settings(
            None, [f"rules.blocked_items={tmp_path}/blocked.csv", *assignments]
        )
        return describe_origin(describe_inputs(local, Paths(tmp_path / "in"), settings), settings)

    return describe


def test_what_changes_results_changes_the_fingerprint(origin, tmp_path):
    part = tmp_path / "in" / "kind=view" / "1.csv"
    found = [origin(), origin("neighbours.k=7")]
    before = part.stat()
    part.write_text("user,item\na,y\n")
    os.utime(part, ns=(before.st_atime_ns, before.st_mtime_ns))
    found.append(origin())
    shutil.copy(part, part.with_name("2.csv"))
    found.append(origin())
    part.parent.rename(tmp_path / "in" / "kind=buy")
    found.append(origin())
    (tmp_path / "blocked.csv").write_text("item\ny\n")
    found.append(origin())
    assert len({each["fingerprint"] for each in found}) == len(found)


def test_names_times_and_operations_do_not(origin, tmp_path):
    before = origin()["fingerprint"]
    part = (tmp_path / "in" / "kind=view" / "1.csv").rename(tmp_path / "in" / "kind=view" / "2.csv")
    os.utime(part, (1e9, 1e9))
    assert origin("nightly.keep_days=3", "checks.max_drop=0.5")["fingerprint"] == before


def test_a_moving_window_recomputes_but_not_what_was_rolled_back(origin, tmp_path):
    folder, today = LocalFolder(tmp_path / "out"), origin("input.window_days=30")
    tomorrow = today | {"last_day": "2999-01-01"}
    publish(folder.path)
    run = publish(folder.path)
    folder.replace(f"runs/{run.id}/manifest.json", json.dumps(run.manifest | today))
    assert "unchanged" in reason_to_skip(folder, today)
    assert reason_to_skip(folder, tomorrow) is None
    store.roll_back(folder)
    folder.remove(f"runs/{run.id}")
    assert "rolled back" in reason_to_skip(folder, tomorrow)


@pytest.mark.parametrize(
    ("assignment", "view", "skipped"),
    [
        ("rules.condition=until > '2027-01-01'", False, True),
        ("rules.condition=until > '2027-01-01'", True, False),
        ("rules.condition=until > current_date", False, False),
        ("input.where=day < now()", False, False),
    ],
)
def test_neither_the_clock_nor_a_view_is_ever_unchanged(
    origin, tmp_path, assignment, view, skipped
):
    today, run = origin(assignment), publish(tmp_path / "out")
    today["inputs"]["ratings"]["view"] = view
    run.folder.replace(f"runs/{run.id}/manifest.json", json.dumps(run.manifest | today))
    assert bool(reason_to_skip(run.folder, today)) == skipped


def test_the_items_of_audiences_are_an_input(origin, tmp_path):
    found = set()
    for item in "xy":
        (tmp_path / "wanted").write_text(item)
        found.add(origin(f"output.audiences={tmp_path}/wanted")["fingerprint"])
    assert len(found) == 2


def test_the_manifest_s_settings_hold_no_password():
    settings = load_settings(None, ["rules.blocked_items=s3a://key:hunter2@bucket/x"])
    described = describe_origin({}, settings)
    assert described["settings"]["rules"]["blocked_items"] == "s3a://key:***@bucket/x"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("s3a://KEY:se/cr@et@bucket/a: denied", "s3a://KEY:***@bucket/a: denied"),
        ("jdbc:x://db/y?user=me&Password=pw&z=1", "jdbc:x://db/y?user=me&Password=***&z=1"),
        ("abfs://box@account/x", "abfs://box@account/x"),
        ("hdfs://name:8020/user/me@corp/out", "hdfs://name:8020/user/me@corp/out"),
    ],
)
def test_passwords_are_hidden_and_nothing_else(text, shown):
    assert without_passwords(text) == shown
