"""What holds for every target. Spark's catalog, which needs a process of its own, is elsewhere."""

import csv
import json
import sqlite3
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

import pyarrow as pa
import pytest
from deltalake import DeltaTable
from psycopg.rows import dict_row

from corate.errors import CorateError, InputError
from corate.export import choose_target, export
from corate.export.lists import LIST_TABLES
from corate.runs import open_run
from corate.runs.withheld import Withheld
from tests.export.examples import AWKWARD, EVERYTHING, all_lists, held, publish_all, stamped
from tests.runs.handmade import lists, publish, varied


class Site(NamedTuple):
    to: str
    read: Callable  # a table's rows, by its name


def decoded(row):
    return dict(row) | {key: json.loads(row[key]) for key in dict(row).keys() & {"reasons"}}


def csv_site(request, folder):
    def read(name):
        with (folder / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
            names = next(file).strip().split(",")
            rows = csv.DictReader(file, names, quoting=csv.QUOTE_NONNUMERIC)
            return [decoded({key: cell or None for key, cell in row.items()}) for row in rows]

    return Site(f"{folder}/{{table}}.csv", read)


def jsonl_site(request, folder):
    def read(name):
        return list(map(json.loads, (folder / f"{name}.jsonl").read_bytes().splitlines()))

    return Site(f"{folder}/{{table}}.jsonl", read)


def sqlite_site(request, folder):
    def read(name):
        with closing(sqlite3.connect(folder / "lists.db")) as database:
            database.row_factory = sqlite3.Row
            return list(map(decoded, database.execute(f"SELECT * FROM {name}")))

    return Site(f"sqlite:///{folder}/lists.db", read)


def delta_site(request, folder):
    def read(name):
        return pa.table(DeltaTable(folder / name).scan()).to_pylist()

    return Site(f"delta:{folder}/{{table}}", read)


def postgres_site(request, folder):
    cursor = request.getfixturevalue("database").cursor(row_factory=dict_row)
    url = request.getfixturevalue("postgres_server").url
    return Site(url, lambda name: cursor.execute(f"SELECT * FROM {name}").fetchall())


def redis_site(request, folder):
    keys = request.getfixturevalue("keys")

    def read(name):
        served, owner = keys.hgetall(f"corate:{name}"), LIST_TABLES[name].key
        return [
            row
            | ({owner: key.removeprefix(served["prefix"])} if owner else {})
            | {"corate_run": served["corate_run"]}
            for key in sorted(keys.keys(f"corate:{name}:*"))
            for row in json.loads(keys.get(key))
        ]

    return Site(request.getfixturevalue("redis_server").url, read)


@pytest.fixture(
    params=[
        csv_site,
        jsonl_site,
        sqlite_site,
        delta_site,
        pytest.param(postgres_site, marks=pytest.mark.postgres),
        pytest.param(redis_site, marks=pytest.mark.server),
    ]
)
def site(request, tmp_path):
    return request.param(request, tmp_path / "site #1")


def test_every_table_of_lists_arrives_night_after_night(tmp_path, site, corate):
    flags = [word for name in EVERYTHING for word in ("--what", name)]
    for night in "ab":
        run = publish_all(tmp_path, night)
        status, said = corate("export", tmp_path, "--to", site.to, *flags)
        assert (status, said.count("Exported")) == (0, 7), said
        for name, table in all_lists(night).items():
            assert site.read(name) == stamped(table, run), name


def test_awkward_ids_arrive_as_they_are(tmp_path, site):
    run = publish(tmp_path, AWKWARD)
    export(run, choose_target(site.to))
    assert site.read("recommendations") == stamped(AWKWARD, run)


def test_a_target_is_written_only_when_it_holds_another_run(tmp_path, site):
    target = choose_target(site.to)
    empty, full = publish(tmp_path, lists({})), publish(tmp_path)
    assert export(empty, target, only_if_behind=True).startswith("Exported 0 rows")
    assert export(full, target, only_if_behind=True).startswith("Exported 30 rows")
    assert "already holds" in export(full, target, only_if_behind=True)
    assert held(target) == [full.id]
    export(empty, target, only_if_behind=True)
    assert site.read("recommendations") == []


def test_newer_exclusions_and_blocks_reach_a_target_that_holds_the_run(tmp_path, site):
    run, target = publish_all(tmp_path), choose_target(site.to, what=["recommendations", "popular"])
    export(run, target)
    Withheld(users=frozenset({"007"}), items=frozenset({"a:1"})).save(run.folder, run.id)
    assert export(open_run(tmp_path), target, only_if_behind=True).count("Exported 2 rows") == 2
    for name, user in (("recommendations", "two words"), ("popular", None)):
        found = [(row.get("user"), row["item"], row["rank"]) for row in site.read(name)]
        assert found == [(user, "a:2", 1), (user, "a:3", 2)]
    assert "already holds" in export(open_run(tmp_path), target, only_if_behind=True)


def test_a_damaged_table_replaces_nothing(tmp_path, site):
    target, good = choose_target(site.to, what=["popular", "buy_again"]), publish_all(tmp_path)
    export(good, target)
    damaged = publish_all(tmp_path, "b")
    damaged.manifest["tables"]["buy_again"] += 1
    with pytest.raises(CorateError, match=r"^\S+ run \S+ is damaged: .* 6 of its 7 rows"):
        export(damaged, target)
    for name in ("popular", "buy_again"):
        assert site.read(name) == stamped(all_lists()[name], good)


def test_another_folder_s_lists_are_replaced_only_when_asked(tmp_path, site, corate):
    other, ours = publish(tmp_path / "other", varied(night="b")), publish(tmp_path / "ours")
    export(ours, choose_target(site.to))
    status, said = corate("export", tmp_path / "other", "--to", site.to)
    assert (status, "another run folder" in said, "--force" in said) == (2, True, True)
    assert site.read("recommendations") == stamped(varied(), ours)
    assert corate("export", tmp_path / "other", "--to", site.to, "--force")[0] == 0
    assert site.read("recommendations") == stamped(varied(night="b"), other)


def test_one_table_never_takes_the_place_of_another(tmp_path, site):
    run = publish_all(tmp_path)
    export(run, choose_target(site.to))
    named = site.to.replace("{table}", "recommendations")
    table = "recommendations" if named == site.to else None
    with pytest.raises(InputError, match="holds recommendations"):
        export(run, choose_target(named, table, ["popular"], force=True))
