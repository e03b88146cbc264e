import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from corate.core.candidates import NEIGHBOURS, POPULAR, Candidates
from corate.core.csr import Pattern
from corate.core.packing import INDEX
from corate.core.popular import FIRST_CATEGORY, Popular
from corate.core.scores import Scores
from corate.core.top_n import TopN

USERS = 6


def groups_of(sets):
    return seen_of([[FIRST_CATEGORY + "abcd".index(name) for name in names] for names in sets])


def top_n_for(popularity, offered, genres, n, cap, fill):
    capped = range(FIRST_CATEGORY, FIRST_CATEGORY + 4) if cap else range(0)
    popular = Popular.of(popularity, offered, groups_of(genres), FIRST_CATEGORY + 4, capped)
    return TopN(popular, n, cap or 0, fill, 0.0)


def pairs_of(lists):
    users = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    return users.astype(INDEX), np.array([item for row in lists for item in row], INDEX)


def candidates_of(lists):
    users, items = pairs_of(lists)
    ones, none = np.ones(len(users), INDEX), np.empty((len(users), 0))
    scores = 1 / np.arange(1, len(users) + 1)
    return Candidates.of(Scores(users, items, scores, scores, ones, ones, none.astype(INDEX), none))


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

    top_n = top_n_for(popularity, offered, genres, n, cap, fill)
    rows = top_n.lists(seen_of(seen), candidates_of(voted), groups_of(liked))
    short = top_n.short(seen_of(seen), candidates_of(voted))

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
        assert np.isnan(own.predicted[earned:]).all()
        assert short[user] == (earned < min(n, len(unseen[user])))


def test_rounding_error_does_not_break_a_tie_in_popularity():
    popularity = np.array([0.3, 0.1 + 0.2])
    top_n = top_n_for(popularity, np.ones(2, bool), [set(), set()], 2, None, True)
    assert top_n.lists(seen_of([[]]), candidates_of([[]]), seen_of([[]])).item.tolist() == [0, 1]
