"""Time whole jobs beside their peers, from the input file to written lists.

uv run --group bench python -m scripts.benchmarks.speed [--only REGEX]...

LensKit brings PyTorch, so it has an environment of its own, whose Python `--lenskit` names.
"""

import json
import math
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from scripts.benchmarks.measure import Usage, measure

ROOT = Path(__file__).resolve().parents[2]
AFFINITY = "recommend.rank_by=affinity"
# The peers write nothing but lists.
LISTS_ONLY = ("output.neighbours=false", "output.history=false", "output.lists=false")
COSINE = (
    *("neighbours.k=50", "neighbours.shrinkage=0", "neighbours.weights=similarity"),
    *(AFFINITY, *LISTS_ONLY),
)
SETTINGS = {
    "default": (),
    "affinity": (AFFINITY,),
    "item": ("method=item",),
    "user, cosine": COSINE,
    "item, cosine": (*COSINE, "method=item"),
}
SPARK = "local[*]"
# Sixteen input partitions, and too little room for the driver to be sent all users.
MANY_USERS = {"spark.default.parallelism": "16", "spark.driver.maxResultSize": "128m"}
LOST_AT = 3.3  # times our run, where Spark's ALS is stopped


@dataclass(frozen=True)
class Run:
    data: str
    what: str  # one of SETTINGS, or a peer
    master: str | None = None  # for spark-submit

    def __str__(self) -> str:
        return f"{self.data}: {self.what}{' on Spark' if self.master else ''}"


def versus(data: str, ours: str, *peers: str, master: str | None = None) -> tuple[Run, ...]:
    """The first run is compared with the fastest of the others."""
    return Run(data, ours, master), *(Run(data, peer) for peer in peers)


BY_USER, BY_ITEM = ("similaripy", "lenskit"), ("similaripy-item", "implicit", "lenskit-item")
ROWS = [
    versus("critics", "default", "spark-count"),
    versus("movies-1m", "user, cosine", *BY_USER),
    versus("movies-1m", "item, cosine", *BY_ITEM),
    versus("movies-10m", "user, cosine", *BY_USER),
    versus("movies-10m", "item, cosine", *BY_ITEM),
    versus("shop-10m", "user, cosine", *BY_USER),
    versus("shop-10m", "item, cosine", *BY_ITEM),
    versus("shop-10m", "item, cosine", *BY_ITEM, master=SPARK),
    versus("movies-100m", "item, cosine", *BY_ITEM),
    versus("movies-10m", "default", "affinity"),
    versus("movies-10m", "default", "spark-als", master=SPARK),
    versus("shop-10m", "default", "spark-als", master=SPARK),
    (Run("skewed-1m", "item"), Run("shop-1m", "item")),
    tuple(Run(data, "item, cosine", SPARK) for data in ("visitors-30m-narrow", "visitors-3m")),
    (Run("visitors-30m", "item, cosine", SPARK), Run("visitors-30m", "item, cosine")),
]
# Kernels are compiled once on a machine, and every later night loads them.
WARM_UP = [Run("movies-100k", what) for what in ("default", "affinity", "item, cosine")]
WARM_UP.append(Run("shop-1m", "item, cosine"))


@dataclass(frozen=True)
class Outcome:
    usage: Usage
    detail: str = ""


def data_file(name: str, cache: Path) -> Path:
    if name == "critics":
        return ROOT / "examples" / "critics.csv"
    path = cache.resolve() / f"{name}.parquet"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        generator = Path(__file__).with_name("make_ratings.py")
        subprocess.run([sys.executable, generator, name, path], check=True, stdout=sys.stderr)
    return path


def execute(
    run: Run, ratings: Path, limit: float = math.inf, python: str = sys.executable
) -> Outcome:
    with tempfile.TemporaryDirectory() as name:
        scratch, submit = Path(name), ["spark-submit", "--master", run.master or SPARK]
        if run.what not in SETTINGS:
            on_spark = run.what.startswith("spark")
            # A Spark that is stopped would leave its blocks behind.
            room = ["--driver-memory=4g", f"--conf=spark.local.dir={scratch}"]
            launcher = [*submit, *room] if on_spark else [python]
            peer: list[str | Path] = [Path(__file__).with_name("peers.py"), run.what, ratings]
            return Outcome(measure([*launcher, *peer, scratch / "out"], scratch, limit))
        if run.data.startswith("visitors-30m"):
            submit += [f"--conf={key}={value}" for key, value in MANY_USERS.items()]
        job = [*submit, str(ROOT / "jobs/recommend.py")] if run.master else ["corate", "recommend"]
        flags = [f"--set={assignment}" for assignment in SETTINGS[run.what]]
        usage = measure([*job, "--ratings", ratings, "--out", scratch / "out", *flags], scratch)
        seconds = json.loads(next(scratch.glob("out/runs/*/manifest.json")).read_text())["seconds"]
        details = [f"{stage} {spent:.1f} s" for stage, spent in seconds.items()]
        if run.master:
            details.append(f"driver {usage.driver_gib:.2f} GiB, task {usage.task_gib:.2f} GiB")
        return Outcome(usage, ", ".join(details))


def main(
    only: Annotated[list[str] | None, typer.Option(help="Only rows that match this.")] = None,
    cache: Annotated[Path, typer.Option(help="Where the data is kept.")] = ROOT
    / ".cache"
    / "bench",
    warm_up: Annotated[bool, typer.Option(help="Compile the kernels first.")] = True,
    lenskit: Annotated[str | None, typer.Option(help="A Python that has LensKit.")] = None,
) -> None:
    for run in WARM_UP if warm_up else ():
        execute(run, data_file(run.data, cache))
    usages: dict[Run, Usage] = {}
    lines = ["| Run | s | GiB | Beside | s | GiB | Times as fast |", "| --- " * 7 + "|"]
    for ours, *peers in ROWS:
        others = [peer for peer in peers if lenskit or not peer.what.startswith("lenskit")]
        if not any(re.search(pattern, f"{ours} | {others[0]}") for pattern in only or [""]):
            continue
        for run in (run for run in (ours, *others) if run not in usages):
            lost = LOST_AT * usages[ours].seconds if run.what == "spark-als" else math.inf
            rivals = (usages[other].seconds for other in others if other in usages)
            python = lenskit if lenskit and run.what.startswith("lenskit") else sys.executable
            outcome = execute(run, data_file(run.data, cache), min([lost, *rivals]), python)
            usages[run] = outcome.usage
            print(f"{run}: {outcome.usage}. {outcome.detail}", file=sys.stderr, flush=True)
        other = min(others, key=lambda run: (usages[run].stopped, usages[run].seconds))
        cells = [
            f"{run} | {usages[run]}".replace(" s, ", " | ").removesuffix(" GiB")
            for run in (ours, other)
        ]
        ratio = usages[other].seconds / usages[ours].seconds
        lines.append(f"| {' | '.join(cells)} | {'over ' * usages[other].stopped}{ratio:.2f} |")
    print("\n".join(lines))


if __name__ == "__main__":
    typer.run(main)
