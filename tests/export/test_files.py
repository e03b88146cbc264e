import csv
import io
import json

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corate.errors import InputError
from corate.export import choose_target, export
from tests.export.examples import stamped
from tests.runs.handmade import LISTS, lists, publish, varied

TEXT = st.text(
    st.sampled_from('=+-@＝＠ \t\r\n\x0b\x1f\x85\xa0\u3000",\\\0a') | st.characters(codec="utf-8")
)
NUMBER = st.none() | st.floats(allow_nan=False, allow_infinity=False)
REASON = st.fixed_dictionaries(
    {"kind": st.just("item"), "value": st.none() | TEXT, "weight": NUMBER}
)
ROW = st.fixed_dictionaries(
    {"user": TEXT, "item": TEXT, "rank": st.integers(1, 9), "score": NUMBER}
    | {"predicted_rating": NUMBER, "support": st.integers(0, 9), "source": st.just("popular")}
    | {"reasons": st.lists(REASON, max_size=2)}
)


def guarded(text):
    risky = text.startswith(tuple("\t\r\n")) or text.lstrip().startswith(tuple("=+-@＝＋－＠"))
    return "'" * risky + text


@settings(max_examples=5)
@given(st.lists(ROW, min_size=12, max_size=12))
def test_files_are_what_the_standard_library_would_write(tmp_path_factory, rows):
    folder, table = tmp_path_factory.mktemp("files"), pa.Table.from_pylist(rows, LISTS)
    run = publish(folder, table)
    export(run, choose_target(f"{folder}/new/lists.jsonl"))
    lines = (folder / "new" / "lists.jsonl").read_bytes().splitlines()
    assert list(map(json.loads, lines)) == stamped(table, run)

    export(run, choose_target(f"{folder}/lists.csv"))
    written = (folder / "lists.csv").read_bytes().decode()
    # JSON has several spellings of a number, so the reasons are compared as values.
    reasons = [row["reasons"] for row in csv.DictReader(io.StringIO(written, newline=""))]
    assert list(map(json.loads, reasons)) == table["reasons"].to_pylist()
    expected = io.StringIO(newline="")
    csv.writer(expected).writerow([*LISTS.names, "corate_run"])
    csv.writer(expected, quoting=csv.QUOTE_NONNUMERIC).writerows(
        (
            row | {"user": guarded(row["user"]), "item": guarded(row["item"]), "reasons": text}
        ).values()
        for row, text in zip(stamped(table, run), reasons, strict=True)
    )
    assert written == "\ufeff" + expected.getvalue()


def test_rows_keep_their_order_over_many_batches(tmp_path):
    table = varied(users=80)
    run = publish(tmp_path, table)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("corate.runs.run.BATCH_ROWS", 7)
        export(run, choose_target(f"{tmp_path}/lists.jsonl"))
    lines = (tmp_path / "lists.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines)) == stamped(table, run)


def test_csv_cells_that_begin_like_formulas_stay_text(tmp_path):
    risky = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1"]
    run = publish(tmp_path, lists({"=user()": [*risky, "a-b", '你,"好"\n']}))
    export(run, choose_target(f"{tmp_path}/lists.CSV"))
    with (tmp_path / "lists.CSV").open(encoding="utf-8-sig", newline="") as file:
        found = list(csv.DictReader(file))
    assert [row["item"] for row in found] == [*("'" + cell for cell in risky), "a-b", '你,"好"\n']
    assert {row["user"] for row in found} == {"'=user()"}
    assert [row["predicted_rating"] for row in found[1:3]] == ["2.5", ""]


def test_a_file_keeps_its_permissions_and_the_link_to_it(tmp_path):
    (real := tmp_path / "real.csv").touch(0o600)
    (tmp_path / "link.csv").symlink_to(real)
    export(publish(tmp_path), choose_target(f"{tmp_path}/link.csv"))
    assert (real.stat().st_mode & 0o777, len(real.read_text().splitlines())) == (0o600, 31)


@pytest.mark.parametrize("name", ["ratings.csv", "ratings.jsonl", "ratings.db"])
@pytest.mark.parametrize(
    "content", [b"user,item,rank\n1,2,3\n", b'{"user": 1}\n', b"7\n", b"\xff\x00"]
)
def test_someone_else_s_file_is_left_alone(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    to = f"{'sqlite:///' if name.endswith('.db') else ''}{tmp_path / name}"
    with pytest.raises(InputError):
        export(publish(tmp_path), choose_target(to))
    assert (tmp_path / name).read_bytes() == content
