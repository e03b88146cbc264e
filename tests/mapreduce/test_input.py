"""Files as they come, cut into many splits; and what the jobs refuse."""

import gzip
import re

import pyarrow.csv
import pyarrow.parquet
import pytest

from tests.mapreduce.running import flags, inline, scatter

MANY_SPLITS = "--num-cores=8"


@pytest.fixture(scope="module")
def critics(cases):
    return (cases / "worked" / "critics.csv").read_text()


@pytest.fixture(scope="module")
def clean(cases):
    return inline("similarity", cases / "worked" / "critics.csv").rows


def counters(outcome):
    return {name: int(count) for name, count in re.findall(r"\t(rows .*)=(\d+)", outcome.log)}


def test_each_file_has_its_own_header(tmp_path, critics, clean):
    header, *lines = critics.splitlines()
    (tmp_path / "day 1").mkdir()
    (tmp_path / "day 1" / "part.csv").write_text("\n".join([header, *lines[:12]]))
    (tmp_path / "no header.csv").write_text("\n".join(lines[12:24]))
    turned = [f"{line.rpartition(',')[2]},{line.rpartition(',')[0]}" for line in lines[24:]]
    (tmp_path / "part.csv").write_text("\r\n".join(["\ufeffRating,User,Item", *turned]), "utf-8")
    (tmp_path / "_SUCCESS").write_text("not data")
    outcome = inline("similarity", MANY_SPLITS, tmp_path)
    assert outcome.rows == clean
    assert counters(outcome) == {"rows read": 35}


def test_rows_that_look_like_a_header_are_data(tmp_path):
    path = tmp_path / "ratings.csv"
    path.write_text("user,item,rating\n" + "user,item,4\nUSER,item,4\n" * 20)
    outcome = inline("similarity", MANY_SPLITS, *flags(neighbours__shrinkage=0), path)
    assert outcome.rows == [("USER", "user", 1, 1), ("user", "USER", 1, 1)]
    assert counters(outcome) == {"rows read": 40, "rows dropped: repeats": 38}


@pytest.mark.parametrize(
    "form",
    [
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: f"Ratings of this week\n\n{text}".encode(),
        lambda text: (
            text.replace("\n", ',"a\nb,c,1\nd"\n').replace('"a\nb,c,1\nd"', "x", 1).encode()
        ),
    ],
    ids=["utf-16", "gzip", "title", "quoted line breaks"],
)
def test_files_that_cannot_be_split(tmp_path, critics, clean, form):
    (tmp_path / "ratings.csv").write_bytes(form(critics))
    assert inline("similarity", MANY_SPLITS, tmp_path / "ratings.csv").rows == clean


def test_other_formats_and_standard_input(tmp_path, cases, critics, clean):
    table = pyarrow.csv.read_csv(cases / "worked" / "critics.csv")
    pyarrow.parquet.write_table(table, tmp_path / "ratings.parquet")
    assert inline("similarity", tmp_path / "ratings.parquet").rows == clean
    assert inline("similarity", cases / "worked" / "critics.json").rows == clean
    assert inline("similarity", stdin=critics.encode()).rows == clean


def test_ids_come_back_as_typed(tmp_path):
    path = tmp_path / "ratings.csv"
    path.write_text('user,item\n007,x\n7,x\n你,x\n"a ""b"", c",x\nd\\e,x\n', "utf-8")
    rows = inline("similarity", MANY_SPLITS, path).rows
    assert [row[1] for row in rows if row[0] == "007"] == ["7", 'a "b", c', "d\\e", "你"]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("Toby,Up,four", ['line 37: rating "four" is not a number', '"Toby,Up,four"']),
        ('"To\tby",Up,4', ["line 37: user", "holds a tab or line break"]),
        ('Toby,"U\np",4', ["line 37: item", "holds a tab or line break"]),
        ('Toby,"Up,4', ["line 37", "quote"]),
        ("Toby,\udcff,4", ["line 37", "input.encoding"]),
    ],
)
def test_a_bad_row_fails_the_job_with_its_text(tmp_path, critics, row, words):
    path = tmp_path / "ratings.csv"
    path.write_bytes(f"{critics}{row}\n".encode(errors="surrogateescape"))
    outcome = inline("recommend", MANY_SPLITS, path)
    assert (outcome.status, outcome.output) == (2, "")
    assert all(word in outcome.log for word in [str(path), *words]), outcome.log


def test_many_small_files(tmp_path, cases, clean):
    scatter(cases / "worked" / "critics.csv", tmp_path, 70)
    outcome = inline("similarity", tmp_path)
    assert outcome.rows == clean
    assert counters(outcome) == {"rows read": 35}


@pytest.mark.parametrize("method", ["user", "item"])
def test_what_was_bought_but_not_rated_is_not_offered(cases, method):
    chosen = flags(method=method, engine__block_ratings=2)
    rows = inline("recommend", *chosen, cases / "exports" / "bought-unrated.csv").rows
    assert [row[:2] for row in rows] == [("ann", "c")]


@pytest.mark.parametrize(("last", "ids"), [("9.0", ["1", "9"]), ("x9", ["1.0", "x9"])])
def test_ids_are_spelled_alike_in_every_split(tmp_path, last, ids):
    path = tmp_path / "ratings.csv"
    path.write_text("user,item\n" + "1.0,a\n" * 12 + f"{last},a\n")
    assert [row[0] for row in inline("similarity", MANY_SPLITS, path).rows] == ids


@pytest.mark.parametrize("times", [("13/01/2026", "01/02/2026"), ("2099-01-01", "2026-01-01")])
def test_the_later_rating_counts_by_what_all_the_rows_say_of_times(tmp_path, times):
    others = "".join(f"bob,{item},5,{times[1]}\n" for item in "abcdef")
    path = tmp_path / "ratings.csv"
    path.write_text(f"user,item,rating,time\nann,a,1,{times[0]}\n{others}ann,a,5,{times[1]}\n")
    chosen = flags(neighbours__shrinkage=0, recommend__n=1, input__scale=[1, 5])
    ((user, _, _, score),) = inline("recommend", MANY_SPLITS, *chosen, path).rows
    assert (user, score) == ("ann", pytest.approx(6**-0.5))


def test_allowed_bad_rows_are_counted(tmp_path, critics, clean):
    path = tmp_path / "ratings.csv"
    path.write_text(f'{critics}Toby,Up,four\n"a\tb",Superman Returns,4\nToby,Up,\n')
    outcome = inline("similarity", MANY_SPLITS, *flags(input__max_bad_share=0.1), path)
    assert outcome.rows == clean
    dropped = {"rows dropped: bad row": 2, "rows dropped: not rated": 1}
    assert counters(outcome) == {"rows read": 38, **dropped}


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ([""], "no ratings"),
        (["user,item,rating\n"], "no ratings"),
        (["user,item,note\na,x,1\n"], "note"),
        (["user,item,event\na,x,view\n"], "input.event=none"),
        (["user,item\na,x\n", "user,item,rating\nb,x,1\n"], "has a rating column"),
        (["user,item,rating,event\na,x,5,buy\na,y,,buy\nb,x,,buy\n"], "under half"),
        (["user,item\na,x\n" + "NULL,x\n" * 30], "stand for guests"),
        (["user,item\n" + "".join(f"{n},x\n{n}.0,x\n" for n in range(5))], "in two ways"),
        ([], "no data files"),
    ],
)
def test_unusable_input(tmp_path, texts, message):
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.csv").write_text(text)
    outcome = inline("similarity", tmp_path)
    assert outcome.status == 2
    assert message in outcome.log.partition("Error: ")[2]


def test_a_truncated_gzip_fails(tmp_path, critics):
    (tmp_path / "ratings.csv.gz").write_bytes(gzip.compress(critics.encode())[:-30])
    outcome = inline("similarity", tmp_path / "ratings.csv.gz")
    assert outcome.status == 2
    assert "truncated" in outcome.log


def test_nobody_alike_is_no_failure(cases):
    assert inline("recommend", *flags("textbook"), cases / "field" / "opposite.csv").rows == []


@pytest.mark.parametrize(
    "changes",
    [
        {"method": "content"},
        {"neighbours__weights": "learned"},
        {"neighbours__measure": "pearson_baseline"},
        {"neighbours__max_raters": 10},
        {"prediction__formula": "baseline", "recommend__rank_by": "rating"},
        {"recommend__fill": "true"},
        {"rules__offer_seen": "true"},
        {"input__window_days": 7},
        {"recommend__rank_by": "learned"},
        {"input__where": "rating > 1"},
        {"neighbours__kk": 7},
    ],
)
def test_settings_that_cannot_be_honoured_are_refused_by_name(cases, changes):
    outcome = inline("recommend", *flags(**changes), cases / "worked" / "critics.csv")
    assert outcome.status == 2
    assert next(iter(changes)).replace("__", ".") in outcome.log


def test_an_output_folder_is_never_written_twice(tmp_path, cases):
    arguments = ["--output-dir", tmp_path / "out", cases / "worked" / "critics.csv"]
    assert inline("similarity", *arguments).status == 0
    before = {part: part.read_bytes() for part in (tmp_path / "out").iterdir()}
    assert b"Toby\tLisa Rose\t" in b"".join(before.values())
    assert inline("recommend", *arguments).status == 2
    assert {part: part.read_bytes() for part in (tmp_path / "out").iterdir()} == before
