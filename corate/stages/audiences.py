"""The best users for given items. Each block scores its users for a few items at a time."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from corate.core.audiences import Audiences, activity, open_pairs
from corate.core.entries import leading, ranks_within
from corate.core.measures import settle
from corate.core.packing import INDEX, Array
from corate.core.scores import Scores
from corate.core.visits import Visits
from corate.data.matrix import Matrix, UserBlock
from corate.data.tables import AUDIENCES
from corate.engine import Blocks, Table
from corate.settings import Settings
from corate.stages.blocks import block_size
from corate.stages.gather import BLOCKS_HELD
from corate.stages.predictions import PairScorer

_MOST_AT_A_TIME = 256  # about a user's candidates, which the ranker scores again each time


@dataclass(frozen=True)
class _Users:
    block: UserBlock
    activity: Array


def audience_table(
    wanted: Array,
    matrix: Matrix,
    scorer: PairScorer,
    visits: Blocks[Visits] | None,
    settings: Settings,
) -> Table:
    """A pair's score says what a user would choose, and their activity whether they will."""
    size, now, item_ids = (
        settings.output.audience_size,
        matrix.source.timeline.now,
        matrix.items.ids,
    )
    by_rating, engine = settings.recommend.rank_by == "rating", matrix.engine

    def weighed(block: UserBlock, own: Visits | None = None) -> _Users:
        return _Users(block, activity(block.ratings, own, now))

    def best(users: _Users, found: Scores) -> Audiences:
        places = users.block.ratings.positions(found.user)
        scores = found.predicted if by_rating else settle(found.score * users.activity[places])
        rows = np.flatnonzero(by_rating | (scores > 0))
        rows = rows[leading(found.item[rows], places[rows], scores[rows], size)]
        ids = users.block.user_ids.take(places[rows])
        return Audiences(found.item[rows], found.user[rows], scores[rows], ids)

    def asked(items: Array) -> Blocks[Scores]:
        return scorer(matrix.blocks.map(lambda own: open_pairs(own.ratings, own.seen, items)))

    users = matrix.blocks.zip(visits, weighed) if visits else matrix.blocks.map(weighed)
    items, step = np.flatnonzero(wanted).astype(INDEX), _at_a_time(matrix, settings)
    parts = [AUDIENCES.empty_table()]
    for first in range(0, len(items), step):
        scores = asked(items[first : first + step])
        found = users.zip(scores, best).reduce(partial(Audiences.merged, size=size))
        scores.unpersist()
        ids = item_ids.value.take(found.items), found.user_ids
        parts.append(pa.table([*ids, ranks_within(found.items), found.scores], schema=AUDIENCES))
    return Table.of(engine, pa.concat_tables(parts))


def _at_a_time(matrix: Matrix, settings: Settings) -> int:
    """As many items as make a few blocks of pairs, with the users that one process holds."""
    engine, size = matrix.engine, block_size(matrix.engine, settings)
    if engine.shares_memory:
        fitting = BLOCKS_HELD * size // matrix.users.total
    else:
        fitting = size // np.diff(matrix.source.offsets).max()
    return int(np.clip(fitting, 1, _MOST_AT_A_TIME))
