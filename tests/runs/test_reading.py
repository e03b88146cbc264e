"""Arrow aborts a process that ends while one of Arrow's threads still holds a Python object."""

import io
import threading

import pytest

from corate.runs import open_run
from corate.runs.sample import sample
from corate.storage.folder import LocalFolder
from tests.runs.handmade import lists, publish

TABLE = "recommendations"
READS = {
    "whole": lambda run: run.read(TABLE),
    "look-up": lambda run: run.read(TABLE, where=("user", ["a"])),
    "stream": lambda run: list(run.batches(TABLE)),
    "sample": lambda run: sample(run, TABLE, ["user", "item"], most=2),
}


@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_only_the_callers_thread_reads_and_frees_a_files_bytes(read, tmp_path, monkeypatch):
    threads = set()

    class Bytes(bytes):
        def __del__(self):
            threads.add(threading.get_ident())

    class File(io.FileIO):
        def read(self, size=-1):
            threads.add(threading.get_ident())
            return Bytes(super().read(size))

    publish(tmp_path, lists({"a": ["1", "2"], "b": ["2", "3"]}))
    run = open_run(str(tmp_path))
    monkeypatch.setattr(LocalFolder, "open", lambda folder, path: File(folder.path / path))
    read(run)
    assert threads == {threading.get_ident()}
