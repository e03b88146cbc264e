from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from corate.core.blend import Blend
from corate.core.candidates import CONTENT, Candidates, Kind
from corate.core.content import Vocabulary, user_profiles
from corate.core.csr import CSR, encode
from corate.core.entries import indptr_of
from corate.core.packing import INDEX
from corate.core.scores import Scores

USERS, ITEMS, FEATURES = 5, 20, 7
ATTRIBUTES = np.array([0, 1, 2, 3, 4, 4, 4], INDEX)  # the last three features are one vector


def rows_of(dense):
    rows, columns = np.nonzero(dense)
    ids, indptr = np.arange(len(dense), dtype=INDEX), indptr_of((dense != 0).sum(axis=1))
    return CSR(ids, indptr, columns.astype(INDEX), *encode(dense[rows, columns]))


def dense_of(rows):
    dense = np.zeros((len(rows.ids), FEATURES))
    dense[rows.per_entry(rows.ids), rows.indices] = rows.values
    return dense


def unit(dense):
    return dense / np.linalg.norm(dense, axis=1, keepdims=True).clip(min=1e-30)


def world(seed):
    random = np.random.default_rng(seed)
    items = unit(random.choice([0, 0, 0, 1, 2, -1], (ITEMS, FEATURES)).astype(float))
    items[-1] = items[2]  # a tie
    preferences = random.choice([0, 0, 0, 0, 0, 0.25, 1], (USERS, ITEMS))
    cuts = np.unique([0, *random.integers(ITEMS, size=3), ITEMS])
    blocks = [rows_of(items).between(*span) for span in pairwise(cuts)]
    random.shuffle(blocks)
    vocabulary = Vocabulary((items != 0).sum(axis=0), 1 + random.random(FEATURES), ATTRIBUTES)
    return random, items, preferences, blocks, vocabulary


@given(st.integers(0, 2**32), st.integers(1, FEATURES))
def test_a_profile_keeps_the_strongest_features_of_the_weighted_sum(seed, most):
    _, items, preferences, blocks, vocabulary = world(seed)
    sums = preferences @ items * vocabulary.rarity
    for row in sums:
        row[np.lexsort([-abs(row), vocabulary.counts < 2, abs(row) < 1e-9])[most:]] = 0
    whole = user_profiles(rows_of(preferences), blocks, vocabulary, FEATURES)[0]
    profiles, dropped = user_profiles(rows_of(preferences), blocks, vocabulary, most)
    np.testing.assert_allclose(dense_of(profiles), unit(sums.round(13)), atol=1e-9)
    assert dropped == whole.size - profiles.size


def plain_shares(affinity, cosines, lean, n):
    """What each item's cosine is multiplied by."""
    votes, worth = np.sort(affinity)[::-1], (lean * cosines).round(9)

    def strength(rank):
        match = np.sort(lean * cosines)[-rank]
        if not votes[0] or match < 1e-9:
            return 1.5 * (votes[0] or 1)
        return min(1.5 * votes[0], 0.9 * max(votes[9], votes[0] / 3) / match)

    shares, top = strength(3) * lean, np.argmax(worth)
    last_place = np.sort(affinity + shares * cosines.clip(min=0))[-n]
    if worth[top] > 0 and not affinity[top]:
        raised = min(strength(8) * lean[top], 1.001 * last_place / cosines[top])
        shares[top] = max(shares[top], raised)
    return shares


@given(st.integers(0, 2**32), st.integers(1, 6), st.booleans(), st.sampled_from([0.3, 1]))
def test_picks_are_the_best_of_a_plain_product(seed, depth, hybrid, share_voted):
    random, items, preferences, blocks, vocabulary = world(seed)
    lean = (random.random(ITEMS) < 0.8) * (random.choice([1, 0.5, 0.01], ITEMS) if hybrid else 1.0)
    allowed = (preferences == 0) & (lean > 0)
    affinity = random.random((USERS, ITEMS)).round(3) * (
        random.random((USERS, ITEMS)) < share_voted
    )
    affinity *= allowed & hybrid
    users, voted = (index.astype(INDEX) for index in np.nonzero(affinity))
    ones, none = np.ones(len(users), INDEX), np.empty((len(users), 0))
    votes = Scores(users, voted, affinity[users, voted], 4.0 * ones, ones, ones, none, none)
    votes = Candidates.of(votes.take(np.lexsort([-votes.score, users])))

    profiles = user_profiles(rows_of(preferences), blocks, vocabulary, FEATURES)[0]
    given = profiles, rows_of(preferences), votes, blocks, vocabulary
    picks = Blend(1.5, 0.9, lean, depth, depth).candidates(*given)

    for user, profile in enumerate(dense_of(profiles)):
        share = plain_shares(affinity[user], items @ profile, lean * allowed[user], depth)
        content = share * (items @ profile).clip(min=0)
        scores = ((affinity[user] + content) * allowed[user]).round(8)
        best = [item for item in np.argsort(-scores, kind="stable")[:depth] if scores[item] > 0]
        own = picks.of_users(user, user + 1)
        assert own.item.tolist() == best
        np.testing.assert_allclose(own.score, scores[best], atol=1e-7)
        assert ((own.source == CONTENT) == (content > affinity[user])[best]).all()
        assert (np.nan_to_num(own.predicted) == 4 * (affinity[user, best] > 0)).all()
        for item, kinds, values, weights in zip(
            best, own.kinds, own.values, own.weights, strict=True
        ):
            terms = np.bincount(ATTRIBUTES, profile * items[item]) * share[item]
            named = kinds == Kind.ATTRIBUTE
            np.testing.assert_allclose(weights[named], terms[values[named]], atol=1e-7)
            if content[item] > 1e-6:
                largest = np.sort(terms[terms > 1e-9])[::-1][:3]
                np.testing.assert_allclose(weights[named], largest, atol=1e-7)
