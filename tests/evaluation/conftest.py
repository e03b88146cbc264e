import numpy as np
import pandas as pd
import pytest

from tests.evaluation.driving import DAY, START


@pytest.fixture(scope="session")
def ratings():
    """Two tastes, a long tail of items, and some users with a single rating."""
    random, rows = np.random.default_rng(5), []
    appeal = 1 / np.arange(3, 123)
    for user in range(150):
        weights = appeal * np.where(np.arange(120) % 2 == user % 2, 8, 1)
        count = 1 if user % 3 == 0 else random.integers(5, 20)
        for item in random.choice(120, count, replace=False, p=weights / weights.sum()):
            rating = random.integers(3, 6) if item % 2 == user % 2 else random.integers(1, 5)
            rows.append((f"u{user}", f"i{item}", float(rating), 1.6e9 + random.integers(400_000)))
    return pd.DataFrame(rows, columns=["user", "item", "rating", "time"])


@pytest.fixture(scope="session")
def ratings_file(ratings, tmp_path_factory):
    path = tmp_path_factory.mktemp("evaluation") / "ratings.csv"
    ratings.to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def news():
    """Thirty days of clicks on articles that die within a day or two."""
    random, size = np.random.default_rng(2), 3000
    days = np.sort(random.uniform(0, 30, size))
    articles = (4 * (days - random.exponential(0.5, size))).clip(0).astype(int)
    users = [f"u{user}" for user in random.zipf(1.2, size) % 300]
    items = [f"a{article:03}" for article in articles]
    return pd.DataFrame({"user": users, "item": items, "time": START + (days * DAY).astype(int)})
