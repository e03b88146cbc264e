"""The engine on this process's threads. Kernels, NumPy and Arrow release the GIL."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from threading import Lock
from typing import Any, Generic, Self

import pyarrow as pa

from corate.engine.cores import usable_cores
from corate.engine.interface import Blocks, Broadcast, Engine, T, U, V
from corate.engine.spill import Spilled

Reader = Callable[[int], Iterable[T]]  # gives each partition once


@dataclass(frozen=True)
class _Shared(Generic[T]):
    value: T

    def unpersist(self) -> None:
        """The value goes with its last reference."""


class LocalEngine(Engine):
    name = "local"
    shares_memory = True

    def __init__(self, cores: int | None = None) -> None:
        self.application_id = f"local-{os.getpid()}"
        self._cores = cores or usable_cores()
        self._finished = self._started = 0

    @property
    def cores(self) -> int:
        return self._cores

    @property
    def transit_bytes(self) -> int:
        return sys.maxsize

    def parallelize(self, values: Sequence[T]) -> Blocks[T]:
        return _LocalBlocks(self, max(len(values), 1), lambda: lambda at: values[at : at + 1])

    def union(self, parts: Sequence[Blocks[T]]) -> Blocks[T]:
        places = [(at, own) for at, part in enumerate(parts) for own in range(part.num_partitions)]

        def open_reader() -> Reader[T]:
            readers = list(map(_reader, parts))
            return lambda index: readers[places[index][0]](places[index][1])

        return _LocalBlocks(self, len(places), open_reader)

    def cogroup(
        self, count: int, work: Callable[..., T], *sides: Blocks[tuple[int, Any]]
    ) -> Blocks[T]:
        def open_reader() -> Reader[T]:
            groups: dict[int, list[list[Any]]] = {key: [[] for _ in sides] for key in range(count)}
            for side, pairs in enumerate(sides):
                for key, value in pairs.collect():
                    groups[key][side].append(value)
            return lambda key: [work(key, *groups.pop(key))]

        return _LocalBlocks(self, count, open_reader)

    def broadcast(self, value: T) -> Broadcast[T]:
        return _Shared(value)

    def task_counts(self) -> tuple[int, int]:
        return self._finished, self._started

    def run(self, task: Callable[[int], T], count: int) -> list[T]:
        def counted(index: int) -> T:
            result = task(index)
            self._finished += 1
            return result

        self._finished, self._started = 0, count
        if min(count, self._cores) == 1:
            return list(map(counted, range(count)))
        pool = ThreadPoolExecutor(self._cores)
        try:
            return list(pool.map(counted, range(count)))
        finally:  # after a failure or a signal, no further task starts
            pool.shutdown(cancel_futures=True)


class _LocalBlocks(Blocks[T]):
    """Opening a reader runs the shuffles and persisted steps before it, so no task waits."""

    engine: LocalEngine

    def __init__(
        self, engine: LocalEngine, count: int, open_reader: Callable[[], Reader[T]]
    ) -> None:
        self.engine, self._count, self._open_reader = engine, count, open_reader
        self._persisted = False
        self._kept: list[Iterable[T]] | None = None

    @property
    def num_partitions(self) -> int:
        return self._count

    def reader(self) -> Reader[T]:
        if self._persisted and self._kept is None:
            read = self._open_reader()
            self._kept = self.engine.run(lambda index: list(read(index)), self._count)
        return self._open_reader() if self._kept is None else self._kept.__getitem__

    def map_partitions(self, work: Callable[[int, Iterator[T]], Iterable[U]]) -> Blocks[U]:
        def open_reader() -> Reader[U]:
            read = self.reader()
            return lambda index: work(index, iter(read(index)))

        return _LocalBlocks(self.engine, self._count, open_reader)

    def zip(self, other: Blocks[U], work: Callable[[T, U], V]) -> Blocks[V]:
        def open_reader() -> Reader[V]:
            ours, theirs = self.reader(), _reader(other)
            return lambda at: [work(*pair) for pair in zip(ours(at), theirs(at), strict=True)]

        return _LocalBlocks(self.engine, self._count, open_reader)

    def cross(self, other: Blocks[U], work: Callable[[T, Iterator[U]], V]) -> Blocks[V]:
        def open_reader() -> Reader[V]:
            read, streamed = self.reader(), other.collect()
            return lambda index: [work(block, iter(streamed)) for block in read(index)]

        return _LocalBlocks(self.engine, self._count, open_reader)

    def persist(self) -> Self:
        self._persisted = True
        return self

    def compute(self) -> Self:
        self.persist().reader()
        return self

    def compute_and_reduce(
        self: Blocks[tuple[Iterable[U], V]], add: Callable[[V, V], V]
    ) -> tuple[Blocks[U], V]:
        total = _Total(add)

        def blocks_of(pair: tuple[Iterable[U], V]) -> Iterator[U]:
            yield from pair[0]
            total.add(pair[1])

        return self.flat_map(blocks_of).compute(), total.close()

    def spill(self) -> None:
        kept = self._kept or []

        def move(index: int) -> None:
            if isinstance(blocks := kept[index], list):
                kept[index] = Spilled(blocks)

        self.engine.run(move, len(kept))
        pa.default_memory_pool().release_unused()

    def unpersist(self) -> None:
        self._persisted, self._kept = False, None

    def collect(self) -> list[T]:
        read = self.reader()
        return list(chain.from_iterable(self.engine.run(lambda at: list(read(at)), self._count)))

    def reduce(self, add: Callable[[T, T], T]) -> T:
        read, total = self.reader(), _Total(add)

        def task(index: int) -> None:
            for block in read(index):
                total.add(block)

        self.engine.run(task, self._count)
        return total.close()


class _Total(Generic[T]):
    """A sum that threads add to."""

    def __init__(self, add: Callable[[T, T], T]) -> None:
        self._add, self._lock, self._open = add, Lock(), True
        self._sum: list[T] = []

    def add(self, value: T) -> None:
        with self._lock:
            if self._open:
                self._sum = [reduce(self._add, [*self._sum, value])]

    def close(self) -> T:
        self._open = False
        return self._sum.pop()


def _reader(blocks: Blocks[T]) -> Reader[T]:
    assert isinstance(blocks, _LocalBlocks)
    return blocks.reader()
