"""How bytes and frames reach tasks."""

import gzip
import pickle
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corate.errors import InputError
from corate.input import Paths, frames, hadoop, list_files, read_sources, scan_plan
from corate.runs.inputs import describe_inputs
from corate.settings import Settings, load_settings
from tests.input.reading import parquet
from tests.storage.reading import COLUMNS, ROWS, csv, rows_in

EXPECTED = sorted(ROWS)


def write_parts(folder):
    folder.create("parts/a, [1] b+%20.csv", csv(ROWS[:100]))
    folder.create("parts/b.gz", gzip.compress(csv(ROWS[100:200]).decode().encode("utf-16")))
    last = {name: cells[200:] for name, cells in COLUMNS.items()}
    folder.create("parts/c.parquet", parquet(last, row_group_size=7))
    folder.create("parts/_SUCCESS", b"")
    return folder.location("parts")


def test_parts_are_split_on_every_file_system(local, folder, monkeypatch):
    monkeypatch.setattr(scan_plan, "LEAST_TASK_BYTES", 100)
    monkeypatch.setattr(scan_plan, "MOST_TASK_BYTES", 500)
    monkeypatch.setattr(scan_plan, "_REQUEST_BYTES", 256)
    plan = scan_plan.plan_scan(local, write_parts(folder), "ratings", Settings().input)
    assert plan.readings(())[0].num_partitions > 6
    assert rows_in(local, folder.location("parts")) == EXPECTED


def test_parts_on_hadoop(spark, mounted, monkeypatch):
    assert rows_in(spark, write_parts(mounted)) == EXPECTED
    monkeypatch.setattr(hadoop, "FETCHED_WHOLE_BYTES", 0)
    mounted.create("parts/x=a%2Fb/d.csv", csv(ROWS[:5]))
    mounted.create("parts/x=1/e.parquet", parquet({key: all[5:9] for key, all in COLUMNS.items()}))
    assert rows_in(spark, mounted.location("parts")) == sorted(ROWS + ROWS[:9])
    with pytest.raises(InputError, match="no such file"):
        list_files(spark, mounted.location("missing"))
    with pytest.raises(InputError, match="No FileSystem"):
        list_files(spark, "nothing:///ratings")


def test_large_text_on_hadoop(spark, mounted, monkeypatch):
    monkeypatch.setattr(hadoop, "FETCHED_WHOLE_BYTES", 0)
    text = "\ufeffTitle\r\n".encode() + csv([*ROWS[:249], ("a", "x", "four"), *ROWS[249:]])
    mounted.create("a [1].csv", text)
    mounted.create("latin.csv", csv(ROWS * 200) + "Zoë,x,1".encode("latin-1"))
    settings = load_settings(None, ["input.max_bad_share=0.1"])
    spark.session.conf.set("spark.sql.files.maxPartitionBytes", "2000")
    try:
        read = read_sources(spark, Paths(mounted.location("a [1].csv")), settings).interactions
        assert (read.rows_read, read.chunks.num_partitions > 1) == (301, True)
        bad = pa.concat_tables(read.bad_rows.collect()).to_pylist()
        assert [(row["line"], row["text"]) for row in bad] == [(252, "a,x,four")]
    finally:
        spark.session.conf.unset("spark.sql.files.maxPartitionBytes")
    with pytest.raises(InputError, match="line 60002: the bytes eb"):
        rows_in(spark, mounted.location("latin.csv"))


NOON = datetime(2026, 1, 31, 12, tzinfo=UTC)
UNUSUAL = {
    "nanoseconds": {"time": pa.array([NOON] * 2, pa.timestamp("ns", "Asia/Tokyo"))},
    "naive": {
        "time": pa.array([NOON] * 2, pa.timestamp("ms")),
        "user": pa.array([1, 2**64 - 1], "uint64"),
    },
    "uuid": {"user": pa.array([UUID(int=1).bytes, UUID(int=2).bytes], pa.uuid())},
    "narrow": {
        "user": pa.array([1, 2**32 - 1], "uint32"),
        "item": pa.array(["x", "y"]).dictionary_encode(),
        "rating": pa.array([1, 200], "uint8"),
    },
    "halves": {
        "rating": pa.array([1.5, 2], "float32").cast("float16"),
        "user": [Decimal(1), Decimal(2)],
    },
    "clock": {"date": [NOON.date()] * 2, "time": pa.array([NOON.time()] * 2, pa.time64("ns"))},
    "int96": {"time": pa.array([NOON, datetime(9999, 12, 31, tzinfo=UTC)])},
}


def test_spark_hands_over_parquet_s_types_as_arrow_reads_them(spark, mounted, tmp_path):
    from corate.engine.spark import readers

    nested = {
        "events": pa.array(
            [[{"at": 1, "n": 2}], None],
            pa.list_(pa.struct({"at": pa.timestamp("ns"), "n": "uint16"})),
        ),
        "vector": pa.array([[0.5, 1], [2, 3]]).cast(pa.list_(pa.float16(), 2)),
        "Nothing.at all": [None, None],
        "wait": pa.array([1, None], pa.duration("s")),
        "tags": pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int32())),
        "old": [date(1, 1, 1), date(9999, 12, 31)],
        "long": pa.array(["a", None], pa.large_string()),
    }
    columns = {f"{name} {key}": it for name, own in UNUSUAL.items() for key, it in own.items()}
    if spark.sc.version.startswith("3."):  # which cannot open a file with 16-bit floats
        del columns["halves rating"], nested["vector"]
    mounted.create("r.parquet", parquet(columns | nested))
    expected = pq.read_table(tmp_path / "r.parquet")
    [batch] = readers.parquet(spark, [mounted.location("r.parquet")], expected.schema).collect()
    assert batch.table == expected


@pytest.mark.parametrize("name", ["nanoseconds", "uuid", "int96"])
def test_large_parquet_on_hadoop_reads_as_it_does_locally(
    spark, local, mounted, tmp_path, monkeypatch, name
):
    monkeypatch.setattr(hadoop, "FETCHED_WHOLE_BYTES", 0)
    columns = {"user": ["a", "b"], "item": ["x", "y"], "rating": [1, 2]} | UNUSUAL[name]
    columns["unused"] = pa.array([1, 2], pa.time64("ns"))
    mounted.create("r.parquet", parquet(columns, use_deprecated_int96_timestamps=name == "int96"))
    expected = rows_in(local, tmp_path / "r.parquet")
    assert len(expected) == 2
    assert rows_in(spark, mounted.location("r.parquet")) == expected


def test_frames(local):
    import polars as pl

    for make in (pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table, pa.record_batch):
        assert rows_in(local, make(COLUMNS)) == EXPECTED


def test_pandas_frames_with_mixed_ids_or_an_index(local):
    frame = pd.DataFrame({"User": [7, "a7", 7], "item": [1.0, 2.0, 3.0], "rating": [4, 5, 3]})
    assert rows_in(local, frame) == [("7", "1", 4), ("7", "3", 3), ("a7", "2", 5)]
    assert rows_in(local, frame.set_index("User")) == rows_in(local, frame)
    wide = pd.DataFrame({"x": [1, None], "y": [2, 0]}, index=["a", "b"])
    assert rows_in(local, wide, "input.format=wide") == [
        ("a", "x", 1),
        ("a", "y", 2),
        ("b", "y", 0),
    ]


@pytest.mark.parametrize("source", [[("a", "x")], pd.Series([1]), "table:a"])
def test_what_the_local_engine_cannot_read_is_named(local, source):
    with pytest.raises(InputError, match=r"not (list|Series)|engine\.name=spark"):
        rows_in(local, source)


def test_no_task_carries_more_of_a_frame_than_one_message(spark, monkeypatch):
    monkeypatch.setattr(frames, "MESSAGE_BYTES", 100_000)
    rows = [
        (f"{at:03}".rjust(1000, "u"), item, rating) for at, (_, item, rating) in enumerate(ROWS)
    ]
    frame = pd.DataFrame(rows, columns=list(COLUMNS)).astype({"user": "category"})
    sizes = [len(pickle.dumps(each)) for each in frames._slices(pa.table(frame), spark)]
    assert max(sizes) < 105_000 < sum(sizes)
    assert rows_in(spark, frame) == rows


def test_spark_frames_and_catalog_tables(spark, tmp_path):
    from pyspark.ml.linalg import Vectors

    session = spark.session
    frame = session.sql(
        "select * from values (7, 'x', 4.5, date'2026-01-01', map(1, 2)) "
        "as rated(`User.Id`, product, stars, date, other)"
    )
    items = session.createDataFrame([("x", Vectors.sparse(2, [1], [0.5]))], ["id", "vector"])
    assert rows_in(spark, frame) == [("7", "x", 4.5, 1767225600)]
    [table] = read_sources(spark, Paths(frame, items), Settings()).items.table.collect()
    assert table.to_pylist() == [{"item": "x", "vector": "0 0.5"}]

    frame.write.saveAsTable("stored", path=str(tmp_path / "a b"))
    session.sql("create view recent as select * from stored where date < current_date()")
    session.table("stored").createOrReplaceTempView("rated")
    try:
        with pytest.raises(InputError, match=r'table:rated: rating "4\.5" is outside'):
            rows_in(spark, "table:rated", "input.scale=[0, 1]")
        names = ["table:stored", "table:recent", "table:rated"]
        inputs = describe_inputs(spark, Paths(*names), Settings()).values()
        assert [each.get("view", False) for each in inputs] == [False, True, True]
        assert all(file["checksum"] for each in inputs for file in each["files"])
    finally:
        session.sql("drop view recent")
        session.sql("drop table stored")
    with pytest.raises(InputError, match=r"table:absent: .*cannot be found"):
        rows_in(spark, "table:absent")
