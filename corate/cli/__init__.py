"""The `corate` command."""

import sys
from collections.abc import Sequence
from importlib import import_module

import typer

from corate import __version__
from corate.errors import CorateError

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


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments == ["--version"]:
        print(f"corate {__version__}")
        return
    app = typer.Typer(
        context_settings={"help_option_names": ["-h", "--help"]},
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        callback=lambda: None,
        help="Nearest-neighbour recommendations for everyone, on Spark.",
    )
    # Loading only the command that was asked for keeps `show` instant.
    for name in [name for name in arguments[:1] if name in _COMMANDS] or _COMMANDS:
        app.command(name)(getattr(import_module(f"corate.cli.{name}"), name))
    try:
        app(arguments, prog_name="corate")
    except (CorateError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 1))


def submit(command: str) -> None:
    """Run one command with this process's flags, as the script given to spark-submit."""
    from corate.engine.spark.session import SubmitterErrors, submitted

    if submitted():
        sys.stderr = SubmitterErrors()
    try:
        main([command, *sys.argv[1:]])
    finally:
        sys.stderr = sys.__stderr__
