import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corate.core.diversity import diversified
from corate.core.entries import indptr_of
from corate.core.links import Links
from corate.core.packing import INDEX
from corate.core.ranked import plain
from tests.stages.shops import catalogue, lists, random_shop, run


def plainly(scores, similar, diversity, depth):
    low, high, listed = min(scores.values()), max(scores.values()), []

    def worth(item):
        near = (similar.get(above, {}) for above in listed)
        penalty = sum((row[item] / max(row.values())) ** 4 for row in near if item in row)
        relevance = (scores[item] - low) / (high - low or 1)
        return (1 - diversity) * relevance - diversity * penalty / 2

    while len(listed) < min(depth, len(scores)):
        listed.append(max((item for item in scores if item not in listed), key=worth))
    return listed


@given(st.integers(0, 1000), st.floats(0, 1), st.integers(1, 12))
def test_the_order_is_that_of_a_plain_loop(seed, diversity, depth):
    rng = np.random.default_rng(seed)

    def row():
        items = rng.permutation(15)[: rng.integers(1, 10)].tolist()
        return dict(zip(items, -np.sort(-rng.random(len(items), np.float32)), strict=True))

    users, similar = [row() for _ in range(4)], {item: row() for item in range(0, 15, 2)}
    owners = np.repeat(np.arange(4), list(map(len, users)))
    items, scores = np.array([pair for own in users for pair in own.items()]).T
    others, values = np.array([pair for own in similar.values() for pair in own.items()]).T
    indptr = indptr_of(np.array(list(map(len, similar.values()))))
    links = Links(np.array([*similar], INDEX), indptr, others.astype(INDEX), np.float32(values))
    found = diversified(plain(owners, items, scores), links, diversity, depth)
    for user, own in enumerate(users):
        assert found.item[found.user == user].tolist() == plainly(own, similar, diversity, depth)


@pytest.mark.parametrize(
    "changes", [{}, {"method": "content"}, {"method": "user", "recommend__rank_by": "affinity"}]
)
def test_diversity_brings_other_ranges_into_lists(local, changes):
    log, items = random_shop(0, users=120, count=500, size=15), catalogue(size=15)

    def ranges(diversity):
        tables = run(
            local, log, items=items, recommend__n=5, recommend__diversity=diversity, **changes
        )
        own = lists(tables["recommendations"]).values()
        assert {len(set(each)) for each in own} == {5}
        return np.mean([len({item[0] for item in each}) for each in own])

    assert ranges(0.8) > ranges(0) + 0.5
