"""What no single batch can settle about an input. Surveys of batches add up to the whole's."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from corate.input.times import DateOrder

SAMPLE_IDS = 2000


class IdColumn(NamedTuple):
    file: str
    role: str


@dataclass
class Survey:
    causes: Counter[str] = field(default_factory=Counter)  # of bad rows
    whole: set[IdColumn] = field(default_factory=set)  # where a batch had 17850.0 made 17850
    typed: set[IdColumn] = field(default_factory=set)  # where a batch was left as it is
    fractional: set[tuple[str, str]] = field(default_factory=set)  # a sample of (role, "42.0")
    orders_shown: set[DateOrder] = field(default_factory=set)  # by dates such as 22/03/2026
    orders_assumed: set[DateOrder] = field(default_factory=set)  # for dates such as 01/02/2026
    rated: int = 0
    unrated_events: int = 0
    placeholders: Counter[str] = field(default_factory=Counter)  # rows of users such as NULL
    busiest: int = 0  # the most rows that any other user has in one batch
    excluded: set[str] = field(default_factory=set)  # the excluded users who had rows

    def __add__(self, other: Survey) -> Survey:
        return Survey(
            self.causes + other.causes,
            self.whole | other.whole,
            self.typed | other.typed,
            set(sorted(self.fractional | other.fractional)[:SAMPLE_IDS]),
            self.orders_shown | other.orders_shown,
            self.orders_assumed | other.orders_assumed,
            self.rated + other.rated,
            self.unrated_events + other.unrated_events,
            self.placeholders + other.placeholders,
            max(self.busiest, other.busiest),
            self.excluded | other.excluded,
        )
