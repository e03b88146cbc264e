"""Accuracy beside the peers, on the same splits of two real data sets, as a mean of three seeds.

python scripts/benchmarks/accuracy.py DATA [--cache DIR] [--only ROW]...

DATA holds ml-latest-small/, movietweetings-100k/ or both. Exit status 1 means a missed target.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace
from functools import partial
from heapq import nlargest
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated

import typer
from platformdirs import user_cache_path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from corate.engine.spark.session import started
from corate.evaluation import evaluate, tune
from corate.input import Paths, read_sources
from corate.progress import Progress
from corate.settings import load_settings
from scripts.benchmarks import accuracy_peers as peers

if TYPE_CHECKING:
    from pyspark import SparkContext

SEEDS = (0, 1, 2)
DATA_SETS = {
    "ml-latest-small": ("ratings.csv", "movies.csv"),
    "movietweetings-100k": ("ratings.dat", "movies.dat"),
}
ERROR_PEERS = ("SVD", "KNNBaseline")
_FINALISTS = 3  # a peer's best settings on the first seed, which go on to the others
_CACHE = user_cache_path("corate") / "accuracy"


@dataclass(frozen=True)
class Row:
    targets: dict[str, float]  # the least ratio to each rival; for RMSE, the greatest
    config: str | None = None
    assignments: tuple[str, ...] = ()
    metric: str = "ndcg"


ROWS = {
    "default": Row({"ALS": 1}),
    "items": Row({"EASE": 0.98}, "items"),
    "ratings": Row(dict.fromkeys(ERROR_PEERS, 1), "ratings", metric="rmse"),
    "hybrid": Row({"default": 0.99}, assignments=("method=hybrid",)),
    # With genres alone, new items take the last place of many lists.
    "genres": Row({"default": 0.98}, assignments=("method=hybrid", "content.fields.title=ignore")),
    "capped": Row({"default": 0.99}),
    "tuned": Row({"EASE": 0.99}, assignments=("tune.minutes=2",)),
}
# A cap of about a third of the raters that the most popular item has in training.
CAPS = {"ml-latest-small": 100, "movietweetings-100k": 500}


def main(
    data: Path,
    cache: Annotated[Path, typer.Option(help="Where the peers' results are kept.")] = _CACHE,
    only: Annotated[list[str] | None, typer.Option(help=f"Of: {', '.join(ROWS)}.")] = None,
) -> None:
    if unknown := set(only or ()) - set(ROWS):
        raise typer.BadParameter(f"no such row: {', '.join(unknown)}")
    wanted = {name for row in only or ROWS for name in (row, *ROWS[row].targets)}
    if not (present := [name for name in DATA_SETS if (data / name).is_dir()]):
        raise typer.BadParameter(f"{data} holds none of: {', '.join(DATA_SETS)}")
    met = []
    with started() as sc:
        for name in present:
            print(name)
            paths = Paths(*(data / name / file for file in DATA_SETS[name]))
            figures = best_of_peers(Path(paths.ratings), cache)
            for label in (label for label in ROWS if label in wanted):
                figures[label] = fmean(run_ours(sc, paths, name, label, seed) for seed in SEEDS)
                met += compare(label, figures)
    raise typer.Exit(0 if all(met) else 1)


def best_of_peers(path: Path, cache: Path) -> dict[str, float]:
    """A peer's setting is picked on the test splits themselves, which favours the peer."""
    ratings, figures = peers.read_ratings(path), {}
    splits = [peers.Split.of(ratings, seed) for seed in SEEDS]
    for peer, grid in peers.GRIDS.items():
        finalists = nlargest(_FINALISTS, grid, lambda run: cached(run, splits[0], cache))
        means = {run: fmean(cached(run, split, cache) for split in splits) for run in finalists}
        best = max(means, key=means.__getitem__)
        figures[peer], metric = means[best], "rmse" if peer in ERROR_PEERS else "ndcg"
        print(f"  {peer:<14}{metric} {means[best]:.4f}  {best.keywords or ''}", flush=True)
    return figures


def cached(run: partial[float], split: peers.Split, cache: Path) -> float:
    file = cache / "-".join(
        map(str, (split.fingerprint, run.func.__name__, *run.keywords.values()))
    )
    if not file.exists():
        cache.mkdir(parents=True, exist_ok=True)
        file.write_text(str(run(split)))
    return float(file.read_text())


def run_ours(sc: SparkContext, paths: Paths, data_set: str, label: str, seed: int) -> float:
    row, quiet = ROWS[label], Progress(quiet=True)
    if label == "capped":
        row = replace(row, assignments=(f"neighbours.max_raters={CAPS[data_set]}",))
    settings = load_settings(row.config, (*row.assignments, f"evaluate.seed={seed}"))
    given = paths if settings.method == "hybrid" else Paths(paths.ratings)
    sources = read_sources(sc, given, settings)
    found = (
        tune(sources, settings, quiet)[1]
        if label == "tuned"
        else evaluate(sources, settings, quiet)
    )
    sources.release()

    group = "all" if row.metric == "rmse" else "warm_users"
    value = found["groups"][group]["model"][row.metric]["value"]
    note = f"{found['groups']['all']['model']['full_lists']['value']:.1%} full lists"
    if cap := found["facts"]["cap"].get("user"):
        share = cap["co_ratings_dropped"] / found["facts"]["co_ratings"]["user"]
        note += f", {cap['crowded']} items capped, {share:.0%} of co-ratings dropped"
    if tuning := found.get("tuning"):
        note += f", {len(tuning['trials'])} trials: {tuning['changes']}"
    print(f"    {label}, seed {seed}: {value:.4f}, {note}", file=sys.stderr)
    return value


def compare(label: str, figures: dict[str, float]) -> list[bool]:
    row, met, verdicts = ROWS[label], [], []
    for rival, target in row.targets.items():
        ratio = figures[label] / figures[rival]
        met.append(ratio <= target if row.metric == "rmse" else ratio >= target)
        verdicts.append(
            f"{ratio:.3f}× {rival} (target {target}×: {'met' if met[-1] else 'MISSED'})"
        )
    print(f"  {label:<14}{row.metric} {figures[label]:.4f}  {', '.join(verdicts)}", flush=True)
    return met


if __name__ == "__main__":
    typer.run(main)
