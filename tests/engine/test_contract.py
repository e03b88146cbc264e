"""What the stages may rely on, on either engine."""

import operator
import uuid

import numpy as np
import pyarrow as pa
import pytest

from corate.engine import Cache, Table
from corate.engine.failures import cause


def by_partition(blocks):
    return blocks.map_partitions(lambda index, own: [(index, list(own))]).collect()


def logged(blocks, folder):
    """The same blocks, each of which leaves a file whenever it is computed."""
    return blocks.map(lambda block: (folder / uuid.uuid4().hex).touch() or block)


def test_each_value_has_a_partition(engine):
    assert by_partition(engine.parallelize(["a", None, []])) == [(0, ["a"]), (1, [None]), (2, [[]])]
    assert by_partition(engine.parallelize(range(2))) == [(0, [0]), (1, [1])]
    assert by_partition(engine.parallelize([])) == [(0, [])]


def test_narrow_operations_keep_partitions_and_order(engine):
    blocks = engine.parallelize([1, 2, 3]).flat_map(range).filter(bool).map(str)
    assert blocks.num_partitions == 3
    assert blocks.keyed_by_partition().collect() == [(1, "1"), (2, "1"), (2, "2")]


def test_union_lines_partitions_up(engine):
    shuffled = engine.cogroup(2, lambda key, _: key, engine.parallelize([(0, 0)]))
    united = engine.union([engine.parallelize(["a"]), shuffled, shuffled])
    assert by_partition(united) == list(enumerate([["a"], [0], [1], [0], [1]]))


def test_cogroup_gives_every_key_its_partition(engine):
    left = engine.parallelize([[(2, "a"), (0, "b")], [(np.int64(2), "c")]]).flat_map(iter)
    right = engine.parallelize([(0, "x")])

    def emptying(key, ours, theirs):
        found = key, sorted(ours), sorted(theirs)
        ours.clear()
        return found

    grouped = engine.cogroup(3, emptying, left, right)
    expected = [(0, ["b"], ["x"]), (1, [], []), (2, ["a", "c"], [])]
    assert by_partition(grouped) == [(row[0], [row]) for row in expected]
    assert grouped.collect() == expected


def test_zip_pairs_partitions(engine):
    numbers = engine.parallelize([1, 2, 3])
    products = numbers.zip(numbers.map(str).persist(), operator.mul)
    assert products.zip(numbers, lambda *pair: pair).collect() == [("1", 1), ("22", 2), ("333", 3)]


@pytest.mark.parametrize("sizes", [[1], [0, 2], [1, 0, 5, 1, 1]])
def test_cross_streams_all_past_each(engine, sizes):
    other = engine.parallelize(sizes).flat_map(lambda size: [[size] * 3] * size).persist()
    own = engine.parallelize([[], "b", None])
    crossed = own.cross(other, lambda block, streamed: (block, sorted(streamed)))
    everything = sorted([size] * 3 for size in sizes for _ in range(size))
    assert crossed.collect() == [(block, everything) for block in ([], "b", None)]
    assert own.cross(other, lambda block, _: block).collect() == [[], "b", None]


def test_steps_after_a_cross_see_its_results_whether_or_not_they_are_kept(engine, tmp_path):
    own, other = engine.parallelize([1, 2]), engine.parallelize([10, 20, 30, 40]).persist()
    crossed = logged(own.cross(other, lambda block, streamed: block + sum(streamed)), tmp_path)
    expected = [("1", -101), ("2", -102)]
    for computed in (2, 4, 4):
        assert own.map(str).zip(crossed.map(operator.neg), lambda *pair: pair).collect() == expected
        assert len(list(tmp_path.iterdir())) == computed
        crossed.persist()


def test_persisted_blocks_are_computed_once_until_they_are_freed(engine, tmp_path):
    blocks = logged(engine.parallelize([1, 2]), tmp_path).persist()
    doubled = blocks.map(lambda block: block * 2)
    assert not list(tmp_path.iterdir())
    assert doubled.collect() == doubled.collect() == [2, 4]
    assert len(list(tmp_path.iterdir())) == 2
    blocks.unpersist()
    assert blocks.collect() == [1, 2]
    assert len(list(tmp_path.iterdir())) == 4


def test_summaries_are_added_once_and_read_after_their_blocks(engine, tmp_path):
    def pair(size):
        seen = []
        return (seen.append(block) or block for block in range(size)), seen

    cache = Cache(engine)
    pairs = logged(engine.parallelize([2, 0, 3]), tmp_path).map(pair)
    blocks, total = cache.compute_and_reduce(pairs, operator.add)
    assert blocks.collect() == [0, 1, 0, 1, 2]
    assert len(list(tmp_path.iterdir())) == 3
    cache.release()
    assert blocks.collect() == [0, 1, 0, 1, 2]
    assert sorted(total) == [0, 0, 1, 1, 2]


@pytest.mark.parametrize("count", [2, 18])
def test_reduce_passes_over_empty_partitions(engine, count):
    odd = engine.parallelize(range(count)).filter(lambda number: number % 2)
    assert odd.reduce(operator.add) == (count // 2) ** 2


def test_a_broadcast_is_read_by_tasks_even_after_it_is_freed(engine):
    shared = engine.broadcast({"a": 1})
    blocks = engine.parallelize(["a", "b"]).map(lambda key: shared.value.get(key))
    assert blocks.collect() == [1, None]
    shared.unpersist()
    assert blocks.collect() == [1, None]


def test_a_table_comes_back_whole(engine):
    table = pa.table({"item": ["a", None], "score": [1.0, 2.0]})
    for rows in (table, table.schema.empty_table()):
        assert Table.of(engine, rows).collect().equals(rows)


def test_a_failed_task_fails_the_action_with_its_cause(engine):
    with pytest.raises(Exception, match="division by zero") as raised:
        engine.parallelize([1, 0]).map(lambda number: 1 / number).collect()
    if engine.name == "spark":
        assert cause(raised.value).startswith("Spark failed: ZeroDivisionError: division by zero\n")
    else:
        assert cause(raised.value) is None
