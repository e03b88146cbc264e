import shutil

import pytest

from corate.errors import InputError
from corate.export import choose_target, export
from corate.runs import open_run, store
from tests.export.examples import held
from tests.runs.handmade import publish


@pytest.fixture
def target(tmp_path):
    return choose_target(f"{tmp_path}/lists.jsonl")


def nights(folder, count):
    return [publish(folder) for _ in range(count)]


def test_the_held_run_may_have_been_pruned(tmp_path, target):
    first, *_, last = nights(tmp_path / "out", 5)
    export(first, target)
    assert first.id in store.prune(last.folder, 1e-12)
    export(last, target)
    assert held(target) == [last.id]


def test_the_held_run_may_have_gone_without_a_record(tmp_path, target):
    """As version 0.1.0 pruned; and the run that showed the gap has been pruned since."""
    first, second, third, _, last = nights(tmp_path / "out", 5)
    export(first, target)
    for run in (first, second):
        shutil.rmtree(tmp_path / "out" / "runs" / run.id)
    assert store.prune(last.folder, 1e-12) == [third.id]
    export(last, target)
    assert held(target) == [last.id]


def test_pruning_does_not_open_another_folder_s_lists(tmp_path, target):
    publish(tmp_path / "out")
    theirs = publish(tmp_path / "theirs")
    export(theirs, target)
    last = nights(tmp_path / "out", 4)[-1]
    assert len(store.prune(last.folder, 1e-12)) == 3
    with pytest.raises(InputError, match="another run folder"):
        export(last, target)
    assert held(target) == [theirs.id]


def test_a_folder_may_be_moved_and_rolled_back(tmp_path, target):
    first, second = nights(tmp_path / "out", 2)
    export(second, target)
    (tmp_path / "out").rename(tmp_path / "moved")
    store.roll_back(store.open_folder(tmp_path / "moved"))
    export(open_run(tmp_path / "moved"), target)
    assert held(target) == [first.id]
