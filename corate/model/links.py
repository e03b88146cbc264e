"""The links between items, read from a run as they are first needed."""

from __future__ import annotations

from bisect import bisect_right
from operator import attrgetter

import numpy as np
import pyarrow as pa

from corate.core.entries import indptr_of
from corate.core.links import Link, Links
from corate.core.packing import INDEX, Array
from corate.core.retrieval import LinkIndex
from corate.model.row_groups import RowGroups
from corate.runs import Run

_ROWS_OF_A_SMALL_GROUP = 1000


class StoredLinks:
    """`index` has room for all links, but takes memory only for those that have been fetched."""

    def __init__(self, run: Run, item_count: int) -> None:
        self._table = RowGroups(run, "model_links")
        self._groups = sorted(self._table.groups, key=attrgetter("keys.lowest"))
        self._lowest = [group.keys.lowest for group in self._groups]
        self._at_hand, self._filled = np.zeros(item_count * len(Link), bool), 0
        room = run.manifest["facts"]["model"]["most_links"]
        rows = np.zeros((item_count, len(Link), 2), INDEX)
        self.index = LinkIndex(rows, np.empty(room, INDEX), np.empty(room, np.float32))

    def fetch(self, rows: Array) -> None:
        """`rows` are numbered as those of `Links` are."""
        for row in sorted(rows.tolist()):
            if not self._at_hand[row] and (place := bisect_right(self._lowest, row)):
                self._add(self._table.recent(self._groups[place - 1]), row)
            self._at_hand[row] = True

    def of_kind(self, kind: Link, items: Array) -> Links:
        """With a row for each of the ascending `items`."""
        self.fetch(items + kind * len(self.index.rows))
        spans = self.index.rows[items, kind].astype(np.int64)
        entries = np.concatenate([np.arange(*span) for span in spans])
        links = self.index.targets[entries], self.index.values[entries]
        return Links(items, indptr_of(spans[:, 1] - spans[:, 0]), *links)

    def _add(self, part: pa.Table, wanted: int) -> None:
        """Copying takes longer than reading, so a small group gives only the row that is wanted."""
        rows, targets, values = part.columns
        whole = len(part) > _ROWS_OF_A_SMALL_GROUP
        for place, row in enumerate(rows.to_pylist()):
            if (whole or row == wanted) and not self._at_hand[row]:
                own = np.frombuffer(targets[place].as_buffer(), "<u4")
                span = self._filled, self._filled + len(own)
                self.index.targets[slice(*span)] = own
                self.index.values[slice(*span)] = np.frombuffer(values[place].as_buffer(), "<f4")
                kind, item = divmod(row, len(self.index.rows))
                self.index.rows[item, kind], self._filled, self._at_hand[row] = span, span[1], True
