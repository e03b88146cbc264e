import json
import re
import threading
from pathlib import Path

import pyarrow as pa
import pytest

from corate.errors import CorateError, InputError
from corate.export import choose_target, export
from tests.export.examples import held, publish_all
from tests.export.servers import PASSWORD
from tests.runs.handmade import publish, varied

pytestmark = pytest.mark.server

MANUAL = (Path(__file__).parents[2] / "docs" / "export.md").read_text()


def listed(keys, owner, name="recommendations"):
    """Reads as the manual tells a site to."""
    script = re.search(r'^READ = \(\s*"(.*)"$', MANUAL, re.MULTILINE)[1]
    found = keys.eval(script, 1, f"corate:{name}", owner)
    return found and [row["item"] for row in json.loads(found)]


def test_old_keys_go_and_nobody_else_s(tmp_path, redis_server, keys):
    theirs = [
        "cart:7",
        "corate:notes",
        "corate:recommendations:note",
        "corate:recommendations:7:u1",
    ]
    keys.mset(dict.fromkeys(theirs, "mine"))
    export(publish(tmp_path, varied(2)), choose_target(redis_server.url, "recommendations2"))
    export(publish(tmp_path, varied(10)), choose_target(redis_server.url))
    export(publish(tmp_path, varied(3, "b"), force=True), choose_target(redis_server.url))
    assert (listed(keys, "u1"), listed(keys, "u9")) == (["b1", "b2", "b3"], None)
    assert listed(keys, "u1", "recommendations2") == ["a1", "a2", "a3"]
    assert keys.mget(theirs) == ["mine"] * 4
    assert keys.dbsize() == len(theirs) + (1 + 2) + (1 + 3)


@pytest.mark.parametrize("command", [["SET", "mine"], ["HSET", "prefix", "mine"]])
def test_someone_else_s_key_of_the_same_name_is_left_alone(tmp_path, redis_server, keys, command):
    keys.execute_command(command[0], "corate:recommendations", *command[1:])
    with pytest.raises(InputError, match="not written by corate"):
        export(publish(tmp_path), choose_target(redis_server.url, force=True))
    assert keys.dbsize() == 1


def test_a_list_may_span_batches(tmp_path, redis_server, keys, monkeypatch):
    run = publish_all(tmp_path)
    for rows in (1, 2):
        monkeypatch.setattr("corate.runs.run.BATCH_ROWS", rows)
        export(run, choose_target(redis_server.url, what=["recommendations", "popular"]))
        found = [listed(keys, "007"), listed(keys, "two words"), listed(keys, "all", "popular")]
        assert found == [["a:1", "a:2", "a:3"]] * 3


def test_a_list_in_two_pieces_is_not_served_in_part(tmp_path, redis_server, keys):
    run = publish(tmp_path, pa.concat_tables([varied(2), varied(1)]))
    with pytest.raises(CorateError, match="two pieces"):
        export(run, choose_target(redis_server.url))
    assert keys.dbsize() == 0


def test_readers_see_whole_lists_of_one_run_while_exports_overlap(tmp_path, redis_server, keys):
    what = ["recommendations", "buy_again"]
    runs = [publish_all(tmp_path, night) for night in "ab"]
    export(runs[0], choose_target(redis_server.url, what=what))
    writers = [
        threading.Thread(target=export, args=(run, choose_target(redis_server.url, what=what)))
        for run in runs * 4
    ]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        assert listed(keys, "007") in (["a:1", "a:2", "a:3"], ["b:1", "b:2", "b:3"])
        together = keys.pipeline()
        for name in what:
            together.hget(f"corate:{name}", "corate_run")
        assert len(set(together.execute())) == 1
    assert keys.dbsize() == 2 * (1 + 2)


def test_keys_that_a_killed_export_left_go_with_the_next(tmp_path, redis_server, keys, monkeypatch):
    target = choose_target(redis_server.url)
    export(publish(tmp_path), target)
    run = publish(tmp_path, varied(night="b"))
    for step in ("_switch", "tidy"):
        with monkeypatch.context() as patch:
            patch.setattr(target, step, lambda *_: None)
            export(run, target)
    assert keys.dbsize() == 1 + 3 * 10
    assert "already holds" in export(run, target, only_if_behind=True)
    assert keys.dbsize() == 1 + 10


def test_a_full_server_keeps_the_old_lists(tmp_path, redis_server, keys):
    good, target = publish(tmp_path), choose_target(redis_server.url)
    export(good, target)
    keys.config_set("maxmemory", keys.info("memory")["used_memory"] + 500_000)
    try:
        with pytest.raises(CorateError, match="maxmemory"):
            export(publish(tmp_path, varied(7000)), target)
    finally:
        keys.config_set("maxmemory", 0)
    assert (held(target), keys.dbsize()) == ([good.id], 1 + 10)


def test_passwords_work_and_are_never_printed(tmp_path, redis_server, keys, monkeypatch):
    run, address = publish(tmp_path), f"{redis_server.address}/3"
    target = choose_target(f"redis://:{PASSWORD}@{address}")
    said = export(run, target)
    assert target.options == ["--to", f"redis://{address}"]
    with pytest.raises(CorateError, match="password") as refused:
        export(run, choose_target(f"redis://default:{PASSWORD}x@{address}"))
    assert "hun" not in said + str(refused.value)
    monkeypatch.setenv("REDISCLI_AUTH", PASSWORD)
    assert held(choose_target(f"redis://{address}")) == [run.id]
