"""Which rows are held out. That depends on ids, times and the seed, never on the rows' order."""

from hashlib import blake2b
from typing import Any

import numpy as np
import pyarrow as pa

from corate.core.packing import Array
from corate.core.text_ids import mixed
from corate.data.ids import dictionary_of
from corate.data.interactions import Feedback
from corate.settings.evaluation import EvaluateSettings


def held_out(rows: Any, settings: EvaluateSettings) -> Array:
    """A mask over a table or frame with a log's columns, which has all rows of its users.

    The split `time` needs `settings.cut`, and holds out everything from then on.
    """
    table = pa.table(rows)
    if settings.split == "time":
        assert settings.cut is not None
        return table["time"].to_numpy() >= settings.cut.timestamp()
    items = _salted_hashes(table["item"], f"item {settings.seed}")
    if settings.split == "items":
        return fraction(items) < settings.held_share

    users = _salted_hashes(table["user"], f"user {settings.seed}")
    pairs, learned = mixed(users ^ items), flags_of(table, "learn")
    if settings.split == "last":
        times = table["time"].to_numpy()
        ahead, _, _ = _places(users, [pairs, -np.nan_to_num(times, nan=-np.inf)], learned)
        return (ahead < settings.last) & ~np.isnan(times)
    ahead, total, counted = _places(users, [pairs], learned)
    # Rounding up or down by lot gives users with one or two items their due share as well.
    return counted & (ahead < np.floor(total * settings.held_share + fraction(users)))


def positive_rows(table: pa.Table, feedback: Feedback) -> Array:
    """The rows that are learned from, but for refunds. A rating may well be below 0."""
    learned = flags_of(table, "learn")
    return learned & (values_of(table) > 0) if feedback == "events" else learned


def values_of(table: pa.Table) -> Array:
    if "value" in table.column_names:
        return table["value"].cast(pa.float64()).to_numpy()
    return np.ones(len(table))


def flags_of(table: pa.Table, name: str) -> Array:
    if name in table.column_names:
        return table[name].to_numpy()
    return np.ones(len(table), bool)


def _salted_hashes(column: pa.ChunkedArray, salt: str) -> Array:
    """Slower than `hash_ids`, but a seed's split must never change."""
    coded = dictionary_of(column)
    digests = b"".join(
        blake2b(f"{salt} {name}".encode(), digest_size=8).digest()
        for name in coded.dictionary.to_pylist()
    )
    return np.frombuffer(digests, "<u8")[coded.indices.to_numpy()]


def _places(users: Array, keys: list[Array], learned: Array) -> tuple[Array, Array, Array]:
    """Put each user's rows in the order of `keys`, the last key first. Equal rows share a place.

    Only places with a row to learn from count. Returns, for each row, how many of its user's
    places count ahead of it and in all, and whether its own does.
    """
    order = np.lexsort([*keys, users])
    new_user = _changes(users[order])
    new_place = np.logical_or.reduce([new_user, *(_changes(key[order]) for key in keys)])
    place = np.empty(len(order), np.int64)
    place[order] = np.cumsum(new_place) - 1
    owner = np.cumsum(new_user[new_place]) - 1
    counts = np.bincount(place, learned) > 0
    totals = np.bincount(owner, counts)
    ahead = np.cumsum(counts) - counts - (np.cumsum(totals) - totals)[owner]
    return ahead[place], totals[owner][place], counts[place]


def _changes(values: Array) -> Array:
    return np.r_[True, values[1:] != values[:-1]][: len(values)]


def fraction(bits: Array) -> Array:
    return (bits >> np.uint64(11)) / 2.0**53
