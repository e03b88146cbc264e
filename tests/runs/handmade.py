"""Runs published without Spark, with tables that a test chooses."""

import pyarrow as pa
import pyarrow.parquet as pq

from corate.data.tables import RECOMMENDATIONS
from corate.runs.checks import check
from corate.runs.draft import drafted
from corate.runs.figures import Tally
from corate.runs.manifest import describe_origin
from corate.settings import Settings
from corate.settings.operations import CheckSettings
from corate.storage.folder import LocalFolder

LISTS = RECOMMENDATIONS
# A test may publish lists for nobody.
CHECKS = CheckSettings(max_example_ratings=1000)


def lists(items_by_user, source="neighbours"):
    rows = [
        {
            "user": user,
            "item": item,
            "rank": rank,
            "score": 1 / rank,
            "predicted_rating": None if rank > 2 else 4.5 - rank,
            "support": 2,
            "source": source,
            "reasons": [{"kind": "similar_users", "value": None, "weight": 2.0}],
        }
        for user, items in sorted(items_by_user.items())
        for rank, item in enumerate(items, 1)
    ]
    return pa.Table.from_pylist(rows, LISTS)


def varied(users=10, night="a"):
    return lists({f"u{u}": [f"{night}{u + i}" for i in range(3)] for u in range(users)})


def write_tables(draft, tables):
    for name, table in tables.items():
        for part, start in enumerate(range(0, max(len(table), 1), 20_000)):
            sink = pa.BufferOutputStream()
            pq.write_table(
                table[start : start + 20_000], sink, row_group_size=max(4, len(table) // 8)
            )
            path = f"{draft.path}/{name}/part-{part:05}.parquet"
            draft.folder.create(path, sink.getvalue().to_pybytes())


def finish(draft, recommendations=None, ratings=100, force=False, dropped=None, **more_tables):
    tables = {"recommendations": varied() if recommendations is None else recommendations}
    tables |= more_tables
    write_tables(draft, tables)
    manifest = describe_origin({}, Settings()) | {
        "rows": {"read": ratings, "used": ratings, "dropped": dropped or {}},
        "facts": {},
        "tables": {name: len(table) for name, table in tables.items()},
        "lists": Tally.of(tables["recommendations"]).figures(),
        "seconds": {"read": 0.5},
    }
    return draft.publish(manifest, lambda: check(draft.folder, manifest, CHECKS, force))


def publish(path, recommendations=None, **options):
    with drafted(LocalFolder(path)) as draft:
        return finish(draft, recommendations, **options)
