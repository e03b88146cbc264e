"""What the lists beside `recommendations` share: the category cap, the cut to n, and the ids."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from corate.core.candidates import Candidates
from corate.core.events import LEARN, SALE, Events
from corate.core.top_n import TopN
from corate.data.ids import decode_ids
from corate.data.matrix import Matrix
from corate.data.tables import PART_ROWS
from corate.engine import Blocks, Broadcast, Table


def parts_of(
    lists: Candidates, owner_ids: pa.Array, item_ids: pa.Array, schema: pa.Schema
) -> Iterator[pa.Table]:
    """A list's `user` is its owner's place in `owner_ids`. A fifth column is the support."""
    ranks = lists.rank
    for first in range(0, len(ranks), PART_ROWS):
        rows = slice(first, first + PART_ROWS)
        ids = decode_ids(lists.user[rows], owner_ids), decode_ids(lists.item[rows], item_ids)
        columns = [*ids, ranks[rows], lists.score[rows], lists.support[rows].view(np.int32)]
        yield pa.table(columns[: len(schema)], schema.names)


def item_list_table(
    candidates: Blocks[Candidates],
    top_n: Broadcast[TopN],
    item_ids: Broadcast[pa.Array],
    schema: pa.Schema,
) -> Table:
    """Lists that items own."""

    def decode(own: Candidates) -> Iterator[pa.Table]:
        return parts_of(top_n.value.cut(own), item_ids.value, item_ids.value, schema)

    return Table(candidates.flat_map(decode), schema)


def has_sales(matrix: Matrix) -> bool:
    """In a log without purchases, such as one of plays, every event stands for one."""

    def sold(events: Events) -> bool:
        return bool((events.flagged(SALE) & events.flagged(LEARN)).any())

    source = matrix.source
    parts = [source.blocks.map(lambda block: block.events), *filter(None, [source.guests])]
    return matrix.engine.union(parts).map(sold).reduce(bool.__or__)
