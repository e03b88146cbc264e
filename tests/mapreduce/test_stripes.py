"""Batches of stripes, and the best of each row, against plain loops."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corate.mapreduce import records, stripes
from corate.mapreduce.best import best_of_all

PLACES = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), unique=True)


def entries(places):
    return stripes.Coordinates(*np.array(places, np.int64).reshape(-1, 2).T)


@given(PLACES, PLACES, PLACES, st.integers(1, 30), st.integers(1, 30))
def test_stripes_add_up_each_pair_once_however_they_are_cut(left, right, barred, matches, cells):
    expected = Counter()
    for x, (row, column) in enumerate(left, 1):
        for y, (other, shared) in enumerate(right, 1):
            if column == shared and (row, other) not in barred:
                expected[row, other] += x * y

    found, values = [], np.arange(1, 50)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stripes, "_MATCHES", matches)
        patch.setattr(stripes, "_CELLS", cells)
        for batch in stripes.stripes(entries(left), entries(right), entries(barred)):
            sums = batch.sum(batch.of_left(values) * batch.of_right(values))
            found += zip(zip(batch.rows, batch.others, strict=True), sums, strict=True)
    assert sorted(found) == sorted(expected.items())


@given(
    st.dictionaries(
        st.tuples(st.sampled_from("abc"), st.sampled_from(["10", "9", "Z", "a", "é", "中"])),
        st.sampled_from([-3.0, 0.0, 1e-9, 2e-9, 0.5, 1e12]),
        min_size=1,
    ),
    st.integers(1, 7),
    st.integers(1, 9),
)
def test_the_best_of_each_row_break_ties_by_id(scores, count, held):
    tables = [pa.table({"a": [a], "b": [b], "score": [score]}) for (a, b), score in scores.items()]
    ordered = sorted(scores, key=lambda pair: (pair[0], -scores[pair], pair[1]))
    expected = [pair for row in "abc" for pair in [p for p in ordered if p[0] == row][:count]]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "_JOINED_ROWS", held)
        kept = best_of_all(tables, count).to_pydict()
    assert list(zip(kept["a"], kept["b"], strict=True)) == expected
