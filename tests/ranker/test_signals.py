"""The ranker's kernels equal the formulas of docs/ranking.md, as dense matrices."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import log_softmax

from corate.core import follows, softmax
from corate.core.candidates import Candidates, Kind
from corate.core.csr import CSR, Pattern, encode
from corate.core.entries import indptr_of
from corate.core.events import Events
from corate.core.links import Links, strongest
from corate.core.packing import INDEX
from corate.core.ranker import Ranker, Ranking
from corate.core.retrieval import LinkIndex
from corate.core.scale import EventScale
from corate.core.signals import Evidence, Signal
from corate.core.timeline import DAY
from corate.core.trends import HALF_LIVES, ItemFeatures, Trends
from corate.core.visits import Visits

USERS, ITEMS, NOW = 7, 25, 12 * DAY
IDS = np.arange(USERS, dtype=INDEX)


def visits_from(users, items, times, baskets=()):
    ones, flags = encode(np.ones(len(users))), np.empty(0, np.uint8)
    columns = np.array(times, float), np.array(baskets, np.uint64), flags
    events = Events(np.array(users, INDEX), np.array(items, INDEX), *ones, *columns)
    return Visits.of(IDS, events, EventScale())


def random_log(rng):
    rows = rng.integers([USERS, ITEMS, 12], size=(rng.integers(5, 150), 3))
    by_user = [
        [set(rows[(rows[:, 0] == user) & (rows[:, 2] == day), 1]) for day in range(12)]
        for user in range(USERS)
    ]
    return visits_from(rows[:, 0], rows[:, 1], rows[:, 2] * DAY), by_user


def dense(links):
    table = np.zeros((len(links.ids), ITEMS))
    table[links.per_entry(np.arange(len(links.ids))), links.indices] = links.values
    return table


def test_a_basket_is_one_visit_from_its_first_time_on():
    visits = visits_from([0] * 5, [1, 2, 3, 4, 1], [10, 30, 20, 20, 30], [7, 7, 0, 0, 7])
    assert list(zip(visits.indices, visits.back, visits.times, strict=True)) == [
        (1, 1, 10),
        (2, 1, 10),
        (3, 0, 20),
        (4, 0, 20),
    ]


def test_an_item_keeps_its_largest_weights(monkeypatch):
    monkeypatch.setattr("corate.core.links._STRONGEST", 2)
    values = np.float32([0.1, -0.5, 0.3, 0.3, 0, 0.01])
    kept = strongest(Links(IDS[:2], np.array([0, 4, 6], INDEX), IDS[:6], values))
    assert (kept.lengths.tolist(), kept.indices.tolist()) == ([3, 1], [1, 2, 3, 5])


def test_what_follows_in_a_worked_log():
    values = follows.visit_values(visits_from([0, 0, 0], [0, 1, 2], [1, 2, 3]))
    table = dense(follows.followers(values, range(3), np.ones(ITEMS)))[:, :3]
    assert table * 6 == pytest.approx(np.array([[0, 1, 0.6], [0.5, 0, 1], [0.3, 0.5, 0]]), abs=1e-6)


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_what_follows_is_the_matrix_product(seed):
    visits, by_user = random_log(np.random.default_rng(seed))
    own = [
        (user, at, v)
        for user, days in enumerate(by_user)
        for at, v in enumerate(filter(None, days))
    ]
    v = np.array(
        [[(item in items) / len(items) ** 0.5 for item in range(ITEMS)] for *_, items in own]
    )
    a = np.zeros((len(own), len(own)))
    for row, (user, at, _) in enumerate(own):
        for column, (other, later, _) in enumerate(own):
            if user == other and (gap := abs(later - at)) <= 5:
                a[row, column] = (0.6 ** (gap - 1) if gap else 1) * (0.5 if later < at else 1)
    norms = np.linalg.norm(v, axis=0)
    expected = v.T @ a @ v / (np.outer(norms, norms) + 5) * (1 - np.eye(ITEMS))

    values = follows.visit_values(visits)
    assert follows.item_totals(values, ITEMS)[0] == pytest.approx(norms**2, abs=1e-5)
    parts = [
        follows.followers(follows.around(values, items), items, norms)
        for items in (range(4), range(4, ITEMS))
    ]
    assert dense(Links.stacked(parts)) == pytest.approx(expected, abs=1e-6)


@settings(max_examples=10)
@given(st.integers(0, 2**32))
def test_trends_are_decayed_counts(seed):
    visits, by_user = random_log(np.random.default_rng(seed))
    expected = np.zeros((ITEMS, 12))
    for days in by_user:
        for day, items in enumerate(days):
            decayed = 0.5 ** ((12 - day) / np.array(HALF_LIVES))
            weights = max(len(items), 1) ** -0.5, not any(days[:day])
            expected[list(items)] += np.r_[decayed, np.outer(weights, decayed[3:]).ravel()]
    halves = (Trends.of(visits.between(*span), NOW, ITEMS) for span in ((0, 3), (3, USERS)))
    assert (next(halves) + next(halves)).sums == pytest.approx(expected, abs=1e-5)


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_lists_are_those_of_a_plain_ranker(seed):
    rng = np.random.default_rng(seed)
    visits, by_user = random_log(rng)
    back = np.full((USERS, ITEMS), np.inf)
    for user, days in enumerate(by_user):
        for later, items in reversed([*enumerate(reversed([*filter(None, days)]))]):
            back[user, list(items)] = later
    p = np.isfinite(back) * 1.0
    own = CSR(
        IDS, indptr_of(p.sum(axis=1).astype(int)), p.nonzero()[1].astype(INDEX), *encode(p[p > 0])
    )
    tables = np.float32(rng.random((3 * ITEMS, ITEMS)) * (rng.random((3 * ITEMS, ITEMS)) < 0.2))
    rows = np.arange(3 * ITEMS, dtype=INDEX), indptr_of((tables > 0).sum(axis=1))
    links = Links(*rows, tables.nonzero()[1].astype(INDEX), tables[tables > 0])
    weight, similarity, following = np.split(tables, 3)
    signals = {
        Signal.ITEM: p @ weight,
        Signal.SIMILAR: p @ similarity,
        Signal.RECENT: 0.8**back @ weight,
        Signal.NEXT: 0.8**back @ following,
        Signal.NEXT_LATEST: 0.3**back @ following,
    }
    offered, bonus = rng.random(ITEMS) < 0.8, rng.normal(0, 0.1, ITEMS)
    values, heat = np.float32(rng.normal(size=(ITEMS, 1))), np.float32(rng.random(ITEMS))
    items = ItemFeatures(("raters",), values, ("raters",), heat, heat)
    standard = np.c_[rng.normal(0.3, 0.3, 16), np.zeros((16, 2))]
    weights = softmax.Weights(standard, np.ones(16), np.zeros(2), np.ones(2))
    ranker = Ranker(tuple(signals), items, offered, None, bonus, 3, weights)
    nothing = Candidates.merged([])
    evidence = Evidence(own, own.pattern, nothing, nothing, visits)
    ranking = Ranking(ranker, LinkIndex.of(links, ITEMS))
    found = ranking.lists(evidence, 4)

    for user in np.flatnonzero(p.any(axis=1)):
        free = np.flatnonzero(offered & (p[user] == 0))
        sources = [*(each[user] for each in signals.values()), signals[Signal.RECENT][user] * heat]
        tops = [[i for i in sorted(free, key=lambda i: -s[i])[:3] if s[i] > 0] for s in sources]
        pool = sorted(set(sorted(free, key=lambda i: -values[i, 0])[:3]).union(*tops))
        columns = []
        for each in (signal[user, pool] for signal in signals.values()):
            share = each / each.max(initial=1e-9)
            columns += [share, np.log(share + 0.02), np.log(each + 0.001)]
        logits = np.column_stack([*columns, values[pool]]) @ standard[:, 0] + bonus[pool]
        best = np.argsort(-logits, kind="stable")[: 4 * any(tops)]
        listed = found.of_users(user, user + 1)
        assert listed.item.tolist() == [pool[place] for place in best]
        if pool:
            assert listed.score == pytest.approx(np.exp(log_softmax(logits))[best], abs=1e-4)
        for item, kinds, named in zip(listed.item, listed.kinds, listed.values, strict=True):
            assert all(
                p[user, j] * (weight + similarity)[j, item] for j in named[kinds == Kind.ITEM]
            )
            assert all(p[user, j] * following[j, item] for j in named[kinds == Kind.FOLLOWS])
        linked = p[user] @ (weight + similarity + following > 0)
        assert listed.support.tolist() == linked[listed.item].tolist()

    asked = Pattern(
        IDS, np.searchsorted(found.user, np.arange(USERS + 1)).astype(INDEX), found.item
    )
    assert ranking.asked_scores(replace(evidence, asked=asked)) == pytest.approx(found.score)


@settings(max_examples=5)
@given(st.integers(0, 2**32))
def test_the_fit_is_the_minimum_of_the_loss(seed):
    rng = np.random.default_rng(seed)
    x, users = rng.normal(size=(200, 6, 3)) * [1, 5, 0.2], rng.normal(3, 2, size=(200, 1))
    hits = np.eye(6)[(x[..., 0] * users + rng.gumbel(size=(200, 6))).argmax(axis=1)]
    terms = np.c_[np.ones(200), (users - users.mean()) / users.std()]

    def loss(flat):
        w = flat.reshape(3, 2)
        scores = np.einsum("ucd,dt,ut->uc", x / x.std(axis=(0, 1)), w, terms)
        return -(hits * log_softmax(scores, axis=1)).sum() + ((w**2) * [10, 50]).sum()

    choices = softmax.Choices(np.arange(201) * 6, np.float32(x.reshape(-1, 3)), hits.ravel(), users)
    assert softmax.fit(choices).standard.ravel() == pytest.approx(
        minimize(loss, np.zeros(6)).x, abs=2e-4
    )
