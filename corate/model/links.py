"""The links between items, read from a run as they are first needed."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from corate.core.csr import indptr_of
from corate.core.links import Link, Links
from corate.core.packing import INDEX, Array
from corate.core.retrieval import LinkIndex
from corate.model.row_groups import RowGroups
from corate.runs import Run


class StoredLinks:
    """`index` has room for all links, but takes memory only for those that have been fetched."""

    def __init__(self, run: Run, item_count: int) -> None:
        self._table = table = RowGroups(run, "model_links")
        self._lowest = np.array([group.lowest for group in table.groups], np.int64)
        self._highest = np.array([group.highest for group in table.groups], np.int64)
        self._unread, self._filled = np.ones(len(table.groups), bool), 0
        self._at_hand = np.zeros(item_count * len(Link), bool)
        room = run.manifest["facts"]["model"]["most_links"]
        rows = np.zeros((item_count, len(Link), 2), INDEX)
        self.index = LinkIndex(rows, np.empty(room, INDEX), np.empty(room, np.float32))

    def fetch(self, rows: Array) -> None:
        """`rows` are numbered as those of `Links` are."""
        rows = np.sort(rows[~self._at_hand[rows]])
        if not len(rows):
            return
        named = np.searchsorted(rows, self._lowest) < np.searchsorted(rows, self._highest, "right")
        for number in np.flatnonzero(named & self._unread):
            self._add(self._table.read(self._table.groups[number]))
            self._unread[number] = False
        self._at_hand[rows] = True

    def of_kind(self, kind: Link, items: Array) -> Links:
        """With a row for each of the ascending `items`."""
        self.fetch(items + kind * len(self.index.rows))
        spans = self.index.rows[items, kind].astype(np.int64)
        entries = np.concatenate([np.arange(*span) for span in spans])
        links = self.index.targets[entries], self.index.values[entries]
        return Links(items, indptr_of(spans[:, 1] - spans[:, 0]), *links)

    def _add(self, part: pa.Table) -> None:
        rows, targets, values = map(pa.concat_arrays, (column.chunks for column in part.columns))
        offsets = np.frombuffer(targets.buffers()[1], np.int32, len(part) + 1)
        bounds = self._filled + offsets.astype(np.int64) // 4
        new, size = slice(bounds[0], bounds[-1]), bounds[-1] - bounds[0]
        self.index.targets[new] = np.frombuffer(targets.buffers()[2], "<u4", size)
        self.index.values[new] = np.frombuffer(values.buffers()[2], "<f4", size)
        kinds, items = np.divmod(rows.to_numpy(), len(self.index.rows))
        self.index.rows[items, kinds] = np.column_stack([bounds[:-1], bounds[1:]])
        self._filled, self._at_hand[rows.to_numpy()] = int(bounds[-1]), True
