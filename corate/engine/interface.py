"""Partitioned collections of blocks, with the few operations that the stages need.

Operations are lazy and carry Spark's names. A function given to one may run on another thread or
machine, and more than once. So it changes none of its arguments, and names no `Blocks`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, Protocol, Self, TypeVar

T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")
Value = TypeVar("Value", covariant=True)


class Broadcast(Protocol[Value]):
    """A value that every task can read."""

    @property
    def value(self) -> Value: ...

    def unpersist(self) -> None: ...


class Engine(ABC):
    name: str
    application_id: str
    shares_memory: bool  # whether tasks read one another's blocks in place

    @property
    @abstractmethod
    def cores(self) -> int:
        """How many tasks to plan for at a time."""

    @property
    @abstractmethod
    def transit_bytes(self) -> int:
        """The room that each task has for blocks on their way to it."""

    @abstractmethod
    def parallelize(self, values: Sequence[T]) -> Blocks[T]:
        """A partition for each value, or one empty partition."""

    @abstractmethod
    def union(self, parts: Sequence[Blocks[T]]) -> Blocks[T]:
        """The partitions of all the parts, in order."""

    @abstractmethod
    def cogroup(
        self, count: int, work: Callable[..., T], *sides: Blocks[tuple[int, Any]]
    ) -> Blocks[T]:
        """Shuffle values by their keys, 0 to `count` - 1.

        Partition `key` holds `work(key, a list of values for each side)`. The lists come in any
        order, and `work` may empty them to free their memory.
        """

    @abstractmethod
    def broadcast(self, value: T) -> Broadcast[T]: ...

    @abstractmethod
    def task_counts(self) -> tuple[int, int]:
        """Finished and all tasks of what is running, for a progress bar."""


class Blocks(ABC, Generic[T]):
    engine: Engine

    @property
    @abstractmethod
    def num_partitions(self) -> int: ...

    @abstractmethod
    def map_partitions(self, work: Callable[[int, Iterator[T]], Iterable[U]]) -> Blocks[U]:
        """`work` gets a partition's number and its blocks."""

    @abstractmethod
    def zip(self, other: Blocks[U], work: Callable[[T, U], V]) -> Blocks[V]:
        """Pair the partitions of two collections that have one block in each."""

    @abstractmethod
    def cross(self, other: Blocks[U], work: Callable[[T, Iterator[U]], V]) -> Blocks[V]:
        """Stream all of `other`, in any order, past the one block of each partition.

        `other` is not empty, and should be persisted.
        """

    @abstractmethod
    def persist(self) -> Self:
        """Keep the blocks from their first use on."""

    @abstractmethod
    def compute(self) -> Self:
        """Compute the blocks now, and keep them."""

    @abstractmethod
    def compute_and_reduce(
        self: Blocks[tuple[Iterable[U], V]], add: Callable[[V, V], V]
    ) -> tuple[Blocks[U], V]:
        """Each partition holds one pair of some blocks and a summary. In a single pass, keep the
        blocks and add up the summaries. A summary is read after its blocks, which may fill it."""

    @abstractmethod
    def unpersist(self) -> None:
        """Free the kept blocks. If they are used again, they are computed again."""

    @abstractmethod
    def collect(self) -> list[T]: ...

    @abstractmethod
    def reduce(self, add: Callable[[T, T], T]) -> T:
        """Add up at least one block, in any order. The driver holds only a few at a time."""

    def spill(self) -> None:
        """Move the kept blocks to the disk, where Spark has them anyway."""

    def map(self, work: Callable[[T], U]) -> Blocks[U]:
        return self.map_partitions(lambda _, blocks: map(work, blocks))

    def flat_map(self, work: Callable[[T], Iterable[U]]) -> Blocks[U]:
        return self.map_partitions(
            lambda _, blocks: (each for block in blocks for each in work(block))
        )

    def filter(self, wanted: Callable[[T], object]) -> Blocks[T]:
        return self.map_partitions(lambda _, blocks: filter(wanted, blocks))

    def keyed_by_partition(self) -> Blocks[tuple[int, T]]:
        return self.map_partitions(lambda index, blocks: ((index, block) for block in blocks))
