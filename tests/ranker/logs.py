"""Generated logs of (user, item, value, time) rows, with tastes, baskets and fashions."""

import numpy as np

from corate.core.timeline import DAY

START = 1_700_006_400  # a midnight


def shop(seed=0, users=150, items=60, days=60, visits=8):
    """Each user mostly keeps to one of three aisles, and items come into fashion in turn."""
    rng, rows = np.random.default_rng(seed), []
    aisles, peaks = np.arange(items) % 3, rng.uniform(0, days + 10, items)
    for user in range(users):
        for day in rng.uniform(0, days, rng.integers(1, 2 * visits)):
            odds = np.where(aisles == user % 3, 8, 1) * (0.1 + np.exp(-(((day - peaks) / 8) ** 2)))
            basket = rng.choice(items, rng.integers(1, 3), replace=False, p=odds / odds.sum())
            rows += [(f"u{user}", f"i{item}", 1, START + int(day * DAY)) for item in basket]
    return rows


def without_times(rows):
    return [(user, item, value, np.nan) for user, item, value, _ in rows]
