import numpy as np
import pytest

from corate.core.repeats import DAY, decay, merge_repeats
from corate.core.scale import EventScale, Extremes, RatingScale

STARS = [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("ratings", "span"),
    [
        (STARS * 3 + [999], (1, 5)),
        (STARS * 3 + [-999, 50], (1, 5)),
        (STARS * 400 + [6], (1, 5)),
        (STARS * 10_000 + [99, 999, 999], (1, 5)),
        ([1, 2, 3, 4] * 3 + [5], (1, 5)),
        ([1] * 20 + [0], (0, 1)),
        ([1, 1, 2, 5], (1, 5)),
        ([*np.linspace(-10, 10, 9000), 999], (-10, 10)),
    ],
)
def test_strays_do_not_move_the_scale(ratings, span):
    ratings = np.random.default_rng(0).permutation(np.array(ratings, float))
    assert Extremes.of(ratings).span() == span
    assert (Extremes.of(ratings[::2]) + Extremes.of(ratings[1::2])).span() == span


@pytest.mark.parametrize(
    ("scale", "ratings", "preferences"),
    [
        (RatingScale(1, 5), [2, 2.5, 4, 5, 999], [0, 0.25, 0.64, 1, 1]),
        (RatingScale(-10, 10), [-10, 0, 10], [0, 0.25, 1]),
        (RatingScale(8, 10), [5, -5], [0.25, 0]),
        (EventScale(), [1, 3], [1, 1]),
        (EventScale(0, 14, 2, "log"), [2, 6, 14, 99], [0.5, 1, 1.5, 1.5]),
        (EventScale(0, 3, 2, "none"), [1, 3, 99], [1 / 3, 1, 1]),
    ],
)
def test_preferences(scale, ratings, preferences):
    assert scale.preference(np.array(ratings, float)) == pytest.approx(preferences)


@pytest.mark.parametrize(
    ("values", "counts"),
    [
        (np.random.default_rng(0).zipf(2, 5000), True),
        (np.tile(np.arange(101), 50), False),
        (np.r_[np.zeros(5000), np.tile(np.arange(11), 50)], False),
        (np.r_[np.tile(np.arange(1, 11), 50), 999], False),
    ],
)
def test_counts_are_told_from_ratings(values, counts):
    assert Extremes.of(values.astype(float)).look_like_counts() == counts


@pytest.mark.parametrize(("add_up", "merged"), [(False, [3, 2, 4.5]), (True, [15, 2, 9])])
def test_repeats(add_up, merged):
    rows = np.array([(1, 9, 1), (3, 4, -np.inf), (1, 2, 7), (2, 2, 0), (1, 4, 7), (3, 5, -np.inf)])
    keys, values, _ = merge_repeats(rows[:, 0].astype(int), rows[:, 1], rows[:, 2], add_up)
    assert (list(keys), list(values)) == ([1, 2, 3], merged)


def test_decay_halves_with_each_half_life_and_spares_unknown_times():
    assert list(decay(np.array([20 * DAY, 10 * DAY, 0, -np.inf]), 20 * DAY, 10)) == [
        1,
        0.5,
        0.25,
        1,
    ]
