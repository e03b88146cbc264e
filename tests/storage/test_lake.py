"""Delta and Iceberg tables, written and read by their own libraries."""

import json
import shutil
import sys

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog

from corate.errors import InputError
from corate.input import Paths
from corate.runs.inputs import describe_inputs, fingerprint, located
from corate.settings import Settings
from corate.storage.folder import LocalFolder
from corate.storage.locations import open_folder
from tests.storage.reading import COLUMNS, ROWS, rows_in

KEPT = sorted(row for row in ROWS if row[0] != "u7")


def delta(home, scratch):
    """Returns the table's path, and a way to delete rows."""
    access = open_folder(home).s3_access()
    options = access and access.for_deltalake()
    write_deltalake(home, pa.table(COLUMNS), partition_by="rating", storage_options=options)
    return home, lambda where: DeltaTable(home, storage_options=options).delete(where)


def iceberg_table(home, scratch):
    folder = open_folder(home)
    options = folder.s3_access().for_pyiceberg() if folder.s3_access() else {}
    catalog = SqlCatalog("c", uri=f"sqlite:///{scratch}/c.db", warehouse=folder.url(""), **options)
    catalog.create_namespace_if_not_exists("shop")
    table = catalog.create_table("shop.ratings", pa.table(COLUMNS).schema)
    table.append(pa.table(COLUMNS)[:100])
    table.append(pa.table(COLUMNS)[100:])
    return table


def iceberg(home, scratch):
    table = iceberg_table(home, scratch)
    return table.location(), table.delete


def described(engine, path):
    inputs = describe_inputs(engine, Paths(path), Settings())
    return inputs["ratings"]["snapshot"], fingerprint(inputs, Settings(), "1")


def require_snapshots(engine, path, delete):
    before = described(engine, path)
    fixed = located(engine, Paths(path), LocalFolder("out")).ratings
    assert described(engine, path) == before
    delete("user = 'u7'")
    assert rows_in(engine, path) == KEPT
    assert rows_in(engine, fixed) == sorted(ROWS)
    after = described(engine, path)
    assert after[0]["id"] != before[0]["id"] and after[1] != before[1]


@pytest.mark.parametrize("make", [delta, iceberg])
def test_a_table_is_read_at_one_snapshot(engine, tmp_path, make):
    require_snapshots(engine, *make(str(tmp_path / "lake"), tmp_path))


@pytest.mark.server
@pytest.mark.parametrize("make", [delta, iceberg])
def test_tables_on_s3(local, s3, tmp_path, make):
    require_snapshots(local, *make(s3, tmp_path))


def test_a_delta_table_made_anew_has_changed(local, tmp_path):
    before = described(local, delta(str(tmp_path / "t"), None)[0])
    shutil.rmtree(tmp_path / "t")
    after = described(local, delta(str(tmp_path / "t"), None)[0])
    assert before[0]["id"] == after[0]["id"] == 0
    assert before[1] != after[1]


def test_what_the_delta_reader_cannot_honour_is_named(local, tmp_path):
    path, _ = delta(str(tmp_path), None)
    features = {"readerFeatures": ["timeMachine"], "writerFeatures": ["timeMachine"]}
    protocol = {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}}
    (tmp_path / "_delta_log" / f"{1:020}.json").write_text(json.dumps(protocol))
    with pytest.raises(InputError, match=r"Delta table cannot be read.*timeMachine"):
        rows_in(local, path)


def test_a_table_that_lacks_a_file_is_refused(local, tmp_path):
    path, _ = delta(str(tmp_path), None)
    next(tmp_path.glob("rating=*/*.parquet")).unlink()
    with pytest.raises(InputError, match="Delta table cannot be read"):
        rows_in(local, path)


def test_iceberg_metadata_that_only_the_catalog_can_tell_apart(local, tmp_path):
    table = iceberg_table(str(tmp_path), tmp_path)
    table.delete("user = 'u7'")
    with table.update_schema() as schema:
        schema.rename_column("rating", "stars")
    current = table.metadata_location.removeprefix("file://")
    shutil.copy(current, current.replace(".metadata", "-lost.metadata"))
    with pytest.raises(InputError, match="only its catalog knows"):
        rows_in(local, table.location())
    assert rows_in(local, current, "input.rating=stars") == KEPT


def test_hudi_and_missing_extras_are_named(local, tmp_path, monkeypatch):
    (tmp_path / "hudi" / ".hoodie").mkdir(parents=True)
    with pytest.raises(InputError, match="is a Hudi table"):
        rows_in(local, tmp_path / "hudi")
    path, _ = delta(str(tmp_path / "delta"), None)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match=r"corate\[delta\]"):
        rows_in(local, path)
