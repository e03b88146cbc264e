"""What the two accuracy benchmarks share: their options, and their results as Markdown."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, NamedTuple

import typer
from platformdirs import user_cache_path

CACHE = user_cache_path("corate") / "accuracy"
Cache = Annotated[Path, typer.Option(help="Where the peers' results are kept.")]


class Floor(NamedTuple):
    name: str
    value: float
    least: float


def chosen(only: list[str] | None, names: Collection[str]) -> list[str]:
    if unknown := set(only or ()) - set(names):
        raise typer.BadParameter(f"{', '.join(sorted(unknown))}: choose from {', '.join(names)}")
    return [name for name in names if not only or name in only]


def print_table(title: str, columns: dict[str, dict[str, str]]) -> None:
    """Rows come in the order of the longest column."""
    if not columns:
        return
    by_length = sorted(columns.values(), key=len, reverse=True)
    labels = dict.fromkeys(label for column in by_length for label in column)
    rows = [[title, *columns], ["---"] * (len(columns) + 1)]
    rows += [[label, *(column.get(label, "") for column in columns.values())] for label in labels]
    print(*(f"| {' | '.join(row)} |" for row in rows), "", sep="\n", flush=True)


def finish(floors: list[Floor]) -> None:
    missed = [floor.name for floor in floors if not floor.value >= floor.least]
    columns = {
        "Found": {floor.name: f"{floor.value:.4f}" for floor in floors},
        "At least": {floor.name: f"{floor.least:.3g}" for floor in floors},
        "Met": {floor.name: "NO" if floor.name in missed else "yes" for floor in floors},
    }
    print_table("Floor", columns if floors else {})
    raise typer.Exit(1 if missed else 0)
