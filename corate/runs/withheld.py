"""What rules that are newer than a run take out of it. The run's own files never change."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.errors import InputError
from corate.storage.folder import Folder

WITHHELD = "withheld"
# The tables of lists, with the columns that say whose list a row is in, and what it lists.
LIST_TABLES = {
    "recommendations": ("user", "item"),
    "buy_again": ("user", "item"),
    "audiences": ("item", "user"),
    "popular": (None, "item"),
    "popular_by_segment": ("segment", "item"),
    "similar_items": ("item", "other"),
    "bought_together": ("item", "other"),
}
_RANKED = LIST_TABLES | {
    "user_neighbours": ("user", "neighbour"),
    "item_neighbours": ("item", "neighbour"),
}
_ABOUT_USERS = ("users", "history", "predictions", "user_profiles", "model_users")
ITEM_REASONS = ("item", "follows")  # the kinds whose value is an item


@dataclass(frozen=True)
class Withheld:
    """Ids are spelled as in the run."""

    users: frozenset[str] = frozenset()
    items: frozenset[str] = frozenset()
    pairs: frozenset[tuple[str, str]] = frozenset()
    # For each rule, the digest of the file that was last held against the run.
    digests: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def load(folder: Folder, run_id: str) -> Withheld:
        path = f"{WITHHELD}/{run_id}.json"
        if (text := folder.read(path)) is None:
            return Withheld()
        try:
            found = json.loads(text)
            pairs = frozenset((user, item) for user, item in found["pairs"])
            users, items = frozenset(found["users"]), frozenset(found["items"])
            return Withheld(users, items, pairs, found["digests"])
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{folder}/{path} is damaged. Remove it, and run the job to write it again."
            ) from None

    def save(self, folder: Folder, run_id: str) -> None:
        content = {each.name: getattr(self, each.name) for each in fields(self)}
        folder.replace(f"{WITHHELD}/{run_id}.json", json.dumps(content, default=sorted) + "\n")

    def __bool__(self) -> bool:
        return bool(self.users or self.items or self.pairs)

    def needs(self, table: str) -> list[str]:
        """The columns that `applied` reads. With none, the table is served as it was written."""
        if self and table in _RANKED:
            return [*filter(None, _RANKED[table]), "rank"]
        return ["user"] if self.users and table in _ABOUT_USERS else []

    def applied(self, table: str, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Batches hold consecutive rows. The rows below a removed one move up a rank."""
        carried = 0  # rows removed from the list that the last batch ended in
        for batch in filter(len, batches):
            barred = self._barred(table, batch)
            if table in _RANKED:
                ranks = batch["rank"].to_numpy()
                removed = np.cumsum(barred) - barred
                first = np.arange(len(ranks)) - (ranks - 1)
                above = removed - np.where(first < 0, -carried, removed[np.maximum(first, 0)])
                carried = int(above[-1] + barred[-1])
                batch = _with(batch, "rank", pa.array((ranks - above).astype(ranks.dtype)))
            if self.items and "reasons" in batch.column_names:
                batch = _with(batch, "reasons", self._reasons(batch["reasons"]))
            yield batch.filter(~barred) if barred.any() else batch

    def _barred(self, table: str, batch: pa.RecordBatch) -> np.ndarray:
        columns = self.needs(table)
        barred = np.zeros(len(batch), bool)
        for column in set(columns) - {"rank", "segment"}:
            of_users = column == "user" or table == "user_neighbours"
            barred |= _among(batch[column], self._user_ids if of_users else self._item_ids)
        if self.pairs and {"user", "item"} <= set(columns):
            barred |= _among(_joined(batch["user"], batch["item"]), self._pair_ids)
        return barred

    def _reasons(self, reasons: pa.ListArray) -> pa.ListArray:
        each = reasons.flatten()
        of_items = _among(each.field("kind"), pa.array(ITEM_REASONS))
        kept = ~(of_items & _among(each.field("value"), self._item_ids))
        rows = pc.list_parent_indices(reasons).to_numpy()[kept]
        offsets = np.searchsorted(rows, np.arange(len(reasons) + 1)).astype(np.int32)
        return pa.ListArray.from_arrays(
            offsets, each.filter(kept), reasons.type, mask=reasons.is_null()
        )

    @cached_property
    def _user_ids(self) -> pa.Array:
        return pa.array(self.users, pa.string())

    @cached_property
    def _item_ids(self) -> pa.Array:
        return pa.array(self.items, pa.string())

    @cached_property
    def _pair_ids(self) -> pa.Array:
        return _joined(*map(pa.array, zip(*self.pairs, strict=True)))


def list_owner(table: str) -> str | None:
    """The column by which a look-up gets whole lists."""
    return _RANKED[table][0] if table in _RANKED else "user"


def _among(column: pa.Array, ids: pa.Array) -> np.ndarray:
    return pc.is_in(column, ids).to_numpy(zero_copy_only=False)


def _joined(users: pa.Array, items: pa.Array) -> pa.Array:
    """The user's length comes first, as an id may hold any separator."""
    lengths = pc.binary_length(users).cast(pa.string())
    return pc.binary_join_element_wise(lengths, users, items, " ")


def _with(batch: pa.RecordBatch, name: str, column: pa.Array) -> pa.RecordBatch:
    return batch.set_column(batch.schema.get_field_index(name), batch.field(name), column)
