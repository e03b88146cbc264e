"""A shop's log as it is, and what only the whole of an input can settle."""

import pytest

from corate.errors import InputError
from corate.input import read_lists
from corate.settings import Settings
from tests.driving import settings_of, tables_of
from tests.input.reading import rows_of, sources

ORDERS = """InvoiceNo,StockCode,Description,Quantity,InvoiceDate,CustomerID,Country
1,mug,Red mug,2,02/03/2026,7.0,UK
1,pot,Teapot,1,02/03/2026,7.0,UK
2,mug,damaged,1,03/03/2026,,FR
2,lid,,1,03/03/2026,,FR
C3,mug,Red mug,-2,04/03/2026,7.0,FR
1,pot,A pot,1,22/03/2026,8.0,
,pot,,1,22/03/2026,8.0,
"""
MARCH = 1772323200 - 86_400


def test_orders_need_no_settings(engine, tmp_path, tiny_batches):
    read = sources(engine, tmp_path, ORDERS, "input.segment=country", blocked_pairs="7,lid\n")
    log = read.interactions
    assert (log.feedback, log.rows_read, log.dropped) == ("events", 7, {"guest": 2})
    rows = rows_of(log.chunks, "user", "item", "value", "time", "basket")
    assert [(*row[:3], (row[3] - MARCH) / 86_400) for row in rows] == [
        ("7", "mug", -2, 4),
        ("7", "mug", 2, 2),
        ("7", "pot", 1, 2),
        ("8", "pot", 1, 22),
        ("8", "pot", 1, 22),
    ]
    refund, mug, pot, unknown, other = (row[4] for row in rows)
    assert (mug, unknown) == (pot, 0)
    assert len({refund, mug, other, 0}) == 4
    (lid, one), (_, same) = rows_of(log.guests, "item", "basket")
    assert (lid, one) == ("lid", same)
    assert "user" not in log.guests.collect()[0].column_names
    assert sorted(map(tuple, map(dict.values, read.titles.to_pylist()))) == [
        ("mug", "Red mug"),
        ("pot", "A pot"),
    ]
    segments = rows_of(read.segments)
    assert [segment for _, segment, rows in segments for _ in range(rows)] == ["FR", "UK", "UK"]
    assert read.facts["rules"] == {"blocked_pairs": {"ids": 1, "matched": 1}}
    assert (log.columns["basket"], log.columns["title"]) == ("InvoiceNo", "Description")
    read.release()


def test_segments_of_the_users_file_and_audiences(load, tmp_path):
    (tmp_path / "wanted").write_text("item\nmug\n")
    settings = ["input.segment=Age Group", f"output.audiences={tmp_path / 'wanted'}"]
    read = load(ORDERS, *settings, users="user,age_group\n7,young\n8,\n")
    assert rows_of(read.segments) == [("7", "young", 1)]
    assert read.audience_items.to_pylist() == ["mug"]
    with pytest.raises(InputError, match="no column of the ratings or of --users"):
        load(ORDERS, *settings)


def test_baskets_and_titles_can_be_left_out(load):
    read = load(ORDERS, "input.basket=none", "input.title=none")
    assert (read.interactions.has_basket, read.titles) == (False, None)
    assert load("user,item,rating,title,text\na,x,1,Awful,Broke\n").titles is None


def test_dates_of_both_orders_settle_nothing(load, tiny_batches):
    with pytest.raises(InputError, match=r"line 2: time \"02/03/2026\"(.|\n)*3 of 8 rows"):
        load(ORDERS + "4,pot,,1,03/23/2026,8.0,\n")


def test_where_compares_dates_that_other_rows_settle(load, tiny_batches):
    log = load(ORDERS, "input.where=InvoiceDate BETWEEN '2026-03-03' AND '2026-03-21'").interactions
    assert (rows_of(log.chunks, "value"), log.dropped) == ([(-2,)], {"guest": 2, "input.where": 4})


def test_until_gives_the_tables_of_a_file_cut_there(load):
    past = "user,item,event,date,title\n" + "".join(
        f"{user},{item},buy,2026-03-01,old\n" for user, item in ("ax", "bx", "by", "cx", "cz")
    )
    future = "a,y,buy,2026-03-02,new\n" * 3 + "d,w,buy,2026-03-02,new\nd,w,poke,2026-03-02,\n"
    until, names = "input.until=2026-03-01", ("recommendations", "users", "items")
    cut, whole = (
        [rows.to_csv() for rows in tables_of(load(log, until), settings_of(), *names)[:-1]]
        for log in (past, past + future)
    )
    assert cut == whole
    assert ",a,y," in whole[0]


def test_bad_rows_are_counted_by_cause(load):
    ratings = "user,item,event,qty\na,,buy,1\nb,,buy,1\na,x,poke,1\na,x,buy,two\na,x\na,x,buy,1\n"
    with pytest.raises(InputError) as error:
        load(ratings)
    assert str(error.value).splitlines()[2:-1] == [
        "5 of 6 rows are bad:",
        "  2: the item is empty",
        "  1: 4 cells are expected, and the row has 2",
        "  1: the count is not a number",
        '  1: the event "poke" has no weight',
    ]
    assert sum(load(ratings, "input.max_bad_share=0.9").facts["bad_row_causes"].values()) == 5


@pytest.mark.parametrize(
    ("unrated", "assignments", "feedback", "values"),
    [
        (3, [], "events", [1, 1, 1, 2, 2]),
        (2, [], "ratings", [4, 5]),
        (3, ["input.rating=rating"], "ratings", [4, 5]),
    ],
)
def test_few_ratings_give_way_to_events(load, tiny_batches, unrated, assignments, feedback, values):
    ratings = "user,item,rating,event\na,x,5,buy\nb,x,4,buy\n" + "c,y,,view\n" * unrated
    read = load(ratings, *assignments)
    log = read.interactions
    assert log.feedback == feedback
    assert [value for value, learn in rows_of(log.chunks, "value", "learn") if learn] == values
    assert ("event" in log.columns) == bool(read.notes) == (feedback == "events")


def test_another_systems_lists(local, load, tmp_path):
    read, path = load(ORDERS, excluded_users="8\n"), tmp_path / "lists.csv"
    path.write_text("score,rank,item,user\n0.5,1,mug,7.0\n0.4,1,mug,8.0\n")
    assert rows_of(read_lists(local, path, read, Settings())) == [("7", "mug", 1)]
    path.write_text("user,item,rank\n7,mug,\n")
    with pytest.raises(InputError, match="line 2: rank"):
        read_lists(local, path, read, Settings())


def test_a_real_export_needs_no_settings(load, shared):
    read = load(shared / "data" / "online-retail" / "orders.csv.gz")
    log = read.interactions
    assert (log.rows_read, log.dropped, log.has_basket) == (541_909, {"guest": 135_080}, True)
    titles = dict(zip(*read.titles.to_pydict().values(), strict=True))
    assert titles["85123A"] == "WHITE HANGING HEART T-LIGHT HOLDER"
    assert "17850" in log.chunks.collect()[0]["user"].chunk(0).dictionary.to_pylist()
