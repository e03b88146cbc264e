"""A small shop in which users keep to two of eight shelves."""

import numpy as np
import pandas as pd

DAY = 86_400
END = 1_700_000_000
EARLIER, VISIT = [101, 102, 109], [103, 117]
ITEMS = pd.DataFrame({"item": range(100, 180), "category": [f"shelf {i % 8}" for i in range(80)]})


def shop(seed=0, users=250):
    """Users 1 and 2 had EARLIER. Users 2 and 3 had VISIT, in the log's last second."""
    random, rows = np.random.default_rng(seed), []
    for user in range(10, 10 + users):
        shelves = random.choice(8, 2, replace=False)
        for time in END - random.integers(1, 30 * DAY, 5):
            items = 100 + random.choice(shelves) + 8 * random.choice(10, 2, replace=False)
            rows += [(user, item, time) for item in items]
    for user in (1, 2):
        rows += [(user, item, END - (3 + item % 2) * DAY) for item in EARLIER]
    rows += [(user, item, END) for user in (2, 3) for item in VISIT]
    return pd.DataFrame(rows, columns=["user", "item", "timestamp"])


def rated(log):
    return log.assign(
        rating=np.where(log["timestamp"] == END, 5, 2 + (log.user // 3 + log.item) % 4)
    )


def published(model, user):
    lists = model.table("recommendations")
    return lists[lists["user"] == str(user)]


def same(answer, rows):
    assert list(answer["item"]) == list(rows["item"])
    assert list(answer["rank"]) == list(rows["rank"])
    np.testing.assert_allclose(answer["score"], rows["score"], rtol=1e-6)
    assert list(map(named, answer["reasons"])) == list(map(named, rows["reasons"]))


def named(reasons):
    return [(reason["kind"], reason["value"]) for reason in reasons]
