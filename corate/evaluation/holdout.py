"""Splitting the log, before its repeats are merged or anything decays."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.core.csr import pair_keys, split_keys
from corate.core.repeats import DAY, merge_repeats
from corate.data.interactions import Interactions
from corate.errors import InputError
from corate.evaluation.splits import held_out, id_hashes, learned_rows
from corate.input import Sources
from corate.settings import Settings
from corate.settings.evaluation import EvaluateSettings
from corate.spark.cache import Cache
from corate.spark.grid import meet, summed
from corate.stages.blocks import route

if TYPE_CHECKING:
    from pyspark import RDD

_CHUNK_ROWS = 1_000_000


@dataclass(frozen=True)
class Holdout:
    train: Sources
    truth: RDD[pa.Table]  # user, item, rating (1 without ratings): one row for each pair
    description: dict[str, Any]


def hold_out(sources: Sources, settings: Settings, cache: Cache) -> Holdout:
    log, chosen = sources.interactions, settings.evaluate
    _check(sources, chosen)
    if chosen.split == "time" and chosen.cut is None:
        chosen = chosen.model_copy(update={"cut": _cut_for(log, chosen.share)})

    chunks = _by_user(log, min(_CHUNK_ROWS, settings.engine.block_ratings))
    sides = cache.keep(chunks.map(lambda chunk: _sides(chunk, chosen)))
    train_rows, test_rows, some_item = summed(
        sides.map(_tally), lambda a, b: (a[0] + b[0], a[1] + b[1], a[2] or b[2])
    )
    if not (train_rows and test_rows):
        lever = {"last": "last", "time": "cut"}.get(chosen.split, "share")
        raise InputError(
            f"evaluate.split={chosen.split} leaves {train_rows:,} rows to learn from and "
            f"{test_rows:,} to test on. Change evaluate.{lever}, or choose another split."
        )

    train_chunks = sides.map(lambda pair: _with_cold_users(*pair, some_item)).filter(bool)
    truth = cache.keep(sides.map(lambda pair: _truth(pair[1])).filter(bool))
    train = replace(
        sources,
        log=replace(log, chunks=cache.keep(train_chunks), bad_rows=None),
        pairs=truth.map(lambda t: t.select([0, 1])) if log.feedback == "ratings" else None,
    )
    if chosen.split == "items":
        train = replace(train, allowed_items=_hidden_items(truth, sources.allowed_items))
    description = {"kind": chosen.split} | chosen.model_dump(
        mode="json", include={"seed", {"last": "last", "time": "cut"}.get(chosen.split, "share")}
    )
    return Holdout(train, truth, description | {"train_rows": train_rows, "test_rows": test_rows})


def _check(sources: Sources, chosen: EvaluateSettings) -> None:
    if chosen.split in ("last", "time") and not sources.interactions.has_time:
        raise InputError(
            f"evaluate.split={chosen.split} needs a time column. Name it in input.time, "
            "or set evaluate.split=random."
        )
    if chosen.split == "items" and sources.items is None:
        raise InputError(
            "evaluate.split=items hides whole items, which only their attributes can bring "
            "into a list. Give --items."
        )
    for key, split in (("cut", "time"), ("last", "last")):
        if key in chosen.model_fields_set and getattr(chosen, key) and chosen.split != split:
            raise InputError(f"evaluate.{key} is only used with evaluate.split={split}. Set that.")
    if chosen.relevant_from is not None and sources.interactions.feedback != "ratings":
        raise InputError(
            "evaluate.relevant_from needs ratings. Without them every held-out item is a hit."
        )


def _cut_for(log: Interactions, share: float) -> datetime:
    """The latest second that holds out `share` of the rows: its day first, then within it."""
    days = _rows_by_time(log, DAY, -np.inf, np.inf)
    if not days:
        raise InputError("evaluate.split=time needs times, but the time column is empty.")
    day, short = _counting_back(days, share * days.total())
    second, _ = _counting_back(_rows_by_time(log, 1, day, day + DAY), short)
    return datetime.fromtimestamp(second, UTC)


def _rows_by_time(log: Interactions, unit: float, start: float, end: float) -> Counter[float]:
    def count(chunk: pa.Table) -> Counter[float]:
        times = chunk["time"].to_numpy()[learned_rows(chunk)]
        times = times[(times >= start) & (times < end)]
        starts, counts = np.unique(times // unit * unit, return_counts=True)
        return Counter(dict(zip(starts.tolist(), counts.tolist(), strict=True)))

    return summed(log.chunks.map(count), Counter.__add__)


def _counting_back(counts: Counter[float], wanted: float) -> tuple[float, float]:
    """The start of the period in which `wanted` rows are reached, and how many it has to give."""
    for start in sorted(counts, reverse=True):
        if counts[start] >= wanted:
            break
        wanted -= counts[start]
    return start, wanted


def _by_user(log: Interactions, size: int) -> RDD[pa.Table]:
    """Chunks, with plain columns, in which each user's rows are together."""
    count = log.rows_read // size + 1

    def scatter(chunk: pa.Table) -> Iterator[tuple[int, pa.Table]]:
        plain = [(f.name, getattr(f.type, "value_type", f.type)) for f in chunk.schema]
        homes = id_hashes(chunk["user"], "home") % np.uint64(count)
        for home, rows in route(homes, np.arange(count + 1)):
            yield home, chunk.take(rows).cast(pa.schema(plain))

    met = meet(count, log.chunks.filter(bool).flatMap(scatter)).filter(lambda met: bool(met[1]))
    return met.map(lambda met: pa.concat_tables(met[1], promote_options="permissive"))


def _sides(chunk: pa.Table, chosen: EvaluateSettings) -> tuple[pa.Table, pa.Table]:
    held = held_out(chunk, chosen)
    return chunk.filter(~held), chunk.filter(held & learned_rows(chunk))


def _tally(sides: tuple[pa.Table, pa.Table]) -> tuple[int, int, str]:
    items = sides[0]["item"].filter(learned_rows(sides[0]))
    return len(items), len(sides[1]), items[0].as_py() if len(items) else ""


def _with_cold_users(train: pa.Table, test: pa.Table, known_item: str) -> pa.Table:
    """A log's chunk, in which users who are only in the test are due a list too.

    Their rows teach nothing and bar nothing. They name an item that is known anyway, since the
    mere existence of a held-out item is something that the model must not learn.
    """
    cold = test.filter(pc.invert(pc.is_in(test["user"], train["user"].unique())))
    columns = {name: train[name] for name in train.column_names}
    if len(cold):
        blank = {"item": known_item, "time": np.nan, "learn": False, "seen": False}
        for flag in ("learn", "seen"):
            columns.setdefault(flag, pa.chunked_array([pa.repeat(True, len(train))]))
        for name, column in columns.items():
            added = cold["user"] if name == "user" else pa.repeat(blank.get(name, 0.0), len(cold))
            columns[name] = pa.chunked_array([column, added.cast(column.type)], column.type)
    for name in ("user", "item"):
        columns[name] = columns[name].combine_chunks().dictionary_encode()
    return pa.table(columns).combine_chunks()


def _truth(test: pa.Table) -> pa.Table:
    users, items = (test[name].combine_chunks().dictionary_encode() for name in ("user", "item"))
    values, times = (
        test[name].to_numpy() if name in test.column_names else np.ones(len(test))
        for name in ("value", "time")
    )
    keys = pair_keys(users.indices.to_numpy(), items.indices.to_numpy())
    keys, ratings, _ = merge_repeats(keys, values, np.nan_to_num(times, nan=-np.inf), add_up=False)
    rows, columns = split_keys(keys)
    pairs = {"user": users.dictionary.take(rows), "item": items.dictionary.take(columns)}
    return pa.table(pairs | {"rating": ratings})


def _hidden_items(truth: RDD[pa.Table], allowed: pa.Array | None) -> pa.Array:
    parts = truth.map(lambda table: table["item"].unique())
    hidden = summed(parts, lambda a, b: pa.concat_arrays([a, b]).unique())
    return hidden if allowed is None else hidden.filter(pc.is_in(hidden, allowed))
