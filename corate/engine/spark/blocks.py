"""The engine on Spark's RDDs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from typing import Any, Self

from pyspark import RDD, SparkContext, StorageLevel
from pyspark.sql import SparkSession

from corate.engine.interface import Blocks, Broadcast, Engine, T, U, V
from corate.engine.spark import private
from corate.engine.spark.session import sql
from corate.engine.spark.sums import Summed, partial_sum

_PLANNED_EXECUTORS = 16  # where their number may grow far beyond this, or without a limit

_Crossing = tuple[Blocks[Any], Blocks[Any], Callable[[Any, Iterator[Any]], T]]


class SparkEngine(Engine):
    name = "spark"
    shares_memory = False

    def __init__(self, sc: SparkContext, session: SparkSession | None = None) -> None:
        self.sc, self._session = sc, session
        self.application_id = sc.applicationId

    @property
    def session(self) -> SparkSession:
        """The caller's, with its views and catalogs, if there is one."""
        return self._session or sql(self.sc)

    @cached_property  # executors come and go, but all the stages of a run have to agree
    def cores(self) -> int:
        return planned_cores(dict(self.sc.getConf().getAll()), self.sc.defaultParallelism)

    @cached_property
    def transit_bytes(self) -> int:
        return private.heap_per_task(self.sc)

    def parallelize(self, values: Sequence[T]) -> Blocks[T]:
        return SparkBlocks(self, self.sc.parallelize(values, max(len(values), 1)))

    def union(self, parts: Sequence[Blocks[T]]) -> Blocks[T]:
        return (
            parts[0] if len(parts) == 1 else SparkBlocks(self, self.sc.union([*map(rdd_of, parts)]))
        )

    def cogroup(
        self, count: int, work: Callable[..., T], *sides: Blocks[tuple[int, Any]]
    ) -> Blocks[T]:
        side_count = len(sides)

        def tagged(side: int) -> RDD[tuple[int, tuple[int, Any]]]:
            return rdd_of(sides[side]).map(lambda pair: (pair[0], (side, pair[1])))

        def group(key: int, pairs: Iterable[tuple[int, tuple[int, Any]]]) -> list[T]:
            groups: list[list[Any]] = [[] for _ in range(side_count)]
            for _, (side, value) in pairs:
                groups[side].append(value)
            return [work(key, *groups)]

        united = reduce(RDD.union, map(tagged, range(side_count)))
        return SparkBlocks(self, united.partitionBy(count, int).mapPartitionsWithIndex(group))

    def broadcast(self, value: T) -> Broadcast[T]:
        return self.sc.broadcast(value)

    def task_counts(self) -> tuple[int, int]:
        tracker = self.sc.statusTracker()
        stages = [info for info in map(tracker.getStageInfo, tracker.getActiveStageIds()) if info]
        return sum(s.numCompletedTasks for s in stages), sum(s.numTasks for s in stages)


class SparkBlocks(Blocks[T]):
    """Spark starts a Python worker for each computed side of a zip, and all that one gives to the
    next passes through the JVM. So the blocks are also known as `_step` of each element of
    `_source`: a zip pairs the sources, and one worker does all steps."""

    engine: SparkEngine

    def __init__(
        self, engine: SparkEngine, source: RDD[Any], step: Callable[[Any], T] | None = None
    ) -> None:
        self.engine, self.rdd = engine, source.map(step) if step else source
        self._source, self._step = source, step or _same
        self._records: int | None = None
        self._crossing: _Crossing[T] | None = None  # what makes the blocks, unless they are kept

    @property
    def num_partitions(self) -> int:
        return self.rdd.getNumPartitions()

    def map_partitions(self, work: Callable[[int, Iterator[T]], Iterable[U]]) -> Blocks[U]:
        mapped = self.rdd.mapPartitionsWithIndex(lambda index, blocks: work(index, iter(blocks)))
        return SparkBlocks(self.engine, mapped)

    def map(self, work: Callable[[T], U]) -> Blocks[U]:
        if self._crossing:
            own, streamed, crossed = self._crossing
            return own.cross(streamed, lambda block, others: work(crossed(block, others)))
        step = self._step
        return SparkBlocks(self.engine, self._source, lambda element: work(step(element)))

    def zip(self, other: Blocks[U], work: Callable[[T, U], V]) -> Blocks[V]:
        assert isinstance(other, SparkBlocks)
        if other._crossing:  # the pairs are made first, so its results stay in their worker
            own, streamed, crossed = other._crossing
            return self.zip(own, lambda *pair: pair).cross(
                streamed, lambda pair, others: work(pair[0], crossed(pair[1], others))
            )
        pairs, ours, theirs = private.zipped(self._source, other._source), self._step, other._step
        return SparkBlocks(self.engine, pairs, lambda pair: work(ours(pair[0]), theirs(pair[1])))

    def cross(self, other: Blocks[U], work: Callable[[T, Iterator[U]], V]) -> Blocks[V]:
        def run(blocks: Iterable[Any]) -> Iterator[V]:
            blocks = iter(blocks)
            for own in blocks:
                yield work(own, blocks)
                for _ in blocks:  # what `work` did not read
                    pass

        assert isinstance(other, SparkBlocks)
        crossed = private.followed_by_all(self.rdd, other.rdd, other.records())
        result = SparkBlocks[V](self.engine, crossed.mapPartitions(run))
        result._crossing = self, other, work
        return result

    def records(self) -> int:
        if self._records is None:
            self._records = private.count_records(self.rdd)
        return self._records

    def persist(self) -> Self:
        self.rdd.persist(StorageLevel.DISK_ONLY)  # where blocks take nothing from the heap
        self._source, self._step, self._crossing = self.rdd, _same, None
        return self

    def compute(self) -> Self:
        self._records = private.count_records(self.persist().rdd)
        return self

    def compute_and_reduce(
        self: Blocks[tuple[Iterable[U], V]], add: Callable[[V, V], V]
    ) -> tuple[Blocks[U], V]:
        assert isinstance(self, SparkBlocks)
        summed = Summed(self.rdd)
        stored = SparkBlocks[Any](self.engine, summed.stored).compute()
        blocks, total = summed.blocks(), summed.total(add)
        if blocks is stored.rdd:
            return stored, total
        kept = SparkBlocks[U](self.engine, blocks).compute()
        stored.unpersist()
        return kept, total

    def unpersist(self) -> None:
        self.rdd.unpersist()

    def collect(self) -> list[T]:
        return self.rdd.collect()

    def reduce(self, add: Callable[[T, T], T]) -> T:
        if self.num_partitions <= 2:
            return self.rdd.reduce(add)
        summed = Summed(
            self.rdd.mapPartitions(lambda own: (((), x) for x in partial_sum(own, add)))
        )
        stored = SparkBlocks[Any](self.engine, summed.stored).compute()
        total = summed.total(add)
        stored.unpersist()
        return total


def _same(block: T) -> T:
    return block


def planned_cores(conf: Mapping[str, str], registered: int) -> int:
    """Under dynamic allocation, executors come only once there are tasks waiting for them."""
    dynamic = conf.get("spark.dynamicAllocation.enabled", "").lower() == "true"
    local = conf.get("spark.master", "").partition("[")[0] == "local"
    if not dynamic or local or "spark.default.parallelism" in conf:
        return registered
    most = int(conf.get("spark.dynamicAllocation.maxExecutors", _PLANNED_EXECUTORS))
    each = int(conf.get("spark.executor.cores", 1))
    return max(registered, min(most, _PLANNED_EXECUTORS) * each)


def rdd_of(blocks: Blocks[T]) -> RDD[T]:
    assert isinstance(blocks, SparkBlocks)
    return blocks.rdd
