"""From what the user typed after --to, to a target. Each imports its driver only when chosen."""

import re
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from corate.errors import InputError, missing_extra, shown
from corate.export.files import FORMATS
from corate.export.lists import LIST_TABLES, RECOMMENDATIONS, ListTable
from corate.export.target import PLACEHOLDER, Target
from corate.storage.locations import S3_SCHEMES, open_folder, scheme_of

_FORMS = (
    "sqlite:///FILE, postgresql://USER@HOST/DATABASE, redis://HOST/DB, delta:FOLDER, "
    "table:DATABASE.NAME, or a local file that ends in .jsonl or .csv"
)


def choose_target(
    to: str, table: str | None = None, what: Sequence[str] | None = (), force: bool = False
) -> Target:
    """`table` names the destination, and `what` the run's tables that go there."""
    tables = list(dict.fromkeys(map(_list_table, what or [RECOMMENDATIONS.name])))
    if table is not None and not all(table.split(".")):
        raise InputError(f'--table "{table}" is not a name. Write NAME or SCHEMA.NAME.')
    target = _database(to, table) or _files(to, table)
    target.tables, target.force = tables, force
    if len(set(target.places.values())) < len(tables):
        raise InputError(
            f"Several tables cannot go to one place. Write {PLACEHOLDER} where the name of each "
            f"belongs, as in --table shop_{PLACEHOLDER} or --to lists/{PLACEHOLDER}.csv."
        )
    return target


def _list_table(name: str) -> ListTable:
    if name not in LIST_TABLES:
        raise InputError(
            f"--what {shown(name)} is no table of lists. Choose from {', '.join(LIST_TABLES)}."
        )
    return LIST_TABLES[name]


def _database(to: str, table: str | None) -> Target | None:
    pattern, options = table or PLACEHOLDER, ["--table", table] if table else []
    if to.startswith("sqlite:///") and to != "sqlite:///":
        from corate.export.sqlite import SqliteTables

        if "?" in to:
            raise InputError("sqlite:///FILE takes no options. Leave out the ? and what follows.")
        if PLACEHOLDER in to:
            raise InputError(f"One SQLite file takes all tables. Write {PLACEHOLDER} in --table.")
        return SqliteTables(Path(to.removeprefix("sqlite:///")).expanduser(), pattern, options)
    if postgres := re.match(r"postgres(ql)?(\+\w+)?://", to):
        _require("psycopg", "PostgreSQL", "postgres")
        from corate.export.postgres import PostgresTables

        return PostgresTables("postgresql://" + to[postgres.end() :], pattern, options)
    if re.match(r"rediss?://", to):
        _require("redis", "Redis", "redis")
        from corate.export.redis import RedisKeys

        return RedisKeys(to, pattern, options)
    if to.startswith("table:"):
        _require("pyspark", "Spark's catalog", "spark")
        from corate.export.catalog import CatalogTables

        return CatalogTables(".".join(filter(None, [to.removeprefix("table:"), table])) or pattern)
    return None


def _files(to: str, table: str | None) -> Target:
    path = Path(to.removeprefix("file://")).expanduser()
    target: Target
    if location := _delta_location(to):
        _require("deltalake", "a Delta table", "delta")
        from corate.export.delta import DeltaTables

        target = DeltaTables(location)
    elif "://" in to.removeprefix("file://") or path.suffix.lower() not in FORMATS:
        # What was typed is not repeated: it may hold a password in a form that we do not know.
        raise InputError(f"The export target is of no known kind. Give {_FORMS}.")
    else:
        target = FORMATS[path.suffix.lower()](path)
    if table is not None:
        raise InputError("--table is for databases. A file or a Delta table is named by its path.")
    return target


def _delta_location(to: str) -> str | None:
    """What follows delta:, or the path of a Delta table that exists."""
    location = re.sub("^delta:(//)?", "", to)
    reachable = location and scheme_of(location) in (None, "file", *S3_SCHEMES)
    if location != to:
        if not reachable:
            raise InputError("Write delta:FOLDER, with a local folder or s3://BUCKET/FOLDER.")
        return location
    if not reachable or to.lower().endswith(tuple(FORMATS)):
        return None
    return to if open_folder(to).names("_delta_log") else None


def _require(module: str, target: str, extra: str) -> None:
    if find_spec(module) is None:
        raise missing_extra(f"Exporting to {target}", extra)
