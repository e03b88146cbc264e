"""Runs with every table of lists, and what a target holds."""

import pyarrow as pa

from corate.export.lists import LIST_TABLES
from tests.runs.handmade import lists, publish

AWKWARD = lists(
    {"007": ['a,"b"\nc', "你好", "NA"], "x\t'); DROP TABLE t;--": ["\\N", "1e3", "\\."]}
)
EVERYTHING = list(LIST_TABLES)


def all_lists(night="a"):
    """Each table has two lists of three rows, but popular, which is one."""
    return {
        name: pa.Table.from_pylist(
            [
                {"user": f"{night}{rank}", "item": f"{night}:{rank}", "other": f"é{night}{rank}"}
                | {"rank": rank, "score": 1 / rank, "baskets": 9 - rank, "support": 2}
                | {"source": "popular", "reasons": [{"kind": "trending", "weight": 0.5}]}
                | {table.key: owner}
                for owner in (["007", "two words"] if table.key else [None])
                for rank in (1, 2, 3)
            ],
            table.source_schema,
        )
        for name, table in LIST_TABLES.items()
    }


def publish_all(path, night="a"):
    return publish(path, **all_lists(night))


def stamped(table, run):
    return [row | {"corate_run": run.edition} for row in table.to_pylist()]


def held(target):
    return [target.held(table, place) for table, place in target.places.items()]
