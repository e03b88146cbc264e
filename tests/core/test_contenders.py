"""The values that are passed over could not have been among the best."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from corate.core.contenders import contenders

VALUES = st.one_of(st.floats(-5, 5), st.sampled_from([-np.inf, 0.0, 1.0, 1.05, 1e9]))


def found(values, floor, wanted, margin):
    places = np.empty(len(values), np.uint32)
    return places[
        : contenders(np.array(values), len(values), floor, wanted, margin, places)
    ].tolist()


@given(st.lists(VALUES, max_size=200), st.floats(-5, 5), st.integers(1, 20))
def test_the_best_and_all_near_them_are_kept(values, floor, wanted):
    last = sorted(values, reverse=True)[:wanted][-1:]
    needed = {at for at, value in enumerate(values) if value > max(floor, last[0] - 0.099)}
    kept = found(values, floor, wanted, 0.1)
    assert needed <= set(kept) <= {at for at, value in enumerate(values) if value > floor}
    assert kept == sorted(set(kept))


def test_few_more_than_are_wanted_are_kept():
    assert 10 <= len(found(np.arange(1.0, 1000), 0.0, 10, 0.0)) <= 15
