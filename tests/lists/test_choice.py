import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from corate.content.categories import Categories
from corate.core.csr import Pattern
from corate.core.formulas import Baseline
from corate.core.packing import INDEX
from corate.core.scores import Scores
from corate.lists.choice import Chooser
from corate.lists.picks import NEIGHBOURS, POPULAR, Picks
from corate.lists.shelves import Shelves

USERS = 6


def cells(sets):
    return pa.array(["|".join(sorted(names)) or None for names in sets], pa.string())


def chooser_for(popularity, offered, genres, liked, n, cap, fill):
    columns = {"genres": Categories.of(cells(genres), "|")}
    capped = "genres" if cap else None
    shelves = Shelves.of(popularity, offered, len(liked), columns, capped, {"genres": cells(liked)})
    baseline = Baseline(3.0, np.arange(len(liked)) - 3.0, np.linspace(0, 2, len(offered)))
    return Chooser(shelves, n, cap, fill, baseline, (1.0, 5.0), 0.0)


def pairs_of(lists):
    users = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    return users.astype(INDEX), np.array([item for row in lists for item in row], INDEX)


def picks_of(lists):
    users, items = pairs_of(lists)
    ones, none = np.ones(len(users), INDEX), np.empty((len(users), 0))
    scores = 1 / np.arange(1, len(users) + 1)
    return Picks.of(Scores(users, items, scores, scores, ones, ones, none.astype(INDEX), none))


def seen_of(lists):
    return Pattern.from_pairs(np.arange(len(lists), dtype=INDEX), *pairs_of(lists))


def plain_list(voted, popular, seen, genres, liked, n, cap):
    listed = []
    for item in [*voted, *(item for item in popular if genres[item] & liked), *popular]:
        counts = [sum(genre in genres[other] for other in listed) for genre in genres[item]]
        if len(listed) < n and item not in [*seen, *listed] and max(counts, default=0) < (cap or n):
            listed.append(item)
    return listed


@given(st.integers(0, 2**32), st.integers(1, 6), st.sampled_from([None, 1, 2]), st.booleans())
def test_lists_are_those_of_a_plain_walk(seed, n, cap, fill):
    random = np.random.default_rng(seed)
    size = random.choice([3, 12, 400])
    popularity, offered = random.integers(0, 40, size) / 7, random.random(size) < 0.8
    offered[0] = True
    odds = {"a": random.choice([0.4, 0.99]), "b": 0.3, "c": 0.02}
    genres = [{name for name in odds if random.random() < odds[name]} for _ in range(size)]
    liked = [{name for name in "abcd" if random.random() < 0.3} for _ in range(USERS)]
    seen = [np.flatnonzero(random.random(size) < random.random()).tolist() for _ in range(USERS)]
    unseen = [np.setdiff1d(np.flatnonzero(offered), own) for own in seen]
    voted = [random.permutation(items)[: random.integers(9)].tolist() for items in unseen]

    chooser = chooser_for(popularity, offered, genres, liked, n, cap, fill)
    rows = chooser.lists(seen_of(seen), picks_of(voted))
    short = chooser.short(seen_of(seen), picks_of(voted))

    popular = sorted(np.flatnonzero(offered), key=lambda item: -popularity[item]) if fill else []
    for user in range(USERS):
        own = rows.of_users(user, user + 1)
        rules = seen[user], genres, liked[user], n, cap
        earned = len(plain_list(voted[user], [], *rules))
        assert own.item.tolist() == plain_list(voted[user], popular, *rules)
        assert own.source.tolist() == [NEIGHBOURS] * earned + [POPULAR] * (len(own.item) - earned)
        assert rows.rank[rows.user == user].tolist() == list(range(1, len(own.item) + 1))
        assert (np.diff(own.score) <= 0).all()
        assert not own.support[earned:].any()
        baseline = user + np.linspace(0, 2, size)[own.item[earned:]]
        np.testing.assert_allclose(own.predicted[earned:], baseline.clip(1, 5))
        assert short[user] == (earned < min(n, len(unseen[user])))


def test_rounding_error_does_not_break_a_tie_in_popularity():
    popularity = np.array([0.3, 0.1 + 0.2])
    chooser = chooser_for(popularity, np.ones(2, bool), [set(), set()], [set()], 2, None, True)
    assert chooser.lists(seen_of([[]]), picks_of([[]])).item.tolist() == [0, 1]
