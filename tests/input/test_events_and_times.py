import math
from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pytest

from corate.errors import InputError
from corate.settings import load_settings
from tests.input.reading import parquet, read

NOON = datetime(2026, 3, 22, 12, tzinfo=UTC).timestamp()
MIDNIGHT = NOON - 12 * 3600


def timed(*times):
    return "user;item;date\n" + "".join(f"a;x;{time}\n" for time in times)


WRITTEN = {
    f"{NOON:.0f}": NOON,
    f"{NOON}": NOON,
    f"{NOON:.0f}500": NOON + 0.5,
    f"{NOON:.0f}000000": NOON,
    f"{NOON:.0f}000000000": NOON,
    "20260322": MIDNIGHT,
    "20260322120000": NOON,
    "2026-03-22": MIDNIGHT,
    "2026-03-22 12:00": NOON,
    "2026-03-22T12:00:00Z": NOON,
    "2026-03-22T20:00:00+08:00": NOON,
    "2026-03-22 12:00:00 UTC": NOON,
    "2026/3/2": MIDNIGHT - 20 * 86_400,
    "02.03.2026": MIDNIGHT - 20 * 86_400,
    "22/03/2026": MIDNIGHT,
    "3/22/2026 12:00 PM": NOON,
    "22 Mar 2026": MIDNIGHT,
    "22.03.2026 12:34:56.25": NOON + 2096.25,
    "3/22/2026 1:02:03 PM +01:00": NOON + 123,
    "202603221200": NOON,
    "2026-03-22 14:00:00 GMT+2": NOON,
    "2026-03-22 07:00:00 UTC-05:00": NOON,
    "Sun Mar 22 2026 13:00:00 GMT+0100 (CET)": NOON,
    "7": 7,
}


@pytest.mark.parametrize("text", WRITTEN)
def test_time_alone(text):
    assert read(timed(text)).column("time") == [WRITTEN[text]]


def test_times_of_all_kinds_in_one_column():
    *times, unknown = read(timed(*WRITTEN, "")).column("time")
    assert times == list(WRITTEN.values())
    assert math.isnan(unknown)


@pytest.mark.parametrize(
    "text", ["01/02/2026", "March", "12:30", "2026-02-30", "2026-03-22 12:00 CST", "inf", "46103"]
)
def test_doubtful_time_is_a_bad_row(text):
    [bad] = read(timed(text)).bad
    assert "input.time_format" in bad.reason


@pytest.mark.parametrize(
    ("text", "pattern", "seconds"),
    [
        ("03/22/26", "%m/%d/%y", MIDNIGHT),
        ("46103,5", "spreadsheet", NOON),
        ("22/03/26 12:01:02.5", "%d/%m/%y %H:%M:%S.%f", NOON + 62.5),
        ("2032026", "%d%m%Y", MIDNIGHT - 20 * 86_400),
        ("46103", "epoch", 46103),
        ("20260322", "epoch", 20260322),
    ],
)
def test_time_format(text, pattern, seconds):
    assert read(timed(text), f"input.time_format={pattern}").column("time") == [seconds]


@pytest.mark.parametrize(
    "column",
    [
        pa.array([date(2026, 3, 22), None]),
        pa.array([int(MIDNIGHT) * 10**9, None], pa.timestamp("ns", "Asia/Shanghai")),
        pa.array([MIDNIGHT, math.nan]),
    ],
)
def test_typed_times(column):
    known, unknown = read(parquet({"user": [1, 1], "item": [1, 2], "time": column})).column("time")
    assert known == MIDNIGHT
    assert math.isnan(unknown)


def test_window_keeps_earlier_rows_and_learns_from_its_days():
    times = ["2026-03-20 23:59:59", "2026-03-21", "2026-03-22 23:59:59", "2026-03-23", ""]
    result = read(timed(*times), "input.window_days=2", "input.until=2026-03-22")
    assert result.column("learn") == [False, True, True, False]
    assert result.dropped == dict.fromkeys(
        ["before the window", "after the window", "no time for the window"], 1
    )


def test_window_ends_today():
    now = datetime.now(UTC)
    result = read(timed(now - timedelta(days=9), now), "input.window_days=7")
    assert result.column("learn") == [False, True]


def test_preset_keeps_out_what_was_bought_but_not_what_was_viewed():
    result = read("user,item,event\na,x,Viewed\na,y,bought\n", config="events")
    assert result.feedback == "events"
    assert (result.column("value"), result.column("seen")) == ([1, 2], [False, True])


def test_weights_multiply_counts_and_zero_is_nothing():
    result = read(
        "user,item,action,qty\na,w,buy,3\na,x,buy,0\na,y,scroll,1\na,z,return,1\n",
        "events.weights={buy=2, scroll=0, return=0}",
        'events.seen=["buy", "return"]',
    )
    kept = [(row["item"], row["value"], row["learn"], row["seen"]) for row in result.rows]
    assert kept == [("w", 6, True, True), ("z", 0, False, True)]
    assert result.dropped == {"nothing happened": 1, "event without weight": 2}


def test_unknown_event_is_bad_unless_it_has_no_item():
    result = read("user,item,event\na,x,dislike\na,,login\na,,page_view\na,,buy\n")
    unknown, itemless = result.bad
    assert 'event "dislike" has no weight' in unknown.reason
    assert (itemless.line, result.dropped["event without weight"]) == (5, 2)


@pytest.mark.parametrize(
    ("row", "assignments", "value", "seen", "sale"),
    [
        ("purchase,-3", [], -6, True, True),
        ("purchase,(3)", [], -6, True, True),
        ("purchase,3-", [], -6, True, True),
        ("refund,3", [], -6, True, True),
        ("Order Refunded,-3", [], -6, True, True),
        ("refund,", ["events.weights.buy=5"], -5, True, True),
        ("refund,", ["events.weights.buy=0.5"], -0.5, True, True),
        ("refund,", ["events.weights={look=1, paid=3}", "events.seen=[]"], -3, True, True),
        ("remove_from_cart,2", [], -3, False, False),
        ("Product Removed,", ["events.weights.product_added=4"], -4, False, False),
        ("unlike,", ["events.weights.unlike=-1"], -1, False, False),
        ("paid,", ["events.weights.paid=3", 'events.seen=["paid"]'], 3, True, True),
        ("Order Completed,", [], 2, True, True),
        ("Product Viewed,", [], 1, False, False),
        ("Product Viewed,", ["events.weights.Product Viewed=3"], 3, False, False),
        ("begin_checkout,", [], 1.5, False, False),
    ],
)
def test_what_an_event_means(row, assignments, value, seen, sale):
    [got] = read(f"user,item,event,quantity\na,x,{row}\n", *assignments, config="events").rows
    assert (got["value"], got["seen"], got["sale"]) == (value, seen, sale)


@pytest.mark.parametrize(
    "cells", [["31012026", "22032026"], ["1032026"], ["260322"], ["202603"], ["220320261200"]]
)
def test_packed_dates_are_never_1970(cells):
    bad = read(timed(*cells)).bad
    assert len(bad) == len(cells)
    assert "input.time_format" in bad[0].reason


def test_row_numbers_as_times_are_not_taken_for_dates():
    for start in (100_000, 1_010_000):
        assert not read(timed(*range(start, start + 5000))).bad


@pytest.mark.parametrize(
    ("header", "cells", "assignments"),
    [
        ("date,time", "2026-03-22,12:00:00", []),
        ("time,date", "12:00 PM,22 Mar 2026", []),
        ("event_date,event_time", "20260322,14:00:00+02:00", []),
        ("OrderDate,OrderTime", "22/03/26,12:00", ["input.time_format=%d/%m/%y"]),
        ("date,time", "22/03/26,12:00", ["input.time_format=%d/%m/%y %H:%M"]),
        ("date,time", "2026-03-22 12:00,3:45", []),
        ("event_date,event_timestamp", f"20260322,{NOON:.0f}000000", []),
        ("year,month,day,hour", "2026,3,22,12", []),
        ("year,month,day,time", "2026,03,22,12:00", []),
        ("year,month,day,time", f"2026,03,22,{NOON}", []),
    ],
)
def test_columns_of_one_time_are_joined(header, cells, assignments):
    content = f"user,item,rating,{header}\na,x,1,{cells}\n"
    assert read(content, *assignments).column("time") == [NOON]


def test_a_date_stands_without_its_time_of_day():
    assert read("user,item,event_date,event_time\na,x,2026-03-22,\n").column("time") == [MIDNIGHT]


def test_other_rows_settle_day_against_month():
    second = MIDNIGHT - 20 * 86_400
    assert read(timed("02/03/2026", "22/03/2026")).column("time") == [second, MIDNIGHT]
    assert read(timed("3/2/2026 0:01", "3/22/2026 0:00")).column("time") == [second + 60, MIDNIGHT]
    assert [bad.line for bad in read(timed("02/03/2026", "22/03/2026", "03/22/2026")).bad] == [2]


def test_sparks_last_day_does_not_wrap():
    columns = {"user": [1], "item": [1], "time": [datetime(9999, 12, 31)]}
    content = parquet(columns, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(content).column("time") == [datetime(9999, 12, 31, tzinfo=UTC).timestamp()]


@pytest.mark.parametrize("text", ["NA", "NaN", r"\N"])
def test_words_for_no_value(text):
    result = read(f"user,item,rating,time\na,x,{text},7\na,y,1,{text}\n")
    assert result.dropped == {"not rated": 1}
    assert math.isnan(*result.column("time"))


def test_counts_in_thousands_need_the_decimal_mark():
    content = "user;item;plays\na;x;1.200\n"
    assert "input.decimal" in read(content).bad[0].reason
    assert read(content, "input.decimal=,").column("value") == [1200]
    assert read(content, "input.decimal=.").column("value") == [1.2]


@pytest.mark.parametrize(
    ("header", "assignments", "feedback"),
    [
        ("user,item,rating,quantity", [], "ratings"),
        ("user,item,rating,quantity", ["input.count=quantity"], "events"),
        ("user,item,rating,other", ["input.count=rating"], "events"),
        ("user,item,price,order", ["input.rating=none"], "presence"),
        ("user,movieId,title,date", [], "presence"),
    ],
)
def test_kind_of_feedback(header, assignments, feedback):
    assert read(f"{header}\na,x,1,2\n", *assignments).feedback == feedback


@pytest.mark.parametrize(
    "assignment",
    ['events.seen=["bougth"]', "input.encoding=rot13", "input.scale=[5, 1]", "input.time_format=d"],
)
def test_bad_setting(assignment):
    with pytest.raises(InputError, match=assignment.partition("=")[0]):
        load_settings(None, [assignment])


def test_an_event_without_a_quantity_counts_once():
    log = "user,item,event,quantity\nann,tent,view,\nann,rope,buy,3\n"
    assert read(log).triples() == [("ann", "rope", 6), ("ann", "tent", 1)]


def test_one_more_weight_keeps_the_default_ones():
    log = "user,item,event\nann,tent,view\nann,rope,cart\n"
    added = read(log, "events.weights.cart=1.5")
    assert added.triples() == [("ann", "rope", 1.5), ("ann", "tent", 1)]


def test_an_orders_name_and_line_number_are_not_taken_for_user_and_item():
    assert read("Name,Email,sku\n#1001,ann@example.com,tent\n").column("user") == [
        "ann@example.com"
    ]
    with pytest.raises(InputError, match=r"could each be meant.*input.item"):
        read("item_id,order_id,customer_id,product_id,qty\n1,1,ann,tent,1\n")
