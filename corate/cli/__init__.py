"""The `corate` command."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

import typer

from corate import __version__
from corate.cli.startup import announce_compiling
from corate.errors import CorateError
from corate.imports import import_lightly

_COMMANDS = (
    "recommend",
    "show",
    "evaluate",
    "tune",
    "report",
    "export",
    "runs",
    "rollback",
    "nightly",
)
_COMPUTING = ("recommend", "nightly", "evaluate", "tune")
_HELP = ["-h", "--help"]


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None and {*sys.argv[1:2]} & {*_COMPUTING} and not {*sys.argv} & {*_HELP}:
        import_lightly()
        announce_compiling()
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments == ["--version"]:
        print(f"corate {__version__}")
        return
    app = typer.Typer(
        context_settings={"help_option_names": _HELP},
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        callback=lambda: None,
        help="Recommendations for everyone, on this machine or on Spark.",
    )
    # Loading only the command that was asked for keeps `show` instant.
    for name in [name for name in arguments[:1] if name in _COMMANDS] or _COMMANDS:
        app.command(name)(getattr(import_module(f"corate.cli.{name}"), name))
    try:
        with _logging_to_stderr():
            app(arguments, prog_name="corate")
    except (CorateError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 1))


@contextmanager
def _logging_to_stderr() -> Iterator[None]:
    """Only while the command runs, as it may be running inside another program."""
    log, handler = logging.getLogger("corate"), logging.StreamHandler()
    level, propagate = log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate


def submit(command: str) -> None:
    """Run one command with this process's flags, as a script in jobs/."""
    from corate.engine.choose import spark_script

    with spark_script():
        try:
            main([command, *sys.argv[1:]])
        except SystemExit as stop:
            if stop.code:  # a notebook or a Databricks task takes any exit for a failure
                raise
