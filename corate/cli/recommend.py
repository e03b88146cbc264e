"""`corate recommend` and jobs/recommend.py: compute everyone's lists and publish them."""

from collections.abc import Callable
from typing import Annotated

import typer

from corate.cli.export import TARGETS, TableName, What
from corate.cli.options import Config, Items, Out, Pairs, Ratings, Set, Users, Verbose
from corate.errors import InputError

Force = Annotated[
    bool, typer.Option("--force", help="Compute and publish whatever the checks say.")
]
ExportTo = Annotated[
    str | None, typer.Option(metavar="URL_OR_FILE", help=f"Then export to {TARGETS}")
]


def job_command(preset: str | None, description: str) -> Callable[..., None]:
    """The job as a command whose settings start from a preset."""

    def command(
        ratings: Ratings,
        out: Out,
        items: Items = None,
        users: Users = None,
        pairs: Pairs = None,
        config: Config = None,
        assignments: Set = None,
        force: Force = False,
        export_to: ExportTo = None,
        table: TableName = None,
        what: What = None,
        verbose: Verbose = False,
    ) -> None:
        from corate import job
        from corate.engine.choose import engine_name, started
        from corate.export import choose_target
        from corate.input import Paths
        from corate.progress import Progress
        from corate.settings import load_settings, preset_path

        base = load_settings(preset_path(preset)) if preset else None
        settings = load_settings(config, assignments or (), base)
        if export_to is None and (table is not None or what):
            raise InputError(f"{'--what' if what else '--table'} needs --export-to.")
        target = None if export_to is None else choose_target(export_to, table, what or (), force)
        wanted = job.Job(Paths(ratings, items, users, pairs), out, settings, force, target)
        catalog = export_to if export_to and export_to.startswith("table:") else None
        name = engine_name(settings.engine.name, [*wanted.locations, catalog], settings.needs_spark)
        with started(name, verbose) as engine:
            job.run(engine, wanted, Progress())

    command.__name__, command.__doc__ = preset or "recommend", description
    return command


recommend = job_command(None, "Compute everyone's lists, and publish them in a run folder.")
