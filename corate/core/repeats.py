"""Merging the rows that name the same user and item."""

import numpy as np

from corate.core.packing import Array
from corate.core.timeline import DAY


def merge_repeats(
    keys: Array, values: Array, times: Array, add_up: bool
) -> tuple[Array, Array, Array]:
    """One key, value and time for each distinct key, sorted, whatever the order given.

    Events add up. Of ratings the latest counts, and those of the same time are averaged. An
    unknown time is -inf, so a rating with a date outranks one without.
    """
    order = np.argsort(keys)
    keys, values, times = keys[order], values[order], times[order]
    repeat = np.zeros(len(keys) + 1, bool)
    repeat[1:-1] = keys[1:] == keys[:-1]
    if not repeat.any():
        return keys, values, times

    # Floating-point sums depend on their order, so give the repeats one.
    involved = np.flatnonzero(repeat[1:] | repeat[:-1])
    order = involved[np.lexsort((values[involved], times[involved], keys[involved]))]
    values[involved], times[involved] = values[order], times[order]
    firsts = np.flatnonzero(~repeat[:-1])
    latest = np.maximum.reduceat(times, firsts)
    if add_up:
        return keys[firsts], np.add.reduceat(values, firsts), latest
    counted = times == np.repeat(latest, np.diff(firsts, append=len(keys)))
    # Averaging differences leaves a rating that was merely repeated exactly as it was.
    anchor = values[np.append(firsts[1:], len(keys)) - 1]
    differences = (values - np.repeat(anchor, np.diff(firsts, append=len(keys)))) * counted
    counts = np.add.reduceat(counted.astype(np.int64), firsts)
    return keys[firsts], anchor + np.add.reduceat(differences, firsts) / counts, latest


def decay(times: Array, now: float, half_life_days: float) -> Array:
    """1 from `now` on and where the time is unknown, halving with each half-life before."""
    if not np.isfinite(now):
        return np.ones(len(times))
    halvings = np.where(np.isfinite(times), (now - times) / (half_life_days * DAY), 0.0)
    return np.exp2(-halvings.clip(0, 500))
