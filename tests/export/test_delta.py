import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from corate.errors import InputError
from corate.export import choose_target, export
from corate.runs.draft import drafted
from corate.storage.locations import open_folder
from tests.runs.handmade import finish, publish, varied


def items(path, version, options=None):
    return set(pa.table(DeltaTable(path, version, options).scan())["item"].to_pylist())


def test_each_export_is_one_commit_and_a_table_is_known_by_its_path(tmp_path):
    export(publish(tmp_path, varied(1, "a")), choose_target(f"delta://{tmp_path}/lists"))
    target = choose_target(f"{tmp_path}/lists")
    export(publish(tmp_path, varied(1, "b")), target)
    assert target.options == ["--to", f"delta:{tmp_path}/lists"]
    assert DeltaTable(tmp_path / "lists").version() == 1
    assert items(tmp_path / "lists", 0) == {"a0", "a1", "a2"}
    assert items(tmp_path / "lists", 1) == {"b0", "b1", "b2"}


def test_someone_else_s_table_is_left_alone(tmp_path):
    write_deltalake(tmp_path / "events", pa.table({"item": ["mine"]}))
    with pytest.raises(InputError, match="not written by corate"):
        export(publish(tmp_path), choose_target(f"{tmp_path}/events", force=True))
    assert DeltaTable(tmp_path / "events").version() == 0


def test_a_folder_with_other_files_does_not_become_a_table(tmp_path):
    with pytest.raises(InputError, match="other files"):
        export(publish(tmp_path), choose_target(f"delta:{tmp_path}"))
    assert not (tmp_path / "_delta_log").exists()


def test_a_first_export_that_never_committed_is_no_obstacle(tmp_path):
    run, target = publish(tmp_path), choose_target(f"delta:{tmp_path}/lists")
    export(run, target)
    next((tmp_path / "lists" / "_delta_log").glob("*.json")).unlink()
    export(run, target)
    assert len(pa.table(DeltaTable(tmp_path / "lists").scan())) == 30


@pytest.mark.server
def test_from_a_run_folder_on_s3_to_a_table_there(s3, corate):
    for night, to in (("a", f"delta:{s3}/lists"), ("b", f"{s3}/lists")):
        with drafted(open_folder(f"{s3}/out")) as draft:
            finish(draft, varied(1, night))
        status, said = corate("export", f"{s3}/out", "--to", to)
        assert (status, said[:15]) == (0, "Exported 3 rows"), said
    options = open_folder(s3).s3_access().for_deltalake()
    assert items(f"{s3}/lists", 1, options) == {"b0", "b1", "b2"}
