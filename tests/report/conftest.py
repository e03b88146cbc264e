"""Real runs of each kind, made once. A test that changes one works on a copy."""

import csv
import random
from pathlib import Path

import pytest

from corate import job
from corate.evaluation import job as evaluation
from corate.input import Paths
from corate.progress import Progress
from tests.driving import settings_of
from tests.report.examples import MARK, RARE, SEGMENTS, TITLES, USERS, ratings

SHOP = Path(__file__).parents[2] / "examples" / "shop"


def _write(path, *rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return str(path)


def _publish(local, out, paths, settings):
    job.run(local, job.Job(paths, str(out), settings), Progress(quiet=True))
    return out


@pytest.fixture(scope="session")
def films(local, tmp_path_factory):
    """Two nights of ratings and an evaluation, with users' ids wherever they can turn up."""
    folder = tmp_path_factory.mktemp(f"for-{MARK}-")
    rows = [(*pair, rating) for pair, rating in ratings().items()]
    header, left_out = ("user", "item", "rating"), f"{MARK}-left"
    odd = [(USERS[3], "i01", f"ask {MARK}"), (left_out, "i01", 3)]
    items = _write(folder / "items.csv", ("item", "title"), *(TITLES | RARE).items())
    common = {"output__item_neighbours": True, "recommend__fill": False, "recommend__n": 5}
    first = Paths(_write(folder / "monday.csv", header, *rows[20:]), items)
    _publish(local, folder / "films", first, settings_of(**common, neighbours__k=5))

    settings = settings_of(
        **common,
        input__max_bad_share=0.1,
        rules__excluded_users=_write(folder / f"{left_out}.csv", ("user",), (left_out,)),
        events__weights={MARK: 1},
    )
    second = Paths(_write(folder / f"{MARK}.csv", header, *rows, *odd), items)
    evaluation.run(
        local, second, str(folder / "films"), settings, Progress(quiet=True), tuning=False
    )
    return _publish(local, folder / "films", second, settings)


@pytest.fixture(scope="session")
def shop(local, tmp_path_factory):
    """No ratings, no catalogue, no earlier run and no evaluation."""
    out = tmp_path_factory.mktemp("report") / "shop"
    return _publish(local, out, Paths(str(SHOP / "events.csv")), settings_of("events"))


@pytest.fixture(scope="session")
def by_item(local, tmp_path_factory):
    out = tmp_path_factory.mktemp("report") / "by_item"
    paths = Paths(str(SHOP.parent / "critics.csv"))
    return _publish(local, out, paths, settings_of(method="item"))


@pytest.fixture(scope="session")
def by_content(local, tmp_path_factory):
    out = tmp_path_factory.mktemp("report") / "by_content"
    settings = settings_of(
        "events",
        method="content",
        content__fields={"title": "ignore"},
        output__item_neighbours=True,
    )
    return _publish(
        local, out, Paths(str(SHOP / "events.csv"), str(SHOP / "products.csv")), settings
    )


@pytest.fixture(scope="session")
def lonely(local, tmp_path_factory):
    """One user who has the only item: no neighbours and no lists."""
    folder = tmp_path_factory.mktemp("report")
    paths = Paths(_write(folder / "one.csv", ("user", "item", "rating"), (MARK, "a", 4)))
    settings = settings_of("textbook", output__item_neighbours=True)
    return _publish(local, folder / "lonely", paths, settings)


@pytest.fixture(scope="session")
def orders(local, tmp_path_factory):
    """Three nights of a shop with every list, but neither neighbours nor history."""
    folder, rng = tmp_path_factory.mktemp("report"), random.Random(0)
    rows = [
        (f"{MARK}-{user}", f"i{item:02}", f"2026-03-{day:02}", f"{day}-{user}", SEGMENTS[user % 2])
        for day in range(1, 21)
        for user in rng.sample(range(150), 70)
        for item in {(user % 6 * 4 + rng.randrange(7)) % 24 for _ in range(2)}
    ]
    items = _write(folder / "items.csv", ("item", "title"), *TITLES.items())
    paths = Paths(
        _write(folder / "log.csv", ("user", "item", "date", "order_id", "land"), *rows), items
    )
    for day in (18, 19, 20):
        settings = settings_of(
            input__until=f"2026-03-{day}",
            input__segment="land",
            rules__offer_seen=True,
            output__audiences=_write(folder / "wanted.csv", ("item",), ("i04",)),
            output__neighbours=False,
            output__history=False,
        )
        _publish(local, folder / "orders", paths, settings)
    return folder / "orders"


@pytest.fixture(params=["films", "shop", "orders", "by_item", "by_content", "lonely"])
def any_run(request):
    return request.getfixturevalue(request.param)
