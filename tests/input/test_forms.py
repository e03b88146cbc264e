"""However a file was saved, it gives the rows of the clean one."""

import bz2
import gzip
import io
import json
from datetime import date, time
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import orc

from tests.input.reading import parquet, read

CLEAN = "user,item,rating\nZoë,007,4.5\nZoë,7,3\nBob,007,-1\n"
BODY = CLEAN.partition("\n")[2]
EXPECTED = [("Bob", "007", -1), ("Zoë", "007", 4.5), ("Zoë", "7", 3)]
RECORDS = [dict(zip(("user", "item", "rating"), row, strict=True)) for row in EXPECTED]
USERS, ITEMS, RATINGS = zip(*EXPECTED, strict=True)


def as_orc(columns):
    sink = io.BytesIO()
    orc.write_table(pa.table(columns), sink)
    return sink.getvalue()


def workbook(*sheets):
    book, sink = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(sink)
    return sink.getvalue()


FORMS = {
    "clean": CLEAN,
    "no header": BODY,
    "no last line end": CLEAN[:-1],
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "double colons": BODY.replace(",", "::"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas in every row": "Zoë;007;4,5\nZoë;7;3,0\nBob;007;-1,0\n",
    "quoted decimal comma": CLEAN.replace("4.5", '"4,5"'),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16 from Excel": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big end first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "all quoted": '"' + CLEAN[:-1].replace(",", '","').replace("\n", '"\n"') + '"\n',
    "padded": CLEAN.replace(",", " , "),
    "padded and quoted": CLEAN.replace(",007", ', "007"'),
    "cased header": " UserID ,Movie Id,RATING\n" + BODY,
    "reordered and extra": "note,rating,product,critic\na,4.5,007,Zoë\n,3,7,Zoë\nc,-1,007,Bob\n",
    "row numbers": ",user,item,rating\n0,Zoë,007,4.5\n1,Zoë,7,3\n2,Bob,007,-1\n",
    "an id and a title": "user,title,movieId,rating\nZoë,a,007,4.5\nZoë,b,7,3\nBob,a,007,-1\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n \n"),
    "title": 'Ratings, "spring; 2026\n,,\n' + CLEAN,
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "files joined by cat": CLEAN.replace("Bob", "\ufeffuser,item,rating\nBob"),
    "typeset minus": CLEAN.replace("-", "\u2212"),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip in two members": gzip.compress(CLEAN[:20].encode()) + gzip.compress(CLEAN[20:].encode()),
    "Zstandard": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "bzip2 in two streams": bz2.compress(CLEAN[:20].encode()) + bz2.compress(CLEAN[20:].encode()),
    "Hive": BODY.replace(",", "\x01"),
    "ORC": as_orc({"rating": RATINGS, "note": ITEMS, "user": USERS, "item": ITEMS}),
    "JSON Lines": "".join(json.dumps(record) + "\n" for record in RECORDS),
    "JSON Lines of mixed types": "\n\n".join(map(json.dumps, RECORDS)).replace('"7"', "7"),
    "JSON list": json.dumps(RECORDS, indent=1),
    "JSON nested": json.dumps({"Zoë": {"007": 4.5, "7": 3}, "Bob": {"007": -1}}),
    "Parquet": parquet({"userId": USERS, "movieId": ITEMS, "Rating": RATINGS}),
    "Parquet of other types": parquet(
        {
            "user": pa.array(USERS).dictionary_encode(),
            "item": pa.array(ITEMS, pa.large_string()),
            "rating": [Decimal(rating) for rating in RATINGS],
        }
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_form_gives_the_clean_rows(form):
    result = read(FORMS[form])
    assert (result.triples(), result.read) == (EXPECTED, 3)


@pytest.mark.parametrize(
    ("content", "assignments"),
    [
        (CLEAN.encode("latin-1"), ["input.encoding=latin-1"]),
        (CLEAN.encode("gb18030"), ["input.encoding=GB18030"]),
        (CLEAN.encode("utf-16-le"), ["input.encoding=utf-16-le"]),
        (CLEAN.encode("utf-8-sig"), ["input.encoding=latin-1"]),
        (BODY.replace(",", "  "), ["input.separator=' '"]),
        (CLEAN.replace(",", "§"), ["input.separator=§"]),
        (CLEAN.replace(",", "\t"), ["input.separator=tab"]),
        ("wer,was,note\n" + BODY, ["input.user=Wer", "input.item=was", "input.rating=note"]),
        ("a,b,c\n" + BODY, ["input.header=true", "input.user=1", "input.item=2", "input.rating=3"]),
        ("007,Zoë,4.5\n7,Zoë,3\n007,Bob,-1\n", ["input.item=1"]),
        ("Marks\n;007;7\nZoë;4,5;3\nBob;-1;\n", ["input.format=wide"]),
        (parquet({"who": ["Zoë", "Bob"], "007": [4.5, -1], "7": [3, None]}), ["input.format=wide"]),
    ],
)
def test_settings_say_what_a_file_does_not(content, assignments):
    assert read(content, *assignments).triples() == EXPECTED


def test_workbook_with_a_title_notes_and_a_second_sheet_of_rows():
    top = [["Export"], [], ["user", "item", "rating", "date", "time"]]
    when = [date(1970, 1, 2), time(0, 1)]
    first, second = [["Zoë", "007", 4.5, *when], ["Zoë", 7, 3, *when]], [["Bob", "007", -1, *when]]
    content = workbook([*top, *first], [["Notes"], ["none"]])
    assert read(content, name="r.xlsx").triples() == EXPECTED[1:]
    content = workbook([top[2], *first], [top[2], *second])
    result = read(content, "input.encoding=latin-1", name="r.xlsx")
    assert (result.triples(), result.column("time")) == (EXPECTED, [86_460] * 3)


def test_worked_examples_in_other_shapes(cases):
    def triples(name, *assignments):
        return read((cases / "worked" / name).read_bytes(), *assignments).triples()

    assert triples("critics.json") == triples("critics.csv")
    assert triples("marks-wide.csv", "input.format=wide") == triples("marks.csv")
    assert ("Toby", "You, Me and Dupree", 1) in triples("critics.json")


def test_ids_come_back_as_typed(cases):
    users = set(read((cases / "field" / "ids.csv").read_bytes()).column("user"))
    assert users == {
        "007",
        "7",
        "NA",
        "null",
        "1e3",
        "1000",
        "9007199254740993",
        "9007199254740992",
    }


def test_typed_ids_become_text():
    columns = {"user": [9007199254740993, -4], "item": [1e15, 2.0]}
    expected = [("-4", "2", None), ("9007199254740993", "1000000000000000", None)]
    assert read(parquet(columns)).triples() == expected
    line = '{"user": 123456789012345678901, "item": 1e3, "rating": 1}'
    assert read(line).triples() == [("123456789012345678901", "1e3", 1)]


def test_quotes_and_line_breaks_stay_in_ids():
    result = read('user,item\r\na,"x, ""y""\r\nz"\r\nb,12" vinyl\r\nuser,c\r\n')
    assert result.column("item") == ['x, "y"\nz', '12" vinyl', "c"]
    assert read('user\titem\na\t"Al" Y\n', "input.quote=none").column("item") == ['"Al" Y']


def test_empty_rating_is_not_rated_and_zero_is_a_rating():
    result = read("user,item,rating\na,x,\na,y,0\na,z, \n")
    assert (result.triples(), result.dropped) == ([("a", "y", 0)], {"not rated": 2})
    assert read("1,x,\n" * 100 + "2,y,3\n").triples() == [("2", "y", 3)]


def test_many_distinct_ratings():
    content = "".join(f"u,{at},{at / 4}\n" for at in range(300))
    assert read(content).column("value") == [at / 4 for at in range(300)]


ITEM_ROWS = [
    {"item": "01", "title": '"Cats", Live', "genres": "Drama|War"},
    {"item": "2", "title": "Été", "genres": None},
]


@pytest.mark.parametrize(
    "content",
    [
        'movieId,title,genres\n01,"""Cats"", Live",Drama|War\n2,Été,\n',
        '01::"Cats", Live::Drama|War\n2::Été::\n',
        'Films\n\n Title ;ID;GENRES;\n"""Cats"", Live";01;Drama|War;\nÉté;2; ;\n'.encode("utf-16"),
        '{"sku": "01", "title": "\\"Cats\\", Live", "genres": ["Drama", "War"]}\n'
        '{"sku": 2, "title": "Été"}',
        parquet(
            {"title": ['"Cats", Live', "Été"], "id": ["01", "2"], "genres": [["Drama", "War"], []]}
        ),
    ],
)
def test_items(content):
    rows = read(content, kind="items").rows
    assert rows == ITEM_ROWS
    assert next(iter(rows[0])) == "item"


def test_numbers_and_vectors_of_items():
    prices = read("sku;price\na;12,5\nb;1.299,50\nc;3\nd;\n", kind="items").column("price")
    assert prices == ["12.5", "1299.50", "3", None]
    assert read('sku,price\na,"1,299.5"\nb,"1,2"\n', kind="items").column("price") == [
        "1299.5",
        "1,2",
    ]
    assert read(parquet({"sku": [1], "v": [[0.5, 2]]}), kind="items").column("v") == ["0.5 2"]


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        ("007\nLisa Rose\n", ["007", "Lisa Rose"]),
        ("User ID\n007\n\n8\n", ["007", "8"]),
        ("reason,customer\nbot,007\n", ["007"]),
        ("ann\nvisitor\nbob\n", ["ann", "visitor", "bob"]),
        ('"Rose, Lisa"\n', ["Rose, Lisa"]),
        ("1,\n2,\n", ["1", "2"]),
    ],
)
def test_id_lists(content, ids):
    assert read(content, kind="user_ids").column("user") == ids


def test_pairs_ignore_other_columns():
    expected = [{"user": "1", "item": "x"}]
    assert read("note,item,user\n5,x,1\n", kind="pairs").rows == expected
    assert read("1\tx\t5\n", kind="pairs").rows == expected


@pytest.mark.parametrize(
    ("kind", "title", "clean"),
    [
        ("items", "Title:,Autumn catalogue,\n", "item,title,genres\n1,Heat,Crime\n"),
        ("items", "Product,Export 2026,\n,,\n", "item,title,genres\n1,Heat,Crime\n"),
        ("users", "Name:,Newsletter\n", "user,genres\nann,Crime\n"),
    ],
)
def test_a_title_that_names_a_column_is_not_the_header(kind, title, clean):
    assert read(title + clean, kind=kind).rows == read(clean, kind=kind).rows


def test_a_category_that_names_a_column_is_not_the_header():
    rows = read("sku,category\np1,Book|Game\np2,Video\n", kind="items").column("item")
    assert rows == ["p1", "p2"]
