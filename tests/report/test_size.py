"""Large runs, made by putting other tables into a copy of a small one."""

import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corate.errors import CorateError
from corate.report import render
from corate.runs import open_run
from corate.runs.sample import sample
from tests.report.examples import Report, copied, edit


def put(folder, files=1, group_rows=None, **tables):
    path = folder / "runs" / open_run(folder).id
    for name, table in tables.items():
        shutil.rmtree(path / name, ignore_errors=True)
        (path / name).mkdir()
        step = -(-len(table) // files)
        for part in range(files):
            target = path / name / f"part-{part:05}.parquet"
            pq.write_table(table.slice(part * step, step), target, row_group_size=group_rows)
    rows = {name: len(table) for name, table in tables.items()}
    edit(path / "manifest.json", lambda manifest: manifest["tables"].update(rows))


@pytest.mark.parametrize(("files", "group_rows"), [(1, 500), (7, 1000), (50, None)])
def test_a_sample_is_bounded_and_spread_over_the_table(films, tmp_path, files, group_rows):
    folder = copied(films, tmp_path)
    put(folder, files, group_rows, history=pa.table({"rating": np.arange(100_000)}))
    found = sample(open_run(folder), "history", ["rating"], 1600)
    assert found.extent == {"rows": 1600, "total": 100_000}
    quarters = np.bincount(found.rows["rating"].to_numpy() // 25_000)
    assert quarters.tolist() == [400] * 4


def test_the_page_says_what_is_sampled(shop, monkeypatch):
    monkeypatch.setattr(render, "_LIST_ROWS", 1000)
    report, lists = Report(shop, include_users=True), open_run(shop).manifest["lists"]
    assert "From a sample: 1,000 of 5,000 rows." in report.text
    assert "A sample: 30 of 500 users." in report.text
    assert f"Items in lists {lists['items_listed']} " in report.text


def test_lost_rows_are_not_passed_off_as_a_sample(films, tmp_path):
    folder = copied(films, tmp_path)
    put(folder, 2, recommendations=open_run(folder).read("recommendations"))
    (folder / "runs" / open_run(folder).id / "recommendations" / "part-00001.parquet").unlink()
    for most in (10, 1000):
        with pytest.raises(CorateError, match="is damaged"):
            sample(open_run(folder), "recommendations", ["user"], most)


@pytest.mark.slow
def test_the_fullest_page_stays_under_10_mb(films, tmp_path):
    """Every part is at its limit, and every character of a title takes six bytes in JSON."""
    folder = copied(films, tmp_path)
    users, items = [f"{n:03}" + "<" * 300 for n in range(36)], [f"{n:03}" for n in range(600)]

    def ranked(key, owners, column, others, **constants):
        rows = [
            {key: owner, column: other, "rank": rank, **constants}
            for owner in owners
            for rank, other in enumerate(others, 1)
        ]
        return pa.Table.from_pylist(rows)

    about, pair = {"ratings": 600, "mean_rating": 10 / 3}, {"similarity": 1 / 3, "overlap": 600}
    reasons = [{"kind": "item", "value": "001", "weight": 1 / 3}] * 5
    put(
        folder,
        users=pa.Table.from_pylist([{"user": user, **about} for user in users]),
        items=pa.Table.from_pylist([{"item": i, "title": "<" * 1000, **about} for i in items]),
        history=ranked("user", users, "item", items, rating=10 / 3).drop_columns("rank"),
        recommendations=ranked("user", users, "item", items[:50], score=1 / 3, reasons=reasons),
        user_neighbours=ranked("user", users, "neighbour", users[:9], **pair),
        item_neighbours=ranked("item", items, "neighbour", items[:20], **pair),
        similar_items=ranked("item", items, "other", items[:20], score=1 / 3),
        bought_together=ranked("item", items, "other", items[:20], score=1 / 3, baskets=600),
        audiences=ranked("item", items[:500], "user", users, score=1 / 3),
        buy_again=ranked("user", users, "item", items[:50], score=1 / 3),
        popular_by_segment=ranked("segment", items, "item", items[:20], score=1 / 3),
    )
    report = Report(folder, include_users=True)
    assert report.path.stat().st_size < 10_000_000
    assert (len(report.data["users"]), len(report.data["items"]["entries"])) == (30, 500)
    assert len(report.data["ratings"]["items"]) == 200
