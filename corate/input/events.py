"""What a kind of event means: its weight, and whether it sells, hides or undoes."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from corate.settings.event_names import (
    CARTS,
    DEFAULT_WEIGHTS,
    PURCHASES,
    REFUNDS,
    REMOVALS,
    event_key,
)
from corate.settings.input import EventSettings


class Meaning(NamedTuple):
    weight: float  # NaN if it has none; below 0 if the event undoes another
    seen: bool
    sale: bool


def meanings(kinds: Iterable[str | None], settings: EventSettings) -> list[Meaning]:
    weights = {event_key(kind): weight for kind, weight in settings.weights.items()}
    listed = None if settings.seen is None else set(map(event_key, settings.seen))
    # A shop's own word for a purchase is one that it lists as keeping the item out.
    sales = {*PURCHASES, *((listed or set()) - DEFAULT_WEIGHTS.keys())}
    refund = _weight_of(sales, weights) or max(weights.values(), default=0)
    undoing = dict.fromkeys(REFUNDS, -refund) | dict.fromkeys(REMOVALS, -_weight_of(CARTS, weights))

    def meaning(key: str) -> Meaning:
        weight = weights.get(key, undoing.get(key, math.nan))
        returned = key in REFUNDS and weight < 0
        seen = weight > 0 if listed is None else key in listed
        return Meaning(weight, seen or returned, key in sales or returned)

    return [meaning(event_key(kind or "")) for kind in kinds]


def _weight_of(synonyms: Iterable[str], weights: dict[str, float]) -> float:
    """Of several words for one event, the log uses the one whose weight was changed."""
    given = {kind: weights[kind] for kind in synonyms if weights.get(kind, 0) > 0}
    changed = [weight for kind, weight in given.items() if weight != DEFAULT_WEIGHTS.get(kind)]
    return max(changed or given.values(), default=0)
