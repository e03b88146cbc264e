"""The readers on an engine: splits, counts and rules."""

import gzip
import subprocess
import sys

import pyarrow as pa
import pytest

from corate.errors import InputError
from corate.input import Paths, limits, list_files, read_sources, scan_plan
from corate.settings import Settings, override
from tests.input.reading import parquet

ROWS = [(f"u{at % 50}", f"{at:03}", float(at % 5)) for at in range(300)]
LINES = ["user,item,rating", *(",".join(map(str, row)) for row in ROWS)]
COLUMNS = dict(zip(("user", "item", "rating"), zip(*ROWS, strict=True), strict=True))


def configured(**changes):
    return override(Settings(), {key.replace("__", "."): value for key, value in changes.items()})


def rows_of(tables):
    return sorted(tuple(row.values()) for table in tables.collect() for row in table.to_pylist())


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else "\n".join(content).encode())
        return str(path)

    return write


@pytest.fixture
def small_tasks(monkeypatch):
    monkeypatch.setattr(scan_plan, "LEAST_TASK_BYTES", 100)


@pytest.mark.parametrize("content", [LINES, parquet(COLUMNS, row_group_size=40)], ids=["csv", "pq"])
def test_split_file(engine, write, small_tasks, content):
    log = read_sources(engine, Paths(write("ratings", content)), Settings()).interactions
    assert log.chunks.num_partitions >= engine.cores
    assert (rows_of(log.chunks), log.rows_read, log.dropped) == (sorted(ROWS), 300, {})


def test_cut_inside_quotes_is_undone(local, write, small_tasks):
    item = "a,b,1\n" * 200 + "end"
    log = read_sources(
        local, Paths(write("r.csv", [LINES[0], f'u,"{item}",2'])), Settings()
    ).interactions
    assert rows_of(log.chunks) == [("u", item, 2)]


def test_bad_rows_stop_the_run_or_are_set_aside(local, write, small_tasks):
    path = write("r.csv", [*LINES[:250], "a,x,four", *LINES[250:], "a,y"])
    with pytest.raises(InputError, match=r'r.csv, line 251: rating "four"(.|\n)*2 of 302 rows'):
        read_sources(local, Paths(path), Settings())
    with pytest.raises(InputError, match=r"more than input\.max_bad_share = 0\.005"):
        read_sources(local, Paths(path), configured(input__max_bad_share=0.005))
    log = read_sources(local, Paths(path), configured(input__max_bad_share=0.01)).interactions
    assert (log.rows_read, log.dropped) == (302, {"bad row": 2})
    assert [row[:3] for row in rows_of(log.bad_rows)] == [
        (path, 251, "a,x,four"),
        (path, 303, "a,y"),
    ]


def test_no_allowance_covers_a_wrong_encoding(local, write):
    content = "\n".join([LINES[0], *LINES[1:] * 200, "Zoë,x,1"]).encode("latin-1")
    with pytest.raises(InputError, match=r"r.csv, line 60002: the bytes eb"):
        read_sources(local, Paths(write("r.csv", content)), configured(input__max_bad_share=0.5))


def test_folder_of_parts(local, write, tmp_path):
    write("dt=2026-01-01/part.csv", ["user,item", "a,x"])
    write("dt=2026-01-02/part.csv.gz", gzip.compress(b"Item;User\ny;b\n"))
    write("dt=2026-01-03/empty.csv", [])
    write("_SUCCESS", ["done"])
    write(".part.crc", b"\0")
    log = read_sources(local, Paths(tmp_path), Settings()).interactions
    assert (log.feedback, log.has_time) == ("presence", True)
    assert rows_of(log.chunks) == [("a", "x", 1767225600), ("b", "y", 1767312000)]
    [file] = list_files(local, f"file://{tmp_path}/*/*.csv.gz")
    assert file.url.endswith("02/part.csv.gz")

    write("rated.csv", LINES)
    with pytest.raises(InputError, match=r"holds only ids, but .*rated\.csv holds ratings"):
        read_sources(local, Paths(tmp_path), Settings())


@pytest.mark.parametrize(
    ("content", "changes", "message"),
    [
        (None, {}, "no such file"),
        ([], {}, "there are no ratings"),
        (LINES[:1], {}, "there are no ratings"),
        (LINES, {"input__window_days": 7}, "need a time column"),
        (["a,x,1,1999-01-01"], {"input__window_days": 7}, "before the window: 1.*input.until"),
    ],
)
def test_nothing_to_learn_from(local, write, tmp_path, content, changes, message):
    path = tmp_path / "missing" if content is None else write("r.csv", content)
    with pytest.raises(InputError, match=message):
        read_sources(local, Paths(path), configured(**changes))


def test_file_that_cannot_be_split_has_a_limit(local, write, monkeypatch):
    monkeypatch.setattr(limits, "UNSPLIT_BYTES", 10)
    with pytest.raises(InputError, match="cannot be split"):
        read_sources(local, Paths(write("r.gz", gzip.compress(b"a,x,1\n"))), Settings())


def test_rules_and_excluded_users(local, write):
    settings = configured(
        rules__excluded_users=write("gone", ["bot"]),
        rules__allowed_items=write("allowed", ["item", "x", "y", "x"]),
        rules__blocked_items=write("blocked", []),
        rules__blocked_pairs=write("pairs", ["a,y"]),
    )
    paths = Paths(
        write("r.csv", ["a,x,1", "bot,x,2", "bot,y,four"]),
        users=write("u.csv", ["a", "bot", "new"]),
        pairs=write("p.csv", ["a,y", "bot,y"]),
    )
    sources = read_sources(local, paths, settings)
    assert rows_of(sources.interactions.chunks) == [("a", "x", 1)]
    assert sources.interactions.dropped == {"excluded user": 2}
    assert rows_of(sources.users.table) == [("a",), ("new",)]
    assert rows_of(sources.pairs) == rows_of(sources.blocked_pairs) == [("a", "y")]
    assert sources.allowed_items == pa.array(["x", "y"])
    assert len(sources.blocked_items) == 0


def test_catalogue_has_each_id_once(local, write, small_tasks):
    ratings = write("r.csv", ["a,005,1"])
    lines = ["sku,Genre", *(f"{item},g" for _, item, _ in ROWS)]
    items = read_sources(local, Paths(ratings, write("i.csv", [*lines, "000,g"])), Settings()).items
    assert items.columns == ["item", "genre"]
    assert rows_of(items.table) == [(item, "g") for _, item, _ in ROWS]
    with pytest.raises(InputError, match='the item "000" has rows that differ'):
        read_sources(local, Paths(ratings, write("i.csv", [*lines, "000,h"])), Settings())


def test_ids_that_hardly_match_are_shown(local, write):
    paths = Paths(write("r.csv", LINES), users=write("u.csv", list("123456")))
    with pytest.raises(InputError, match=r'u.csv: .* It has "1", "2".* the ratings have "u0"'):
        read_sources(local, paths, Settings())


def test_parser_needs_no_spark():
    code = "import sys, corate.input.checks, corate.input.formats; print('pyspark' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.parametrize(
    ("folder", "suffix", "ratings"),
    [("ml-latest-small", "csv", 100_004), ("movietweetings-100k", "dat", 100_000)],
)
def test_public_sets_need_no_settings(local, shared, folder, suffix, ratings):
    paths = Paths(
        *(shared / "data" / folder / f"{name}.{suffix}" for name in ("ratings", "movies"))
    )
    sources = read_sources(local, paths, Settings())
    assert (
        sources.interactions.rows_read,
        sources.interactions.dropped,
        sources.interactions.has_time,
    ) == (ratings, {}, True)
    assert sources.items.columns == ["item", "title", "genres"]


@pytest.mark.parametrize("lines", [["126,", "132"], ["126 132"], ["item", "126;old"]])
def test_a_rule_that_just_misses_an_id_is_refused(local, write, lines):
    settings = configured(rules__blocked_items=write("blocked", lines))
    with pytest.raises(InputError, match='but they have "126"'):
        read_sources(local, Paths(write("ratings", LINES)), settings)


def test_a_rule_may_name_odd_ids_and_unknown_ones(local, write):
    ids = ["1.0", "Up, Up and Away", "gone"]
    settings = configured(rules__blocked_items=write("blocked", ["item", *ids]))
    ratings = write("ratings", ["user,item", "a,1", "a,1.0", "a,Up"])
    assert read_sources(local, Paths(ratings), settings).blocked_items.to_pylist() == ids
