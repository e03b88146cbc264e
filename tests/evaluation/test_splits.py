from datetime import UTC, datetime

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from corate.evaluation.splits import held_out
from corate.settings.evaluation import EvaluateSettings

LOGS = st.lists(
    st.tuples(
        st.sampled_from(["7", "007", "你"]),
        st.sampled_from("abcdefgh7"),
        st.sampled_from([1.0, 2.0, 3.0, 4.0, np.nan]),
        st.sampled_from([True, True, True, False]),
    ),
    min_size=1,
    max_size=40,
).map(lambda rows: pd.DataFrame(rows, columns=["user", "item", "time", "learn"]))


def marked(log, **settings):
    return log.assign(held=held_out(log, EvaluateSettings(**settings)))


def grid(users, items):
    pairs = [(f"u{user}", f"i{item}") for user in range(users) for item in range(items)]
    return pd.DataFrame(pairs, columns=["user", "item"])


@given(LOGS, st.integers(0, 9), st.sampled_from([0.2, 0.5]))
def test_a_random_split_takes_each_users_share_and_keeps_repeats_together(log, seed, share):
    log = marked(log, seed=seed, share=share)
    pairs = log.groupby(["user", "item"]).agg({"held": ["min", "max"], "learn": "max"})
    assert (pairs["held", "min"] == pairs["held", "max"]).all()
    assert not (pairs["held", "max"] & ~pairs["learn", "max"]).any()
    by_user = pairs.groupby("user").sum()
    assert (abs(by_user["held", "max"] - share * by_user["learn", "max"]) < 1).all()


@given(LOGS, st.sampled_from(["random", "last", "items"]), st.randoms())
def test_row_order_and_other_users_change_nothing(log, split, random):
    whole = marked(log, split=split)
    own = log[log.user == log.user[0]].sample(frac=1, random_state=random.randrange(99))
    assert marked(own, split=split).held.equals(whole.held[own.index])


@given(LOGS, st.integers(1, 3))
def test_the_last_rows_are_held_out_and_nothing_later_is_left(log, last):
    for _, rows in marked(log, split="last", last=last).groupby("user"):
        dated = rows.dropna()
        held, kept = dated[dated.held], dated[~dated.held]
        learned = dated[dated.learn].drop_duplicates(["item", "time"])
        assert learned.held.sum() == min(last, len(learned))
        assert not held.time.min() < kept.time.max()
        assert held.merge(kept, on=["item", "time"]).empty
        assert not rows.held[rows.time.isna()].any()


def test_the_cut_itself_is_held_out_and_unknown_times_are_not():
    log = grid(1, 4).assign(time=[99.0, 100.0, 101.0, np.nan])
    held = marked(log, split="time", cut=datetime.fromtimestamp(100, UTC)).held
    assert held.tolist() == [False, True, True, False]


def test_users_with_one_item_give_their_share_too():
    assert 0.18 < marked(grid(5000, 1)).held.mean() < 0.22


def test_seeds_pick_independent_splits_that_favour_no_item():
    first, second = (marked(grid(1000, 10), seed=seed) for seed in (0, 1))
    assert first.groupby("item").held.mean().between(0.15, 0.25).all()
    assert 0.03 < (first.held & second.held).mean() < 0.05


def test_items_are_hidden_whole():
    by_item = marked(grid(3, 2000), split="items", share=0.1).groupby("item").held.mean()
    assert set(by_item) == {0, 1}
    assert 0.08 < by_item.mean() < 0.12


def test_the_random_split_of_a_seed_never_changes():
    assert np.flatnonzero(marked(grid(3, 10), seed=1).held).tolist() == [3, 5, 12, 18, 22, 28]
