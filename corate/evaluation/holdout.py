"""Splitting the log into folds, before its repeats are merged or anything decays."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from corate.core.timeline import DAY
from corate.data.interactions import Catalogue, Feedback, Sources
from corate.engine import Blocks, Cache
from corate.errors import InputError
from corate.evaluation.cuts import Split, validation_split
from corate.evaluation.partitions import PartitionedLog, UserRows, among, distinct_ids
from corate.evaluation.splits import held_out, positive_rows
from corate.evaluation.truth import Counts, Truth, truth_of
from corate.settings.evaluation import EvaluateSettings


@dataclass(frozen=True)
class Fold:
    chosen: EvaluateSettings
    past: PartitionedLog  # the training side
    truth: Blocks[Truth]  # in the same partitions
    counts: Counts
    now: float | None  # the moment from which the ages of rows count

    @property
    def train(self) -> Sources:
        """What a run is given: the past, and whom to make lists and predictions for."""
        sources, items = self.past.sources, self.past.items
        pairs = self.truth.map(lambda truth: truth.table(items.value)).filter(len)
        changes: dict[str, Any] = {"users": _with_cold_users(self)}
        if sources.interactions.feedback == "ratings":
            changes["pairs"] = pairs.map(lambda table: table.select(["user", "item"]))
        if self.chosen.split == "items":
            hidden = distinct_ids(pairs.map(lambda table: table["item"]))
            allowed = hidden if sources.allowed_items is None else sources.allowed_items
            changes["allowed_items"] = hidden.filter(among(hidden, allowed))
        return replace(sources, **changes)

    def describe(self) -> dict[str, Any]:
        rows = {"train_rows": self.counts.train_rows, "test_rows": self.counts.test_rows}
        return self.chosen.model_dump(mode="json", include={"cut"}) | rows


@dataclass(frozen=True)
class Holdout:
    split: Split
    folds: list[Fold]
    cache: Cache  # holds them, and what is made of them

    def describe(self) -> dict[str, Any]:
        first = self.split.first
        found = first.model_dump(mode="json", include={"seed", *_LEVERS[first.split or "random"]})
        if "share" in found:
            found["share"] = first.held_share
        return {
            "kind": first.split,
            **found,
            "train_rows": self.folds[0].counts.train_rows,
            "test_rows": sum(fold.counts.test_rows for fold in self.folds),
            "rows": self.folds[0].counts.all_rows,
        }


_LEVERS = {
    "time": ("cut", "horizon_days"),
    "last": ("last",),
    "random": ("share",),
    "items": ("share",),
}


def hold_out(log: PartitionedLog, split: Split, offer_seen: bool, cache: Cache) -> Holdout:
    """A quiet period, in which nobody did anything, is passed over."""
    folds = [make_fold(log, chosen, split.newest, offer_seen, cache) for chosen in split.folds]
    counts = folds[0].counts
    folds = [fold for fold in folds if fold.counts.test_rows]
    if not (counts.train_rows and folds):
        kind = split.first.split or "random"
        levers = " or ".join(f"evaluate.{lever}" for lever in _LEVERS[kind])
        raise InputError(
            f"evaluate.split={kind} leaves {counts.train_rows:,} rows to learn from and "
            f"{counts.test_rows:,} to test on. Change {levers}, or choose another split."
        )
    return Holdout(replace(split, folds=[fold.chosen for fold in folds]), folds, cache)


def validation_of(test: Holdout, offer_seen: bool) -> Holdout:
    """The same kind of split, of the rows that the test's first fold learns from."""
    past = test.folds[0].past
    return hold_out(past, validation_split(past.sources, test.split), offer_seen, test.cache)


def make_fold(
    log: PartitionedLog,
    chosen: EvaluateSettings,
    newest: float | None,
    offer_seen: bool,
    cache: Cache,
) -> Fold:
    interactions, items = log.sources.interactions, log.items
    feedback = interactions.feedback

    def test_side(block: UserRows) -> tuple[list[Truth], Counts]:
        train, test = sides(block.rows, chosen, feedback)
        truth, counts = truth_of(block, train, test, items.value, feedback, offer_seen)
        return [truth], counts

    truth, counts = cache.compute_and_reduce(log.blocks.map(test_side), Counts.__add__)
    blocks = cache.persist(
        log.blocks.map(lambda block: replace(block, rows=sides(block.rows, chosen, feedback)[0]))
    )
    guests = interactions.guests
    if guests and chosen.split in ("time", "items"):
        guests = (
            guests.filter(len).map(lambda rows: rows.filter(~held_out(rows, chosen))).filter(len)
        )
    interactions = replace(
        interactions,
        chunks=blocks.map(lambda block: block.rows).filter(len),
        guests=guests,
        rows_read=int(counts.rows.sum()),
        bad_rows=None,
    )
    sources = replace(log.sources, interactions=interactions, pairs=None, audience_items=None)
    past = replace(log, sources=sources, blocks=blocks)
    return Fold(chosen, past, truth, counts, chosen.cut.timestamp() if chosen.cut else newest)


def sides(
    rows: pa.Table, chosen: EvaluateSettings, feedback: Feedback
) -> tuple[pa.Table, pa.Table]:
    """To learn from, and to test on. What lies beyond the horizon is in neither."""
    if not len(rows):
        return rows, rows
    keys = rows.select([name for name in ("user", "item", "time") if name in rows.column_names])
    # A refund is not a user's last row, nor one of their items.
    held = held_out(keys.append_column("learn", [positive_rows(rows, feedback)]), chosen)
    asked = held
    if chosen.cut and chosen.horizon_days:
        asked = held & (
            rows["time"].to_numpy() < chosen.cut.timestamp() + chosen.horizon_days * DAY
        )
    return rows.filter(~held).combine_chunks(), rows.filter(asked)


def _with_cold_users(fold: Fold) -> Catalogue | None:
    """Users who are only on the test side get what they would get if `--users` listed them."""
    given = fold.past.sources.users
    columns = given.columns if given else ["user"]

    def cold(block: UserRows, truth: Truth) -> pa.Table:
        ids = truth.ids.filter(truth.due & ~truth.has_history & ~block.listed)
        blank = pa.nulls(len(ids), pa.string())
        return pa.table({name: ids if name == "user" else blank for name in columns})

    added = fold.past.blocks.zip(fold.truth, cold)
    if given is None:
        return Catalogue(added, columns, "the held-out users")
    return replace(given, table=added.engine.union([given.table, added]))
