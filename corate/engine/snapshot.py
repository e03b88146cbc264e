"""One state of a Delta or Iceberg table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Snapshot:
    format: str
    table: str  # the table's own id, which tells it from one made anew under its name
    id: int | None  # Delta's version or Iceberg's snapshot id; None before the first commit
    committed: float  # epoch seconds
    columns: list[str]
    # The columns at these positions, as Blocks of Arrow tables. Later commits do not show.
    rows: Callable[[Sequence[int]], Any]
