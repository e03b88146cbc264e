import pyarrow as pa
import pytest

from corate.data.interactions import Catalogue
from corate.errors import InputError
from corate.input.condition import items_meeting, reads_clock
from tests.input.reading import parquet, read

ITEMS = pa.table(
    {
        "item": ["007", "7", "c", "d"],
        "stock": ["10", "9", "0", "N/A"],
        "in stock": ["TRUE", "yes", "False", None],
        "flag": ["1", "0", "1", "0"],
        "code": ["01", "1", "2", "3"],
        "serial": ["1000000000000000001", "1000000000000000002", None, None],
        "until": ["2999-01-01", "2001-01-01", None, "2999-01-01 10:00"],
        "ends": ["31.12.2020", "01.06.2030", "22 Mar 2030", None],
        "starts": ["01/02/2026", "03/04/2030", None, None],
        "settled": ["01/02/2026", "13/01/2026", None, None],
        "expires": ["2030-01-01", "2001-01-01", "2031-01-01", "never"],
        "price": ["5", "ask", "7", "8"],
        "unfilled": pa.nulls(4, pa.string()),
    }
)


def meeting(engine, condition):
    items = Catalogue(engine.parallelize([ITEMS[:1], ITEMS[1:]]), ITEMS.column_names, "items")
    return items_meeting(items, condition).to_pylist()


@pytest.mark.parametrize(
    ("condition", "passing"),
    [
        ("stock > 9", ["007"]),
        ("Stock >= 9 AND item != '007'", ["7"]),
        ("stock is null", ["d"]),
        ('"in stock"', ["007", "7"]),
        ("\"in stock\" = 'yes'", ["007", "7"]),
        ("In Stock", ["007", "7"]),
        ("serial = '1000000000000000001'", ["007"]),
        ("flag", ["007", "c"]),
        ("flag = true", ["007", "c"]),
        ("code = '1'", ["7"]),
        ("until > current_date", ["007", "d"]),
        ("ends >= '2027-01-01'", ["7", "c"]),
        ("strptime(starts, '%d/%m/%Y') < '2027-01-01'", ["007"]),
        ("try_cast(price AS DOUBLE) < 8", ["007", "c"]),
        ("settled > '2026-01-20'", ["007"]),
        ("item <> 'starts' -- starts", ["007", "7", "c", "d"]),
        ("stock LIKE '1%'", ["007"]),
        ("expires = 'never' OR try_cast(expires AS DATE) < '2002-01-01'", ["7", "d"]),
        ("until = '2999-01-01T12:00:00+02:00'", ["d"]),
        ("unfilled > 0 or flag = 1", ["007", "c"]),
    ],
)
def test_columns_have_the_types_that_their_cells_show(local, condition, passing):
    assert meeting(local, condition) == passing


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("stok > 0", "stok.*The columns are item, stock"),
        ("stock >", "syntax error"),
        ("price < 8", "price is text, as it holds 'ask'"),
        ("starts < '2027-01-01'", "starts holds '01/02/2026'"),
        ("expires >= '2027-01-01'", "expires holds 'never'"),
        ("expires = 'never' OR expires >= '2027-1-1'", "expires holds 'never'"),
        ("max(stock) > 0", "rules.condition"),
    ],
)
def test_a_wrong_condition_is_explained(local, condition, message):
    with pytest.raises(InputError, match=message):
        meeting(local, condition)


def test_the_clock_is_found_by_parsing():
    assert all(map(reads_clock, ["until > CURRENT_DATE", "year(now()) > 1", "a < today()"]))
    assert not any(map(reads_clock, [None, "label = 'current_date'", "known > 0", "in stock"]))


ORDERS = {
    "customer": ["a", "b", "c"],
    "Stock Code": ["10", "POST", "11"],
    "qty": ["1", "1", "2"],
    "Price": ["2.5", "18", "0"],
    "date": ["31.12.2020", "01.01.2027", "02.01.2027"],
}


@pytest.mark.parametrize(
    ("where", "users"),
    [
        ("\"stock code\" NOT IN ('POST', 'DOT')", "ac"),
        ("item <> 'POST' AND price > 0", "a"),
        ("Price > qty", "ab"),
        ("date >= '2027-01-01'", "bc"),
    ],
)
def test_where_drops_and_counts_rows(where, users):
    lines = [ORDERS.keys(), *zip(*ORDERS.values(), strict=True)]
    for content in (parquet(ORDERS), "".join(",".join(line) + "\n" for line in lines)):
        result = read(content, f"input.where={where}")
        assert result.column("user") == list(users)
        assert result.dropped == {"input.where": 3 - len(users)}


def test_where_does_not_depend_on_which_rows_share_a_batch():
    only_numbers = "user,item,qty,code\na,x,1,10\nb,x,1,11\n"
    assert read(only_numbers, "input.where=code <> 'POST'").column("user") == ["a", "b"]
    assert read(only_numbers, "input.where=code NOT LIKE '%1'").column("user") == ["a"]


def test_where_comes_before_the_checks_of_a_row():
    result = read("user,item,rating,kind\na,,four,fee\nb,x,3,sale\n", "input.where=kind = 'sale'")
    assert result.triples() == [("b", "x", 3)]
    with pytest.raises(InputError, match=r"input.where.*The columns are user, item, rating"):
        read("user,item,rating\nb,x,3\n", "input.where=kind = 'sale'")
