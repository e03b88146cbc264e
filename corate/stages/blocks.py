"""Where rows are cut into blocks: of equal work, and small enough for a task."""

from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter

import numpy as np
import pyarrow as pa

from corate.core.entries import route
from corate.core.packing import Array
from corate.core.text_ids import ranges_of
from corate.data.ids import dictionary_of
from corate.data.matrix import Partitioned
from corate.data.tables import Axis
from corate.engine import Blocks, Engine
from corate.engine.interface import T
from corate.settings import Settings

_WORK_FOR_A_TASK = 2e6  # co-ratings below which starting another worker does not pay
_WORK_FOR_A_WAVE = 1e10  # above this, more and shorter tasks even out and show progress
_MOST_WAVES = 4
_TRANSIT_BYTES_FOR_A_RATING = 56


def block_size(engine: Engine, settings: Settings) -> int:
    """On Spark, blocks pass through the JVM, whose heap is 1 GiB for all cores by default."""
    return min(settings.engine.block_ratings, engine.transit_bytes // _TRANSIT_BYTES_FOR_A_RATING)


def neighbour_room(settings: Settings, axis: Axis, candidates: int, timed: bool = False) -> int:
    """What a row's neighbours count for, in a block. Learned weights double their bytes."""
    learned = settings.learns_weights(axis, timed)
    return min(settings.k_of(axis), candidates) * (2 if learned else 1)


def cut_to_fit(sizes: Array, work: float, engine: Engine, settings: Settings) -> Array:
    return cut(sizes, work, block_size(engine, settings), engine.cores)


def cut(sizes: Array, work: float, most: int, cores: int) -> Array:
    """Boundaries of ranges of rows. A row's work is taken to grow with its size."""
    tasks = min(max(work // _WORK_FOR_A_TASK, 1), cores)
    tasks *= min(max(work // (_WORK_FOR_A_WAVE * tasks), 1), _MOST_WAVES)
    count = max(tasks, -(-int(sizes.sum()) // most))
    if count > cores:
        count += -count % cores
    ends = np.cumsum(sizes)
    inner = np.searchsorted(ends, ends[-1] * np.arange(1, count) / count, "right")
    return np.unique(np.r_[0, inner, len(sizes)])


def merged_into(count: int, blocks: Blocks[T], join: Callable[[Sequence[T]], T]) -> Blocks[T]:
    """At most `count` blocks, each of successive ones, which `join` gets in order."""
    if count >= (total := blocks.num_partitions):
        return blocks

    def joined(_: int, numbered: list[tuple[int, T]]) -> T:
        return join([block for _, block in sorted(numbered, key=itemgetter(0))])

    keyed = blocks.keyed_by_partition().map(lambda pair: (pair[0] * count // total, pair))
    return blocks.engine.cogroup(count, joined, keyed)


def by_user_block(tables: Blocks[pa.Table], source: Partitioned) -> Blocks[pa.Table | None]:
    """Rows with a column `user`, cut as the users are: a table or None in each partition."""
    bounds = source.bounds

    def split(table: pa.Table) -> Iterator[tuple[int, pa.Table]]:
        users = dictionary_of(table["user"])
        plain = pa.schema([(f.name, getattr(f.type, "value_type", f.type)) for f in table.schema])
        for block, rows in route(ranges_of(users.dictionary, bounds)[users.indices.to_numpy()]):
            yield block, table.take(rows).cast(plain)

    def join(_: int, parts: list[pa.Table]) -> pa.Table | None:
        return pa.concat_tables(parts).combine_chunks() if parts else None

    return tables.engine.cogroup(len(bounds) + 1, join, tables.filter(len).flat_map(split))
