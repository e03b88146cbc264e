"""SIGKILL at every step of publishing, rolling back, pruning and exporting."""

import itertools
import json
import os
import shutil
import signal
import sqlite3
import sys
from contextlib import closing

import pytest

from corate.export import choose_target, export
from corate.runs import open_run, store
from corate.storage.folder import LocalFolder
from scripts.faults import Moments
from tests.runs.handmade import publish, varied

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")]


def killed_at(moment, function, action):
    if (child := os.fork()) == 0:
        try:

            def act(_, number):
                if number == moment:
                    os.kill(os.getpid(), signal.SIGKILL)

            sys.settrace(Moments({function}, act))
            action()
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return bool(status)


def after_each_kill(tmp_path, function, action):
    """Yields a copy of tmp_path/start, once for each moment at which `action` on it was killed."""
    site = tmp_path / "site"
    for moment in itertools.count():
        shutil.rmtree(site, ignore_errors=True)
        shutil.copytree(tmp_path / "start", site)
        if not killed_at(moment, function, lambda: action(site)):
            return
        yield site


def night_of(run):
    table = run.read("recommendations")
    night = table["item"][0].as_py()[0]
    assert table == varied(night=night)
    return night


@pytest.mark.parametrize(
    ("function", "action", "outcomes"),
    [
        ("publish", lambda site: publish(site, varied(night="d")), {"c", "d"}),
        ("roll_back", lambda site: store.roll_back(LocalFolder(site)), {"b", "c"}),
        ("prune", lambda site: store.prune(LocalFolder(site), 1e-12), {"c"}),
    ],
)
def test_the_run_folder_stays_whole(tmp_path, function, action, outcomes):
    for night in "abc":
        publish(tmp_path / "start", varied(night=night))
    seen = set()
    for site in after_each_kill(tmp_path, function, action):
        seen.add(night_of(open_run(site)))
        assert len([*map(night_of, store.all_runs(LocalFolder(site)))]) == len(
            [*site.glob("runs/*")]
        )
        assert publish(site).id == open_run(site).id
        assert not list(site.glob("unfinished/*"))
    assert seen == outcomes


@pytest.mark.parametrize("form", ["sqlite:///{}/lists.db", "{}/lists.jsonl"])
def test_an_export_stays_whole(tmp_path, form):
    def deliver(site):
        export(open_run(site), choose_target(form.format(site)), only_if_behind=True)

    def items(site):
        if form.endswith(".jsonl"):
            lines = (site / "lists.jsonl").read_text().splitlines()
            return [json.loads(line)["item"] for line in lines]
        with closing(sqlite3.connect(site / "lists.db")) as database:
            return [item for (item,) in database.execute("SELECT item FROM recommendations")]

    publish(tmp_path / "start")
    deliver(tmp_path / "start")
    publish(tmp_path / "start", varied(night="b"))
    old, new = (tuple(varied(night=night)["item"].to_pylist()) for night in "ab")
    seen = set()
    for site in after_each_kill(tmp_path, "export", deliver):
        seen.add(tuple(items(site)))
        deliver(site)
        assert tuple(items(site)) == new
        assert not list(site.glob(".lists*"))
    assert seen == {old, new}
