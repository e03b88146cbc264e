import random
import threading

import psycopg
import pytest

from corate.errors import CorateError, InputError
from corate.export import choose_target, export
from corate.export.passwords import split_passwords
from tests.export.examples import AWKWARD
from tests.export.servers import PASSWORD
from tests.runs.handmade import lists, publish, varied

SUMMARY = "SELECT count(*), count(DISTINCT corate_run), min(corate_run) FROM recommendations"


@pytest.fixture
def server(postgres_server):
    return postgres_server.address


@pytest.fixture
def url(postgres_server):
    return postgres_server.url


@pytest.mark.postgres
def test_rows_arrive_as_they_are(tmp_path, url, database):
    table = lists({"007": ['a\t"b"\nc', "你好", "\\N"], "x'); DROP TABLE t;--": ["\\."]})
    run, target = publish(tmp_path, table), choose_target(url, 'public.Our "lists"')
    export(run, target)
    found = database.execute('SELECT * FROM "Our ""lists""" ORDER BY 1, 3').fetchall()
    assert found == [(*row.values(), run.id) for row in table.to_pylist()]
    assert "already holds" in export(run, target, only_if_behind=True)


@pytest.mark.postgres
def test_readers_see_old_lists_or_new_while_exports_overlap(tmp_path, url, database):
    runs = [publish(tmp_path, varied(1000, night)) for night in "ab"]
    export(runs[0], choose_target(url))
    database.execute("CREATE VIEW firsts AS SELECT * FROM recommendations WHERE rank = 1")
    with psycopg.connect(url) as patient:
        patient.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        patient.execute("SELECT 1")
        writers = [
            threading.Thread(target=export, args=(runs[1], choose_target(url))) for _ in range(4)
        ]
        for writer in writers:
            writer.start()
        seen = set()
        while not seen or any(writer.is_alive() for writer in writers):
            seen.add(database.execute(SUMMARY).fetchone())
        assert patient.execute(SUMMARY).fetchone() == (3000, 1, runs[0].id)
    assert seen <= {(3000, 1, run.id) for run in runs}
    assert database.execute("SELECT count(*), min(item) FROM firsts").fetchone() == (1000, "b0")


@pytest.mark.postgres
@pytest.mark.parametrize(
    ("table", "named"),
    [
        (varied(night="x\0"), r'item "x\\u00000", which has a NUL'),
        (lists({"a": ["b"], "c\0": ["d"]}), r'user "c\\u0000", which has a NUL'),
        (lists({"long" + random.Random(1).randbytes(2000).hex(): ["a"]}), 'user "long.*too long'),
    ],
    ids=["item", "user", "long"],
)
def test_an_id_that_cannot_be_held_is_named_and_the_old_lists_stay(
    tmp_path, url, database, table, named
):
    good = publish(tmp_path)
    export(good, choose_target(url))
    with pytest.raises(InputError, match=named):
        export(publish(tmp_path, table, force=True), choose_target(url))
    assert database.execute(SUMMARY).fetchone() == (30, 1, good.id)


@pytest.mark.postgres
def test_an_id_that_is_only_a_reason_is_named_too(tmp_path, url, database):
    row = varied().to_pylist()[0] | {"reasons": [{"kind": "item", "value": "x\0y", "weight": 1.0}]}
    with pytest.raises(InputError, match=r'reason "x\\u0000y"'):
        export(publish(tmp_path, varied().from_pylist([row], varied().schema)), choose_target(url))


@pytest.mark.postgres
def test_a_database_in_another_encoding_takes_the_ids_that_it_can(tmp_path, url, database):
    database.execute("CREATE DATABASE latin ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
    latin = url.removesuffix("postgres") + "latin"
    export(publish(tmp_path, lists({"a": ["café"]})), choose_target(latin))
    with pytest.raises(InputError, match=r'item "你好", which .* LATIN1'):
        export(publish(tmp_path, lists({"a": ["café", "你好"]})), choose_target(latin))
    with psycopg.connect(latin) as connection:
        assert connection.execute("SELECT item FROM recommendations").fetchall() == [("café",)]


@pytest.mark.postgres
def test_columns_whose_types_were_altered_are_still_filled(tmp_path, url, database):
    export(publish(tmp_path), choose_target(url))
    database.execute("ALTER TABLE recommendations ALTER support TYPE real, ALTER reasons TYPE json")
    run = publish(tmp_path, AWKWARD, force=True)
    export(run, choose_target(url))
    found = database.execute('SELECT * FROM recommendations ORDER BY "user", rank').fetchall()
    assert found == [(*row.values(), run.id) for row in AWKWARD.to_pylist()]


@pytest.mark.postgres
def test_someone_else_s_table_is_left_alone(tmp_path, url, database):
    database.execute("CREATE TABLE recommendations AS SELECT 'mine' AS item")
    with pytest.raises(InputError, match="not written by corate"):
        export(publish(tmp_path), choose_target(url))
    assert database.execute("SELECT * FROM recommendations").fetchall() == [("mine",)]


@pytest.mark.postgres
@pytest.mark.parametrize("form", ["shop:{}@{}/postgres", "shop@{1}/postgres?password={0}"])
def test_passwords_work_as_pasted_and_are_never_printed(tmp_path, server, database, form):
    run, target = publish(tmp_path), choose_target("postgres://" + form.format(PASSWORD, server))
    said = export(run, target) + " ".join(target.options)
    with pytest.raises(CorateError, match="authentication failed") as refused:
        export(run, choose_target("postgresql://" + form.format(PASSWORD + "%zz", server)))
    assert not any(part in said + str(refused.value) for part in ("hun", "ter/2", "#x", "%zz"))


@pytest.mark.parametrize(
    ("given", "plain", "password"),
    [
        ("me:p%40ss@db:5432/x", "me@db:5432/x", "p@ss"),
        ("me:12/a:b@c@db/x?sslmode=require", "me@db/x?sslmode=require", "12/a:b@c"),
        ("db:5432/x?password=a@b&user=me@corp", "db:5432/x?user=me@corp", "a@b"),
        ("me@corp:pw@db/x", "me@corp@db/x", "pw"),
        ("me@db:5432/x", "me@db:5432/x", None),
    ],
)
def test_passwords_are_taken_out_of_urls(given, plain, password):
    url, secrets = split_passwords(f"postgresql://{given}")
    assert (url, secrets.get("password")) == (f"postgresql://{plain}", password)
