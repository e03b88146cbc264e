"""The default settings' accuracy beside tuned peers, on the same splits of four real data sets.

python scripts/benchmarks/accuracy.py DATA [--only TASK]... [--no-peers] [--dev] [--set K=V]...

docs/evaluation.md says what DATA holds. It prints Markdown; exit status 1 means a missed floor.
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Annotated, NamedTuple

import pandas as pd
import typer

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from corate import pipeline
from corate.engine import LocalEngine
from corate.input import Paths, read_sources
from corate.progress import Progress
from corate.settings import load_settings
from scripts.benchmarks.accuracy_peers import Tuned, tuned_peers
from scripts.benchmarks.accuracy_tables import CACHE, Cache, Floor, chosen, finish, print_table
from scripts.benchmarks.accuracy_tasks import TASKS, Figures, Split

Peers = dict[str, Tuned]
_IN_TIME = [name for name, task in TASKS.items() if task.kind == "time"]


class Result(NamedTuple):
    ours: Figures
    peers: Peers
    cold_users: int


def main(
    data: Path,
    only: Annotated[list[str] | None, typer.Option(help=f"Of: {', '.join(TASKS)}.")] = None,
    peers: Annotated[bool, typer.Option(help="Run the peers, or read their results.")] = True,
    dev: Annotated[bool, typer.Option(help="Other cuts and seeds, for design choices.")] = False,
    assignments: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE")] = None,
    cache: Cache = CACHE,
) -> None:
    results = {}
    for name in chosen(only, TASKS):
        if not (data / TASKS[name].file).is_file():
            raise typer.BadParameter(f"{name} needs {data / TASKS[name].file}")
        splits, began = TASKS[name].splits(data, dev), time.perf_counter()
        ours = [split.score(lists_of(split, assignments or [])) for split in splits]
        each = ", ".join(f"{figures.ndcg:.4f}" for figures in ours)
        print(f"{name}: {each} in {time.perf_counter() - began:.0f} s", file=sys.stderr)
        cold_users = sum(len(split.cold_users) for split in splits)
        results[name] = Result(
            Figures.mean(ours), tuned_peers(splits, cache) if peers else {}, cold_users
        )

    for title, figure in (("nDCG@10", "ndcg"), ("Coverage", "coverage")):
        print_table(title, {name: _column(result, figure) for name, result in results.items()})
    timed = {name: results[name] for name in _IN_TIME if name in results}
    print_table("nDCG@10 without a history", {name: _cold(each) for name, each in timed.items()})
    finish(list(_floors(results, dev)))


def lists_of(split: Split, assignments: list[str]) -> pd.DataFrame:
    """With default settings, but that the backtest of `last` asks what the task asks."""
    mirror = ["ranker.backtest=last"] if split.task.kind == "last" else []
    again = ["rules.offer_seen=true"] if split.task.again else []
    settings = load_settings(None, [*again, *mirror, *assignments])
    users = pd.DataFrame({"user": split.asked.union(split.train["user"].unique())})
    sources = read_sources(LocalEngine(), Paths(split.train, users=users), settings)
    result = pipeline.run(sources, settings, Progress(quiet=True))
    return result.tables["recommendations"].collect().select(["user", "item", "rank"]).to_pandas()


def _column(result: Result, figure: str) -> dict[str, str]:
    by_row = {name: peer.figures for name, peer in result.peers.items()}
    by_row["**corate**"] = result.ours
    return {name: f"{getattr(figures, figure):.4f}" for name, figures in by_row.items()}


def _cold(result: Result) -> dict[str, str]:
    rivals = [name for name in ("most popular", "trending") if name in result.peers]
    return {
        "users": f"{result.cold_users:,}",
        **{name: f"{result.peers[name].best_cold:.4f}" for name in rivals},
        "**corate**": f"{result.ours.cold:.4f}",
    }


def _floors(results: dict[str, Result], dev: bool) -> Iterator[Floor]:
    for name, (ours, peers, _) in results.items():
        task = TASKS[name]
        if task.least_ndcg and not dev:
            yield Floor(f"{name}: nDCG@10", ours.ndcg, task.least_ndcg)
        if peers and task.kind == "random":
            yield Floor(f"{name}: over EASE", ours.ndcg / peers["EASE"].figures.ndcg, 0.99)
        elif peers:
            yield Floor(f"{name}: over the best peer", ours.ndcg / _best(peers), 1)
        if peers and task.kind == "time":
            ratio = ours.cold / peers["trending"].best_cold
            yield Floor(f"{name}, without a history: over trending", ratio, 0.95)
    timed = [results[name] for name in _IN_TIME if name in results and results[name].peers]
    if len(timed) == len(_IN_TIME):
        best = geometric_mean(each.ours.ndcg / _best(each.peers) for each in timed)
        als = geometric_mean(each.ours.ndcg / each.peers["ALS"].figures.ndcg for each in timed)
        yield Floor("cuts in time, geometric mean: over the best peer", best, 1.1)
        yield Floor("cuts in time, geometric mean: over ALS", als, 1.6)


def _best(peers: Peers) -> float:
    return max(peer.figures.ndcg for peer in peers.values())


if __name__ == "__main__":
    typer.run(main)
