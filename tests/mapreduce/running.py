"""Running the MapReduce jobs, and the local engine to compare them with."""

import io
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import pytest

from corate.mapreduce.settings import job_settings
from tests.driving import run_file

ROOT = Path(__file__).resolve().parents[2]


class Outcome(NamedTuple):
    status: int
    output: str
    log: str

    @property
    def rows(self):
        """Sorted by their first cell, and within that as they were printed."""
        assert self.status == 0, self.log
        lines = (line.split("\t") for line in self.output.split("\n")[:-1])
        return sorted(((a, b, float(x), float(y)) for a, b, x, y in lines), key=lambda row: row[0])


def flags(config=None, **changes):
    """Keys are written with two underscores for the dot."""
    assignments = [f"--set={key.replace('__', '.')}={value}" for key, value in changes.items()]
    return [f"--config={config}"] * bool(config) + assignments


def scatter(path, folder, count):
    """The rows of a small file in many, most of which have only the header."""
    header, *lines = path.read_text().splitlines()
    for number in range(count):
        row, rest = divmod(number, count // len(lines))
        rows = [] if rest else lines[row : row + 1]
        (folder / f"part-{number}.csv").write_text("\n".join([header, *rows]))
    (folder / "part-0.csv.bak").write_text(f"{header}\nOld,Superman Returns,1")


def inline(name, *arguments, stdin=b""):
    """In this process, which saves the imports."""
    log, status = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), 0
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "mr")
        patch.setattr(sys, "stderr", log)
        job = getattr(import_module(name), name.title())(["--no-conf", *map(str, arguments)])
        job.sandbox(stdin=io.BytesIO(stdin), stderr=log.buffer)
        try:
            job.run_job()
        except SystemExit as stop:
            status = stop.code
    return Outcome(status, job.stdout.getvalue().decode(), log.buffer.getvalue().decode())


def command(name, *arguments, **options):
    line = [sys.executable, ROOT / "mr" / f"{name}.py", *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, encoding="utf-8", check=False, **options)
    return Outcome(done.returncode, done.stdout, done.stderr)


def from_engine(local, path, config=None, **changes):
    """What each job should print, by its name."""
    settings = job_settings(config, [flag.removeprefix("--set=") for flag in flags(**changes)])
    table = f"{settings.method}_neighbours"
    neighbours, lists, _ = run_file(local, path, settings, table, "recommendations")
    frames = {
        "similarity": neighbours[[settings.method, "neighbour", "similarity", "overlap"]],
        "recommend": lists[["user", "item", "rank", "score"]],
    }
    return {name: list(frame.itertuples(index=False, name=None)) for name, frame in frames.items()}


def assert_same(rows, expected):
    assert expected
    assert [row[:2] for row in rows] == [row[:2] for row in expected]
    pairs = zip(rows, expected, strict=True)
    assert max(abs(ours[at] - theirs[at]) for ours, theirs in pairs for at in (2, 3)) <= 1e-6
