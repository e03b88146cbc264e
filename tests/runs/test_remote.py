"""What can be tested of remote folders without HDFS; tests/cluster has the rest."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from corate.runs import open_run, store
from corate.runs.draft import drafted
from corate.storage.webhdfs import web_addresses
from tests.runs.handmade import finish, varied

SINGLE = {"fs.defaultFS": "hdfs://name:8020", "dfs.namenode.http-address": "0.0.0.0:50070"}
PAIR = {
    "fs.defaultFS": "hdfs://prod",
    "dfs.namenode.http-address.prod.a": "one:9870",
    "dfs.namenode.http-address.prod.b": "two:9870",
}


@pytest.mark.parametrize(
    ("site", "authority", "addresses"),
    [
        (SINGLE, "", ["name:50070"]),
        (SINGLE, "name", ["name:50070"]),
        (SINGLE, "other:9000", ["other:9870"]),
        (PAIR, "", ["one:9870", "two:9870"]),
        ({}, "name:8020", ["name:9870"]),
    ],
)
def test_web_addresses(tmp_path, monkeypatch, site, authority, addresses):
    entries = [f"<property><name>{k}</name><value>{v}</value></property>" for k, v in site.items()]
    (tmp_path / "hdfs-site.xml").write_text(f"<configuration>{''.join(entries)}</configuration>")
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    assert web_addresses(authority) == addresses


class Gateway(BaseHTTPRequestHandler):
    """As HttpFS and Knox do, it ignores the option to overwrite, and so declines to rename."""

    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        said = {
            "boolean": "op=RENAME" not in self.path,
            "FileStatus": {"type": "DIRECTORY", "length": 0},
        }
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(said).encode())

    do_GET = do_PUT = do_DELETE = answer


def test_a_rename_that_answers_false_is_a_failure():
    with HTTPServer(("127.0.0.1", 0), Gateway) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with pytest.raises(OSError, match="did not rename"):
            store.open_folder(f"webhdfs://127.0.0.1:{server.server_port}/out").replace(
                "LATEST", "a"
            )
        server.shutdown()


@pytest.fixture
def folder(sc, tmp_path):
    from corate.engine.spark.files import HadoopFolder

    return HadoopFolder(sc, str(tmp_path))


def test_publishing_through_the_jvm(folder, tmp_path):
    with drafted(folder) as slow:
        for night in "abc":
            with drafted(folder) as draft:
                finish(draft, varied(night=night))
        assert folder.names("unfinished") == [slow.id]
    assert len(store.prune(folder, 1e-12)) == 1
    assert open_run(folder).read("recommendations") == varied(night="c")
    assert open_run(tmp_path).previous().read("recommendations") == varied(night="b")


def test_without_locks_a_crashed_run_is_cleared_away_by_its_age(folder, tmp_path):
    (tmp_path / "unfinished" / "20200101T000000Z-000000").mkdir(parents=True)
    (tmp_path / "unfinished" / "20200101T000000Z-000000" / ".writing").touch()
    (tmp_path / "unfinished" / "notes").mkdir()
    with drafted(folder) as draft:
        assert draft.folder.names("unfinished") == [draft.id, "notes"]
