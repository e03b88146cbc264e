"""Adding up a summary of each partition, within `spark.driver.maxResultSize`.

Small summaries go straight to the driver. Large ones stay with their partitions' blocks, and are
added up on the executors.
"""

from __future__ import annotations

import math
import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

from pyspark import RDD, AccumulatorParam
from pyspark.serializers import CloudPickleSerializer

from corate.engine.interface import T

DIRECT_BYTES = 16 << 20  # of all partitions together, or of each of a few
_FEW = 4
_FAN_IN = 16

_Sent = dict[int, bytes | None]  # by partition; None for a summary that stayed


@dataclass(frozen=True)
class _Stayed:
    pickled: bytes


class _Inbox(AccumulatorParam[_Sent]):
    def zero(self, value: _Sent) -> _Sent:
        return {}

    def addInPlace(self, value1: _Sent, value2: _Sent) -> _Sent:
        value1.update(value2)  # so a task that runs twice counts once
        return value1


class Summed:
    """Of pairs of blocks and a summary. `stored` is to be persisted and computed first."""

    def __init__(self, pairs: RDD[tuple[Iterable[Any], Any]]) -> None:
        self._inbox = inbox = pairs.context.accumulator(_Sent(), _Inbox())
        count = pairs.getNumPartitions()
        most = math.inf if count <= 2 else DIRECT_BYTES // (1 if count <= _FEW else count)

        def split(index: int, own: Iterable[tuple[Iterable[Any], Any]]) -> Iterator[Any]:
            for blocks, summary in own:
                yield from blocks
                pickled = CloudPickleSerializer().dumps(summary)
                inbox.add({index: pickled if len(pickled) <= most else None})
                if len(pickled) > most:
                    yield _Stayed(pickled)

        self.stored: RDD[Any] = pairs.mapPartitionsWithIndex(split)

    def blocks(self) -> RDD[Any]:
        if None not in self._inbox.value.values():
            return self.stored
        return self.stored.filter(lambda block: not isinstance(block, _Stayed))

    def total(self, add: Callable[[T, T], T]) -> T:
        """To be called once, and last."""
        sent = [self._inbox.value[index] for index in sorted(self._inbox.value)]
        self._inbox.value = {}  # PySpark keeps every accumulator for good
        summaries = [pickle.loads(pickled) for pickled in sent if pickled]
        if None in sent:
            stayed = self.stored.filter(lambda block: isinstance(block, _Stayed))
            summaries += _tree_sum(stayed.map(lambda block: pickle.loads(block.pickled)), add)
        return reduce(add, summaries)


def partial_sum(values: Iterable[T], add: Callable[[T, T], T]) -> Iterator[T]:
    """One value, or none for none."""
    values = iter(values)
    for first in values:
        yield reduce(add, values, first)


def _tree_sum(values: RDD[T], add: Callable[[T, T], T]) -> list[T]:
    while (count := values.getNumPartitions()) > 1:
        keyed = values.mapPartitionsWithIndex(
            lambda index, own: ((index // _FAN_IN, value) for value in own)
        )
        met = keyed.partitionBy(math.ceil(count / _FAN_IN), int).values()
        values = met.mapPartitions(lambda own: partial_sum(own, add))
    return values.collect()
