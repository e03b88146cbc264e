"""Kill the nightly job, fill its disk and start it twice; the published run must stay whole.

    python scripts/faults.py [--kills 30] [--seed 1] [--only kills|full-disk|two-at-once]
                             [--engine local|spark] [--s3]

With --s3, runs are published on an S3 server that this script starts on loopback.

Starting up is most of a trial's cost. So the process that shows that the next run succeeds
goes on to the following night, and is killed in that. What is published and exported is read back
without corate's code. Linux only: the small file system is a tmpfs in a private mount namespace.
"""

import argparse
import contextlib
import csv
import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType
from typing import Any

import pyarrow.parquet as pq

sys.path.append(str(Path(__file__).resolve().parents[1]))

TARGETS = ("lists.db", "lists.jsonl", "lists.csv")
NEW_IDS = "checks.min_ids_kept=0"  # which tell one night's lists from another's
PHASES = ("compute", "publish", "export", "publish", "export", "compute", "publish", "prune")


class Moments:
    """Numbers the steps that corate takes inside some functions, and calls `act` at each."""

    def __init__(self, functions: set[str], act: Callable[[str, int], None]) -> None:
        self.counts: Counter[str] = Counter()
        self._functions, self._act = functions, act
        self._visits: Counter[tuple[Any, ...]] = Counter()
        self._inside: FrameType | None = None

    def __call__(self, frame: FrameType, event: str, _: object) -> Any:
        if not frame.f_globals.get("__name__", "").startswith(("corate.runs", "corate.export")):
            return None
        if self._inside is None and frame.f_code.co_name in self._functions:
            self._inside = frame
        if self._inside is None:
            return None
        name = self._inside.f_code.co_name
        if event == "return" and frame is self._inside:
            self._inside = None
        elif event == "line":
            place = (name, self._inside.f_lineno, frame.f_code, frame.f_lineno)
            self._visits[place] += 1
            if self._visits[place] in (1, 200):  # so that loops do not take all the moments
                self._act(name, self.counts[name])
                self.counts[name] += 1
        return self


def serve(engine_name: str) -> None:
    """Run the nightly job for each order on standard input, on one engine."""
    from corate.engine.choose import started
    from corate.storage import lease

    lease.LEASE_SECONDS = 3  # for which each killed holder of the lock delays the next trial
    with started(engine_name) as engine:
        for line in sys.stdin:
            with contextlib.redirect_stdout(sys.stderr):
                answer = obey(engine, **json.loads(line))
            print(json.dumps(answer), flush=True)


def obey(engine: Any, ratings: str, out: str, target: str, kill: list[Any]) -> dict[str, Any]:
    from corate import job
    from corate.errors import CorateError
    from corate.export import choose_target
    from corate.input import Paths
    from corate.progress import Progress
    from corate.settings import load_settings

    phase, moment, with_jvm = kill

    def die() -> None:
        os.kill(0 if with_jvm else os.getpid(), signal.SIGKILL)  # 0: this session's own group

    def act(function: str, number: int) -> None:
        if (function, number) == (phase, moment) or phase == "compute":
            die()

    settings = load_settings("nightly", ["nightly.keep_days=1e-9", NEW_IDS])
    wanted = job.Job(Paths(ratings), out, settings, export_to=choose_target(target))
    moments, start = Moments({"publish", "export", "prune"}, act), time.monotonic()
    if phase == "compute":
        threading.Timer(moment, die).start()
    sys.settrace(moments)
    try:
        job.run(engine, wanted, Progress(quiet=True))
        error = None
    except CorateError as failure:
        error = str(failure)
    finally:
        sys.settrace(None)
    return {"error": error, "compute": time.monotonic() - start, **moments.counts}


class Site:
    """A run folder and its exports. Each night has the same ratings, under new item ids."""

    def __init__(self, scratch: Path, engine: str, s3: Any) -> None:
        self.scratch, self.home, self.engine, self._s3 = scratch, scratch / "home", engine, s3
        self.home.mkdir()
        self.out = f"s3://corate/{scratch.name}" if s3 else str(self.home / "out")
        self.ratings, self.night = scratch / "ratings.csv", 0
        self._expected: list[tuple[str, str, int]] = []

    def next_night(self) -> None:
        self.night += 1
        chance = random.Random(0)
        rows = [
            f"u{user},{self.night}-{item},{chance.randint(1, 5)}\n"
            for user in range(40)
            for item in chance.sample(range(60), 8)
        ]
        self.ratings.write_text("user,item,rating\n" + "".join(rows))

    def address(self, target: str) -> str:
        return f"{'sqlite:///' if target.endswith('.db') else ''}{self.home / target}"

    def _fetched(self, path: str) -> Path:
        if not self._s3:
            return Path(self.out, path)
        found = self._s3.list_objects_v2(Bucket="corate", Prefix=f"{self.scratch.name}/{path}")
        copies = Path(tempfile.mkdtemp(dir=self.scratch))
        for key in (each["Key"] for each in found.get("Contents", ())):
            (copies / key).parent.mkdir(parents=True, exist_ok=True)
            self._s3.download_file("corate", key, copies / key)
        return copies / self.scratch.name / path

    def published_night(self) -> int:
        run = self._fetched(f"runs/{self._fetched('LATEST').read_text().strip()}")
        for table, rows in json.loads((run / "manifest.json").read_text())["tables"].items():
            require(len(pq.read_table(run / table)) == rows, f"{run / table} lacks rows")
        return self._night_of(pq.read_table(run / "recommendations").to_pylist())

    def exported_night(self, target: str) -> int:
        path = self.home / target
        if path.suffix == ".db":
            with contextlib.closing(sqlite3.connect(path)) as database:
                database.row_factory = sqlite3.Row
                return self._night_of(list(database.execute("SELECT * FROM recommendations")))
        lines = path.read_text("utf-8-sig").splitlines()
        rows = csv.DictReader(lines) if path.suffix == ".csv" else map(json.loads, lines)
        return self._night_of(list(rows))

    def require_current(self, target: str) -> None:
        require(self.published_night() == self.night, "the next run published nothing")
        require(self.exported_night(target) == self.night, "the next run exported nothing")

    def _night_of(self, rows: list[Any]) -> int:
        nights = {row["item"].split("-")[0] for row in rows}
        lists = sorted((row["user"], row["item"].split("-")[1], int(row["rank"])) for row in rows)
        self._expected = self._expected or lists
        require(len(lists) == 400 and lists == self._expected, "the lists are not whole")
        require(len(nights) == 1, "the lists mix two nights")
        return int(nights.pop())


class Worker:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.process = subprocess.Popen(
            [sys.executable, __file__, "--only", "serve", "--engine", site.engine],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=(site.scratch / "log").open("a"),
            text=True,
            start_new_session=True,
            env=os.environ | {"TMPDIR": str(site.scratch), "SPARK_LOCAL_DIRS": str(site.scratch)},
        )

    def run(self, target: str, kill: tuple[Any, ...] = (None, 0, False)) -> dict[str, Any]:
        site, process = self.site, self.process
        assert process.stdin and process.stdout
        order = {"ratings": str(site.ratings), "out": site.out, "target": site.address(target)}
        print(json.dumps(order | {"kill": kill}), file=process.stdin, flush=True)
        if kill[0]:
            process.stdin.close()
            require(process.wait() == -signal.SIGKILL, "the job outlived the moment of its kill")
            return {}
        answer = process.stdout.readline()
        require(bool(answer), (site.scratch / "log").read_text())
        return dict(json.loads(answer))

    def succeed(self, target: str) -> dict[str, Any]:
        answer = self.run(target)
        require(not answer["error"], f"the next run failed: {answer['error']}")
        self.site.require_current(target)
        return answer

    def stop(self) -> None:
        self.process.communicate()


def kills(site: Site, count: int, chance: random.Random) -> Iterator[str]:
    worker, extent = Worker(site), {}
    for target in TARGETS * 2:  # the second round measures nights that replace and prune
        site.next_night()
        extent[target] = worker.succeed(target)
    for trial in range(count):
        target, phase = TARGETS[trial % len(TARGETS)], PHASES[trial % len(PHASES)]
        end, exported = extent[target][phase], site.exported_night(target)
        moment = round(chance.uniform(0, end), 2) if phase == "compute" else chance.randrange(end)
        site.next_night()
        worker.run(target, (phase, moment, chance.random() < 0.5))
        published = site.published_night()
        require(published in (site.night - 1, site.night), "an older run is published")
        require(site.exported_night(target) in (exported, published), "the export ran ahead")
        worker = Worker(site)
        worker.succeed(target)
        state = "new" if published == site.night else "old"
        yield f"killed in {phase} at {moment} of {end:.0f} ({target}): the {state} run is whole"
    worker.stop()


def full_disk(site: Site) -> Iterator[str]:
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", site.home], check=True)
    worker, ballast, target, failures = Worker(site), site.home / "ballast", TARGETS[0], 0
    site.next_night()
    worker.succeed(target)
    for room in (0, 12, 24, 32, 40, 64):
        site.next_night()
        ballast.write_bytes(bytes(shutil.disk_usage(site.home).free - room * 1024))
        error = worker.run(target)["error"] or "no error"
        ballast.unlink()
        require(site.published_night() >= site.exported_night(target) >= site.night - 1, error)
        failures += error != "no error"
        worker.succeed(target)
        yield f"{room} KiB free: {error.splitlines()[0]}"
    worker.stop()
    subprocess.run(["umount", site.home], check=True)
    require(failures >= 3, "the disk was not full enough to matter")


def two_at_once(site: Site) -> Iterator[str]:
    command = [str(Path(__file__).with_name("nightly.sh")), "--ratings", str(site.ratings)]
    command += ["--out", site.out, "--export-to", site.address(TARGETS[0])]
    command += ["--set", f"engine.name={site.engine}", "--set", NEW_IDS]
    for copies in (2, 1):
        site.next_night()
        jobs = [
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
            for _ in range(copies)
        ]
        for each in jobs:
            said = each.communicate()[0]
            require(each.returncode == 0, said)
        site.require_current(TARGETS[0])
        yield f"{copies} at once: exit status {[each.returncode for each in jobs]}"


@contextlib.contextmanager
def s3_client(scratch: Path) -> Iterator[Any]:
    from scripts.local_s3 import serving

    with serving(scratch) as server:
        os.environ.update(server.environment)
        yield server.client()


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {otherwise}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=["kills", "full-disk", "two-at-once", "serve", "mounted"])
    parser.add_argument("--engine", choices=["local", "spark"], default="local")
    parser.add_argument("--s3", action="store_true")
    options = parser.parse_args()
    if options.only == "serve":
        return serve(options.engine)
    if options.only in (None, "full-disk") and not options.s3:
        private = ["unshare", "--map-root-user", "--mount", sys.executable, __file__]
        status = subprocess.call([*private, "--only", "mounted", "--engine", options.engine])
        require(status == 0, "on the full disk")
    trials: dict[str, Callable[[Site], Iterator[str]]] = {
        "kills": lambda site: kills(site, options.kills, random.Random(options.seed)),
        "two-at-once": two_at_once,
        "mounted": full_disk,
    }
    for name in trials.keys() & {options.only} if options.only else ("two-at-once", "kills"):
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
            s3_client(Path(scratch)) if options.s3 else contextlib.nullcontext() as s3,
        ):
            for line in trials[str(name)](Site(Path(scratch), options.engine, s3)):
                print("ok:", line, flush=True)


if __name__ == "__main__":
    main()
