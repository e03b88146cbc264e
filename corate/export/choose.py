"""From what the user typed after --to, to a target. Each imports its driver only when chosen."""

import re
from collections.abc import Sequence
from pathlib import Path

from corate.errors import InputError
from corate.export.target import TABLE, Target

_FORMS = (
    "sqlite:///FILE, postgresql://USER@HOST/DATABASE, table:DATABASE.NAME, "
    "or a local file that ends in .jsonl or .csv"
)


def choose_target(
    to: str, table: str | None = None, what: Sequence[str] = (), force: bool = False
) -> Target:
    if table is not None and not all(table.split(".")):
        raise InputError(f'--table "{table}" is not a name. Write NAME or SCHEMA.NAME.')
    if to.startswith("sqlite:///") and to != "sqlite:///":
        from corate.export.sqlite import SqliteTable

        if "?" in to:
            raise InputError("sqlite:///FILE takes no options. Leave out the ? and what follows.")
        return SqliteTable(Path(to.removeprefix("sqlite:///")).expanduser(), table or TABLE)
    if postgres := re.match(r"postgres(ql)?(\+\w+)?://", to):
        from corate.export.postgres import PostgresTable

        return PostgresTable("postgresql://" + to[postgres.end() :], table or TABLE)
    if to.startswith("table:"):
        from corate.export.catalog import CatalogTable

        return CatalogTable(".".join(filter(None, [to.removeprefix("table:"), table])) or TABLE)

    from corate.export.files import FORMATS

    path = Path(to.removeprefix("file://")).expanduser()
    if "://" in to.removeprefix("file://") or path.suffix.lower() not in FORMATS:
        # What was typed is not repeated: it may hold a password in a form that we do not know.
        raise InputError(f"The export target is of no known kind. Give {_FORMS}.")
    if table is not None:
        raise InputError(f"--table is for databases, and {path} is a file.")
    return FORMATS[path.suffix.lower()](path)
