"""Where rows are cut into blocks: of equal work, and small enough for a task."""

from collections.abc import Iterator

import numpy as np
from pyspark import SparkContext

from corate.core.packing import Array
from corate.engine.spark.session import heap_per_task
from corate.settings import Settings

_WORK_FOR_A_TASK = 2e6  # co-ratings below which starting another worker does not pay
_WORK_FOR_A_WAVE = 1e10  # above this, more and shorter tasks even out and show progress
_MOST_WAVES = 4
_HEAP_BYTES_FOR_A_RATING = 56


def co_ratings(column_counts: Array, max_raters: int = 0) -> int:
    """The pair work of comparing rows whose columns have these counts."""
    counts = column_counts.astype(np.float64)
    return int(counts @ (np.minimum(counts, max_raters) if max_raters else counts))


def block_size(sc: SparkContext, settings: Settings) -> int:
    """Blocks pass through the JVM, whose heap spark-submit leaves at 1 GiB for all cores."""
    return min(settings.engine.block_ratings, heap_per_task(sc) // _HEAP_BYTES_FOR_A_RATING)


def neighbour_room(settings: Settings, candidates: int) -> int:
    """What a row's neighbours count for, in a block. Learned weights double their bytes."""
    chosen = settings.neighbours
    return min(chosen.k, candidates) * (2 if chosen.weights == "learned" else 1)


def cut_to_fit(sizes: Array, work: float, sc: SparkContext, settings: Settings) -> Array:
    return cut(sizes, work, block_size(sc, settings), sc.defaultParallelism)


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


def route(rows: Array, cuts: Array) -> Iterator[tuple[int, Array]]:
    """For each block that any of `rows` belongs to: its number, and the places of those rows."""
    count = len(cuts) - 1
    blocks = np.repeat(np.arange(count, dtype=np.min_scalar_type(count)), np.diff(cuts))[rows]
    order = np.argsort(blocks, kind="stable")
    for block, places in enumerate(np.split(order, np.cumsum(np.bincount(blocks))[:-1])):
        if len(places):
            yield block, places
