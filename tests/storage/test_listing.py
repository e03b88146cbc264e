"""Which files a path stands for: the same ones on every file system."""

import os

import pytest

from corate.errors import InputError
from corate.input import Paths, list_files, scan_plan
from corate.runs.inputs import describe_inputs, located
from corate.settings import Settings
from corate.storage.folder import LocalFolder
from tests.runs.handmade import publish
from tests.storage.reading import ROWS, csv, rows_in

DATA = ["a.csv", "b[1].csv", "d1/c.csv", "d1/deep/e.txt", "d2/f.csv", "_day=1/g.csv"]
NOT_DATA = [
    *("a.csv.part", "a.csv.filepart", "a.csv.bak", "a.csv~", "a.csv._COPYING_", "~$a.csv"),
    *("_SUCCESS", "_temporary/0/h.csv", "d1/_temporary/i.csv", ".hive-staging/j.csv"),
    *("d1.bak/c.csv", "out/LATEST", "out/runs/1/history/k.csv", "out/lists.csv"),
    *("tuned/evaluation.json", "tuned/split/train.csv"),
]
GLOBS = {
    "": DATA,
    "*": DATA,
    "**": DATA,
    "*.csv*": DATA[:2],
    "b[1].csv": ["b[1].csv"],
    "[^b]*.csv": ["a.csv"],
    "*/*.csv": ["d1/c.csv", "d2/f.csv", "_day=1/g.csv"],
    "**/*.csv": [name for name in DATA if name.endswith(".csv")],
    "d?": ["d1/c.csv", "d1/deep/e.txt", "d2/f.csv"],
    "{a.csv,d2,d3/*}": ["a.csv", "d2/f.csv"],
    "*/*/*": ["d1/deep/e.txt"],
    "out/runs/1/history": ["out/runs/1/history/k.csv"],
}


def found(engine, folder, pattern):
    files = list_files(engine, folder.location(pattern))
    return {file.url.removeprefix(folder.location("")) for file in files}


def require_globs(engine, folder):
    for name in DATA + NOT_DATA:
        folder.create(name, b"a,b\n")
    assert {glob: found(engine, folder, glob) for glob in GLOBS} == {
        glob: set(names) for glob, names in GLOBS.items()
    }
    with pytest.raises(InputError, match="no such file"):
        found(engine, folder, "*.bak")


def test_globs(local, folder):
    require_globs(local, folder)


def test_globs_through_hadoop(spark, mounted):
    require_globs(spark, mounted)


def test_out_beside_the_input_is_not_read(local, tmp_path):
    (tmp_path / "ratings.csv").write_bytes(csv(ROWS))
    publish(tmp_path)
    assert found(local, LocalFolder(tmp_path), "**") == {"ratings.csv"}


def test_out_is_not_read_before_its_first_run(local, tmp_path):
    folder = LocalFolder(tmp_path)
    folder.create("ratings.csv", csv(ROWS[:9]))
    folder.create("out/lists.csv", csv(ROWS[9:]))
    paths = located(local, Paths(tmp_path), LocalFolder(tmp_path / "out"))
    assert len(describe_inputs(local, paths, Settings())["ratings"]["files"]) == 1
    assert rows_in(local, paths.ratings) == ROWS[:9]


@pytest.mark.parametrize(
    ("mark", "name"),
    [
        ("_delta_log/00000000000000000000.json", "Delta"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
    ],
)
def test_the_files_of_a_lake_table_are_never_read_as_files(local, folder, mark, name):
    folder.create(f"lake/events/{mark}", b"{}")
    folder.create("lake/events/day=1/part.csv", csv(ROWS))
    inside = ["day=1", "day=1/part.csv", "*", "day=*/*.csv"]
    for path in ["lake", "*/ev*", "**/*.csv", *(f"lake/events/{each}" for each in inside)]:
        with pytest.raises(InputError, match=f"{name} table .*/lake/events,"):
            rows_in(local, folder.location(path))
    with pytest.raises(InputError, match=name):
        list_files(local, folder.location("lake/events"))


def test_a_link_into_a_table_is_refused(local, tmp_path):
    LocalFolder(tmp_path).create("table/_delta_log/0.json", b"{}")
    LocalFolder(tmp_path).create("table/day=1/part.csv", csv(ROWS))
    (tmp_path / "links").mkdir()
    (tmp_path / "links" / "today").symlink_to(tmp_path / "table" / "day=1")
    for path in ("links/today", "links"):
        with pytest.raises(InputError, match="Delta table"):
            rows_in(local, tmp_path / path)


def test_a_pipe_and_a_broken_link_are_errors(local, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="pipe or device"):
        list_files(local, tmp_path)
    (tmp_path / "pipe").unlink()
    (tmp_path / "gone.csv").symlink_to(tmp_path / "nowhere")
    with pytest.raises(InputError, match=r"gone\.csv: No such file"):
        rows_in(local, tmp_path)


@pytest.mark.parametrize("more", [b"u1,new,3\n", b"u1,ne"], ids=["whole row", "half a row"])
def test_a_file_that_changes_while_it_is_read_fails_the_run(local, folder, monkeypatch, more):
    def read_as_it_grows(*arguments, read=scan_plan.read_split):
        folder.create("r.csv", csv(ROWS) + more)
        return read(*arguments)

    folder.create("r.csv", csv(ROWS))
    monkeypatch.setattr(scan_plan, "read_split", read_as_it_grows)
    with pytest.raises(InputError, match=r"r\.csv changed while it was read"):
        rows_in(local, folder.location("r.csv"))


def test_a_part_that_arrives_later_waits_for_the_next_run(local, tmp_path):
    (tmp_path / "1.csv").write_bytes(csv(ROWS[:9]))
    paths = located(local, Paths(tmp_path), LocalFolder(tmp_path / "out"))
    (tmp_path / "2.csv").write_bytes(csv(ROWS[9:]))
    assert rows_in(local, paths.ratings) == ROWS[:9]
