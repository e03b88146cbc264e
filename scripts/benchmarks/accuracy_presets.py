"""Presets, content, the cap and tuning, by `corate evaluate` on random splits of the film sets.

python scripts/benchmarks/accuracy_presets.py DATA [--only ROW]...

docs/evaluation.md says what DATA holds. It prints Markdown; exit status 1 means a missed floor.
"""

import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from corate.engine import LocalEngine
from corate.evaluation import evaluate, tune
from corate.input import Paths, read_sources
from corate.progress import Progress
from corate.settings import load_settings
from scripts.benchmarks import accuracy_peers as peers
from scripts.benchmarks.accuracy_tables import CACHE, Cache, Floor, chosen, finish, print_table
from scripts.benchmarks.accuracy_tasks import SEEDS, TASKS, Split

ERROR_PEERS = {"SVD": partial(peers.svd), "KNNBaseline": partial(peers.knn_baseline)}
# A cap of about a third of the raters that the most popular item has in training.
CAPS = {"random-movielens": 100, "random-tweetings": 500}


@dataclass(frozen=True)
class Row:
    floors: dict[str, float]  # the least ratio to each rival; for RMSE, of the rival's to ours
    config: str | None = None
    assignments: tuple[str, ...] = ()
    metric: str = "ndcg"


ROWS = {
    "default": Row({"ALS": 1}),
    "items": Row({"EASE": 0.98}, "items"),
    "ratings": Row(dict.fromkeys(ERROR_PEERS, 1), "ratings", metric="rmse"),
    "hybrid": Row({"default": 0.99}, assignments=("method=hybrid",)),
    # With genres alone, many new items look alike.
    "genres": Row({"default": 0.98}, assignments=("method=hybrid", "content.fields.title=ignore")),
    "capped": Row({"default": 0.99}, assignments=("neighbours.max_raters={cap}",)),
    "tuned": Row({"EASE": 0.99}, assignments=("tune.minutes=2",)),
}


def main(
    data: Path,
    only: Annotated[list[str] | None, typer.Option(help=f"Of: {', '.join(ROWS)}.")] = None,
    cache: Cache = CACHE,
) -> None:
    wanted = {name for row in chosen(only, ROWS) for name in (row, *ROWS[row].floors)}
    if not (present := [name for name in CAPS if (data / TASKS[name].file).is_file()]):
        raise typer.BadParameter(f"{data} holds neither of the film sets")
    results, floors = {}, []
    for name in present:
        found = results[name] = of_peers(TASKS[name].splits(data, dev=False), wanted, cache)
        for label, row in ROWS.items():
            if label in wanted:
                found[label] = fmean(of_ours(data, name, label, seed) for seed in SEEDS)
                for rival, least in row.floors.items():
                    ratio = (found[label] / found[rival]) ** (-1 if row.metric == "rmse" else 1)
                    floors.append(Floor(f"{name}: {label} beside {rival}", ratio, least))
    errors = {*ERROR_PEERS, *(label for label, row in ROWS.items() if row.metric == "rmse")}
    for title, of_errors in (("nDCG@10", False), ("RMSE", True)):
        columns = {
            name: {row: f"{x:.3f}" for row, x in found.items() if (row in errors) == of_errors}
            for name, found in results.items()
        }
        print_table(title, columns if all(columns.values()) else {})
    finish(floors)


def of_peers(splits: list[Split], wanted: set[str], cache: Path) -> dict[str, float]:
    tuned = peers.tuned_peers(splits, cache)
    return {name: peer.figures.with_new_items for name, peer in tuned.items()} | {
        name: fmean(peers.cached(run, split, cache) for split in splits)
        for name, run in ERROR_PEERS.items()
        if name in wanted
    }


def of_ours(data: Path, task: str, label: str, seed: int) -> float:
    row, quiet, ratings = ROWS[label], Progress(quiet=True), data / TASKS[task].file
    split = ["evaluate.split=random", f"evaluate.seed={seed}", "input.time=none"]
    assignments = [each.format(cap=CAPS[task]) for each in row.assignments]
    settings = load_settings(row.config, [*split, *assignments])
    items = ratings.with_stem("movies") if settings.method == "hybrid" else None
    sources = read_sources(LocalEngine(), Paths(ratings, items), settings)
    run = (lambda *given: tune(*given)[1]) if label == "tuned" else evaluate
    found = run(sources, settings, quiet)

    group = "all" if row.metric == "rmse" else "warm_users"
    value = found["groups"][group]["model"][row.metric]["value"]
    note = f"{found['groups']['all']['model']['full_lists']['value']:.1%} full lists"
    if cap := found["facts"]["cap"].get("user"):
        share = cap["co_ratings_dropped"] / found["facts"]["co_ratings"]["user"]
        note += f", {cap['crowded']} items capped, {share:.0%} of co-ratings dropped"
    if tuning := found.get("tuning"):
        note += f", {len(tuning['trials'])} trials: {tuning['changes']}"
    print(f"{task}, {label}, seed {seed}: {value:.4f}, {note}", file=sys.stderr)
    return value


if __name__ == "__main__":
    typer.run(main)
