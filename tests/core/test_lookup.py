import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corate.core.lookup import distinct, places_in
from corate.core.packing import INDEX


@pytest.mark.parametrize("highest", [20, 5000, 2**32 - 1])
@given(data=st.data())
def test_places_are_those_in_a_plain_list(highest, data):
    numbers = st.lists(st.integers(0, highest), min_size=1, max_size=30)
    given_ids = data.draw(numbers)
    ids, sought = sorted(set(given_ids)), data.draw(numbers) + given_ids
    assert distinct(np.array(given_ids, INDEX)).tolist() == ids
    found = places_in(np.array(ids, INDEX), np.array(sought, INDEX))
    assert found.tolist() == [ids.index(each) if each in ids else -1 for each in sought]
