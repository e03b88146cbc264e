"""Flags that several commands share."""

from typing import Annotated

from typer import Argument, Option

Ratings = Annotated[
    str, Option(metavar="PATH", help="Ratings or events: a file, a folder or a glob.")
]
Out = Annotated[str, Option(metavar="DIR", help="The folder for the results.")]
Items = Annotated[str | None, Option(metavar="PATH", help="Items' titles and attributes.")]
Users = Annotated[
    str | None, Option(metavar="PATH", help="Everyone who needs a list, with what they like.")
]
Pairs = Annotated[
    str | None, Option(metavar="PATH", help="(user, item) pairs whose rating is wanted.")
]
Config = Annotated[
    list[str] | None,
    Option(metavar="FILE", help="A TOML file of settings, or a preset's name. Later ones win."),
]
Set = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting. May be repeated.")
]
Verbose = Annotated[bool, Option("--verbose", help="Show Spark's log, and stack traces.")]
Folder = Annotated[str, Argument(metavar="DIR", help="The folder that runs are published to.")]
