import pyarrow as pa
import pytest

from corate.errors import InputError
from corate.input.condition import meeting

ITEMS = pa.table(
    {
        "item": ["007", "7", "c", "d", None],  # the last is rated, but not in the catalogue
        "stock": ["10", "9", "0", "N/A", None],
        "in stock": ["TRUE", "yes", "False", None, None],
        "flag": ["1", "0", "1", "0", None],
        "code": ["01", "1", "2", "3", None],
        "serial": ["1000000000000000001", "1000000000000000002", None, None, None],
        "until": ["2999-01-01", "2001-01-01", None, "2999-01-01 10:00", None],
        "ends": ["31.12.2020", "01.06.2030", "22 Mar 2030", None, None],
        "indptr": ["01/02/2026", "03/04/2030", None, None, None],
        "price": ["5", "ask", "7", "8", None],
        "unfilled": pa.nulls(5, pa.string()),
    }
)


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
        ("strptime(indptr, '%d/%m/%Y') < '2027-01-01'", ["007"]),
        ("try_cast(price AS DOUBLE) < 8", ["007", "c"]),
        ("unfilled > 0 or flag = 1", ["007", "c"]),
    ],
)
def test_columns_have_the_types_that_their_cells_show(condition, passing):
    named = [name for name in ITEMS.column_names[1:] if name in condition.lower()]
    met = meeting(ITEMS.select(["item", *named]), condition, ITEMS.column_names)
    assert ITEMS["item"].filter(met).to_pylist() == passing


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("stok > 0", "stok.*The columns are item, stock"),
        ("stock >", "syntax error"),
        ("price < 8", "price is text, as it holds 'ask'"),
    ],
)
def test_a_wrong_condition_is_explained(condition, message):
    with pytest.raises(InputError, match=message):
        meeting(ITEMS.select(["item", "stock", "price"]), condition, ITEMS.column_names)


def test_dates_that_read_in_two_ways_are_not_compared_as_text():
    with pytest.raises(InputError, match="indptr holds '01/02/2026'"):
        meeting(ITEMS.select(["item", "indptr"]), "indptr < '2027-01-01'", ITEMS.column_names)
