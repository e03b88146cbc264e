"""What a job keeps between its stages, to be freed together."""

from collections.abc import Callable, Iterable
from typing import Any, cast

from corate.engine.interface import Blocks, Broadcast, Engine, T, U


class Cache:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._held: list[Blocks[Any] | Broadcast[Any]] = []

    def persist(self, blocks: Blocks[T]) -> Blocks[T]:
        self._held.append(blocks)
        return blocks.persist()

    def compute(self, blocks: Blocks[T]) -> Blocks[T]:
        return self.persist(blocks).compute()

    def compute_and_reduce(
        self, pairs: Blocks[tuple[list[T], U]], add: Callable[[U, U], U]
    ) -> tuple[Blocks[T], U]:
        blocks, total = cast(Blocks[tuple[Iterable[T], U]], pairs).compute_and_reduce(add)
        self._held.append(blocks)
        return blocks, total

    def broadcast(self, value: T) -> Broadcast[T]:
        shared = self.engine.broadcast(value)
        self._held.append(shared)
        return shared

    def release(self) -> None:
        """Whatever is used again is computed again."""
        while self._held:
            self._held.pop().unpersist()
