"""What is wrong or ambiguous is named, with its place and its fix."""

import bz2
import gzip

import pyarrow as pa
import pytest

from corate.errors import InputError
from corate.input import limits
from tests.input.reading import parquet, read

HEADER = "user,item,rating\n"
MANY = "".join(f"u{at},i{at * 7919 % 1009},3\n" for at in range(40_000))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("user,item,note\na,x,1\n", 'is the column "note" the rating.*input.rating=none'),
        ("user,item,\na,x,1\n", 'is the column "3" the rating'),
        ("1,10,1365029107\n2,10,1365029108\n", "is column 3 the rating.*input.time=3"),
        ("a,x,2026-01-15\n", "is column 3 the rating"),
        ("wer,was,note\na,x,1\n", "a header.*input.user and input.item"),
        ("wer,was\n1,10\n2,10\n", "a header.*input.header=false"),
        (",语文,数学\n你,90,95\n", "input.format=wide"),
        (",101,102\n1,5,3\n", "input.format=wide"),
        ("name,101,102\nann,5,3\n", "input.format=wide"),
        ("user,thing,rating\na,x,1\n", '"thing", "rating" is known as the item. Set input.item'),
        ("customer_id,member_id,item\n1,2,3\n", "could each be meant. Set input.user"),
        ("user^item\na^x\n", "input.separator"),
        ((HEADER + "Zoë,x,1\n").encode("latin-1"), "line 2: the bytes eb .*input.encoding"),
        ((HEADER + MANY + "你,x,1\n").encode("gb18030"), "line 40002: .*input.encoding"),
        ((HEADER + "a,x,1\né").encode()[:-1], "line 3: the bytes c3"),
        (HEADER.encode("utf-16-le"), "line 1: zero bytes .*input.encoding"),
        (gzip.compress((HEADER + MANY).encode())[:-4], r"truncated or damaged after [\d,]+ lines"),
        (gzip.compress((HEADER + MANY).encode())[:5000], r"line \d+: the gzip file is truncated"),
        (pa.compress(MANY.encode(), "zstd", asbytes=True)[:-9], "the zstd file is truncated"),
        (bz2.compress(MANY.encode())[:-9], "the bz2 file is truncated"),
        (parquet({"user": [1], "item": [2]})[:-9], "not a whole Parquet file"),
        (parquet({"user": [[1]], "item": [2]}), "cannot be an id"),
        (parquet({"user": [b"\xff"], "item": [2]}), "UTF-8"),
        ('{"a": {"x": 1},\n "b": {"x": }}', "line 2: not valid JSON"),
        ('{"a": {"x": 1},\n "b": 3}', "list of records"),
        ('{"user": "\\ud800", "item": 1}', "surrogate"),
        (HEADER + "a," + "x" * 1_000_001 + ",1\n", "line 2: a cell is longer than the limit"),
        ("user,item,rating" + ",c" * 50_000 + "\n", "50,003 columns are more than the limit"),
        ("x" * 16_000_001, "a line is longer than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 70 else "",
)
def test_file_is_refused(content, message):
    with pytest.raises(InputError, match=f"^ratings.*{message}"):
        read(content, name="ratings")


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        ("items", "code,label\n1,a\n2,b\n", "a header.*input.items_id"),
        ("items", "sku,Genre,genre\n1,a,b\n", 'two columns are named "genre"'),
        ("users", "ann\nbob\ncy\ndi\nvisitor\ned\n", "line 5: .*lines above it look like rows"),
        ("item_ids", "12,15,19\n", "one id on each line"),
        ("user_ids", "id,customer,reason\n1,u3,erasure\n", 'column "id" or in "customer"'),
        ("ratings", "user,item,score,corate_run\na,x,0.3,2027\n", "lists that corate exported"),
    ],
)
def test_other_file_is_refused(kind, content, message):
    with pytest.raises(InputError, match=message):
        read(content, kind=kind)


def test_named_column_must_exist():
    with pytest.raises(InputError, match=r'input\.rating is "stars", which is not one column of'):
        read(HEADER, "input.rating=stars")


@pytest.mark.parametrize("name", ["ratings.zip", "ratings.xlsx"])
def test_archive_or_broken_workbook_is_refused(name):
    with pytest.raises(InputError, match="Save it as CSV"):
        read(b"PK\3\4", name=name)


def test_workbook_has_a_limit(monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 3)
    with pytest.raises(InputError, match="a workbook is limited"):
        read(b"PK\3\4", name="ratings.xlsx")


def test_json_document_has_a_limit(monkeypatch):
    monkeypatch.setattr(limits, "JSON_DOCUMENT_CHARACTERS", 10)
    with pytest.raises(InputError, match="limited to 10 characters"):
        read('{"a": {"x": 1}}')


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        *((f"b,y,{text}", "is not a number") for text in ("four", "inf", "1e999", "1d")),
        ("b,y,0x1p3", 'rating "0x1p3" is not a number'),
        ("b,y,\x1b[2J", 'rating "\\u001b[2J" is not a number'),
        ("b,y,5.5", "outside input.scale, 1 to 5"),
        ('b,y,"1,000"', "input.decimal"),
        ("b,y", "3 cells are expected, and the row has 2"),
        ("b,y,3,5", "3 cells are expected, and the row has 4"),
        ("b,,3", 'item "" is empty'),
        ("b, ,3", "is empty"),
        ('b,"y,3', "a quote is not closed"),
        ('b,"y"z,3', "a quote is not closed"),
    ],
)
@pytest.mark.parametrize("last", ["c,z,2", 'c,"z",2'])
def test_bad_row_costs_only_itself(row, reason, last):
    result = read(f'Title\n{HEADER}a,"x\nx",1\n\n{row}\nc,w,2\n{last}\n', "input.scale=[1, 5]")
    [bad] = result.bad
    assert (bad.line, bad.text) == (6, row)
    assert reason in bad.reason
    assert result.column("item") == ["x\nx", "w", "z"]


def test_stray_quote_does_not_join_rows():
    result = read(HEADER + 'a,"x,1\nb,"y,2\nc,z,3\n')
    assert ([bad.line for bad in result.bad], result.column("user")) == ([2, 3], ["c"])


def test_bad_lines_of_json():
    good = '{"user": 1, "item": 2}\n'
    content = good * 30_000 + '{"user": 1, "item": 3, "rating": 1}\n[]\n{"user": 1, "it'
    first, second, third = read(content).bad
    assert (first.line, second.line, third.line) == (30_001, 30_002, 30_003)
    assert 'lack "rating"' in first.reason


def test_parquet_infinity_is_bad_and_nan_is_not_rated():
    result = read(
        parquet({"user": [1] * 3, "item": [1, 2, 3], "rating": [float("nan"), None, float("inf")]})
    )
    assert result.dropped == {"not rated": 2, "bad row": 1}
    assert result.bad[0][:2] == (3, "1,3,inf")
