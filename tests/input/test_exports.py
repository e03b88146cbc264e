"""Files as other systems export them, from the file to the lists."""

import os
import subprocess
import sys

import pytest

from corate.errors import InputError
from corate.settings import load_settings
from tests.driving import tables_of
from tests.input.reading import read, rows_of


@pytest.fixture
def exports(cases):
    return cases / "exports"


@pytest.fixture
def run(load, exports):
    """A table of the run, as the values of one column for each user."""

    def run(name, *assignments, table="recommendations", column="item", config=None, **files):
        sources = load(exports / name, *assignments, config=config, **files)
        rows, _ = tables_of(sources, load_settings(config, assignments), table)
        rows = rows.sort_values("rank" if "rank" in rows else column)
        return {user: list(own[column]) for user, own in rows.groupby("user")}

    return run


def test_float_ids(run, load, exports):
    pairs = rows_of(load(exports / "float-ids").interactions.chunks, "user", "item")
    assert list(map(set, zip(*pairs, strict=True))) == [{"101", "102", "103"}, {"7", "8", "9"}]
    assert run("float-ids", excluded_users="101\n", blocked_items="9\n") == {"103": ["8"]}


@pytest.mark.parametrize(
    ("name", "assignments", "message"),
    [
        ("rounded-ids.csv", [], "line 2: .*a spreadsheet"),
        ("packed-dates.csv", [], "input.time_format"),
        ("tracking.jsonl", ["input.item=properties"], "an object is no id"),
    ],
)
def test_refused(run, name, assignments, message):
    with pytest.raises(InputError, match=message):
        run(name, *assignments)


def test_hive_text(load, exports):
    log = load(exports / "hive-text", "input.max_bad_share=0.5").interactions
    assert (len(rows_of(log.chunks)), log.dropped) == (3, {"bad row": 1, "not rated": 1})
    assert rows_of(log.bad_rows, "line") == [(3,)]


@pytest.mark.parametrize(
    "given", [["date-and-time.csv"], ["packed-dates.csv", "input.time_format=%d%m%Y"]]
)
def test_the_later_rating_counts(run, given):
    assert run(*given, table="history", column="rating") == {"ann": [5], "bob": [5]}


def test_bought_but_not_rated_is_not_offered(run):
    assert run("bought-unrated.csv")["ann"] == ["c"]


def test_offsets_hold_whatever_the_machines_zone(exports):
    code = f"""
from corate.engine import LocalEngine
from corate.input import Paths, read_sources
from corate.settings import load_settings
paths = Paths({str(exports / "bought-unrated.csv")!r}, {str(exports / "items-with-zones.csv")!r})
settings = load_settings(None, ["rules.condition=until > '2027-01-02 05:00:00'"])
print(*sorted(read_sources(LocalEngine(1), paths, settings).allowed_items.to_pylist()))
"""
    tokyo = os.environ | {"TZ": "Asia/Tokyo"}
    assert subprocess.check_output([sys.executable, "-c", code], env=tokyo, text=True) == "b c\n"


def test_each_date_column_is_converted_on_its_own(load, exports):
    condition = "until >= '2027-01-01' AND strptime(since, '%d/%m/%Y') < current_date"
    items = exports / "items-two-date-columns.csv"
    sources = load(exports / "bought-unrated.csv", f"rules.condition={condition}", items=items)
    assert sorted(sources.allowed_items.to_pylist()) == ["a", "c"]


def test_backslashes(exports):
    content = (exports / "items-backslash.csv").read_text() + 'c,"C:\\\\"\n'
    assert "input.escape=backslash" in read(content, kind="items").bad[0].reason
    titles = read(content, "input.escape=backslash", kind="items").column("title")
    assert titles == ['Monitor 27" 4K', "Cable, 2 m", "C:\\"]


def test_recboles_header(load, exports):
    log = load(exports / "typed-header.inter").interactions
    assert rows_of(log.chunks)[0] == ("1", "11", 5, 1700000000)


@pytest.mark.parametrize("config", [None, "events"])
@pytest.mark.parametrize("name", ["refunds.csv", "refund-events.csv"])
def test_refunds_cancel(run, name, config):
    lists = run(name, config=config)
    assert lists.pop("di")[0] == "mug"
    assert lists == {"cy": ["mug"]}


def test_a_removal_cancels_its_addition(run):
    assert run("cart-removal.csv", config="events")["cy"][0] == "mug"


def test_segments_tracking_calls(run):
    assert run("tracking.jsonl", "input.item=properties.product_id")["ana"] == ["teapot"]


def test_google_analytics(load, exports):
    paths = ["input.user=user_pseudo_id", "input.item=items.item_id"]
    log = load(exports / "analytics.jsonl", *paths, config="events").interactions
    assert (log.rows_read, log.dropped) == (6, {"event without weight": 1})
    assert rows_of(log.chunks, "user", "item", "time") == [
        ("111.1", "kettle", 1793500000),
        ("111.1", "teapot", 1793500003),
        ("222.2", "kettle", 1793500001),
        ("222.2", "mug", 1793500001),
        ("333.3", "mug", 1793500002),
    ]
