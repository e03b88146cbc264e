"""`corate export`: deliver the published lists."""

from typing import Annotated

import typer

from corate.cli.options import Folder

TARGETS = (
    "sqlite:///FILE, postgresql://USER@HOST/DATABASE, redis://HOST/DB, delta:FOLDER, "
    "table:DATABASE.NAME, FILE.jsonl or FILE.csv."
)
TableName = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The database table to fill, if not named as the lists are."),
]
What = Annotated[
    list[str] | None,
    typer.Option(
        metavar="TABLE", help="The lists to export, if not recommendations. May be repeated."
    ),
]


def export(
    folder: Folder,
    to: Annotated[str, typer.Option(metavar="URL_OR_FILE", help=TARGETS)],
    what: What = None,
    table: TableName = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace lists that came from another run folder.")
    ] = False,
) -> None:
    """Write the published lists to a database or a file, in place of the last export's."""
    from corate import export as delivery
    from corate.runs import open_run

    target = delivery.choose_target(to, table, what, force)
    print(delivery.export(open_run(folder), target))
