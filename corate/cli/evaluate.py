"""`corate evaluate` and jobs/evaluate.py: how good are the lists on held-out rows?"""

from typing import Annotated

from typer import Option

from corate.cli.options import Config, Items, Out, Ratings, Set, Users, Verbose

Against = Annotated[
    list[str] | None,
    Option(metavar="NAME=PATH", help="Another system's lists: user, item, rank. May be repeated."),
]
WriteSplit = Annotated[
    str | None,
    Option(metavar="DIR", help="Write the split's rows here, for another system to learn from."),
]


def evaluate(
    ratings: Ratings,
    out: Out,
    items: Items = None,
    users: Users = None,
    against: Against = None,
    write_split: WriteSplit = None,
    config: Config = None,
    assignments: Set = None,
    verbose: Verbose = False,
) -> None:
    """Measure lists and predictions on held-out rows, beside popular and trending items."""
    start(ratings, out, items, users, config, assignments, verbose, False, against, write_split)


def start(
    ratings: str,
    out: str,
    items: str | None,
    users: str | None,
    config: list[str] | None,
    assignments: list[str] | None,
    verbose: bool,
    tuning: bool,
    against: list[str] | None = None,
    split_to: str | None = None,
) -> None:
    from corate.engine.choose import engine_name, started
    from corate.evaluation import job
    from corate.evaluation.against import parse_against
    from corate.input import Paths
    from corate.progress import Progress
    from corate.settings import load_settings

    settings, others = load_settings(config, assignments or ()), parse_against(against or ())
    paths = Paths(ratings, items, users)
    places = [*paths, out, split_to, *others.values(), *settings.files.values()]
    with started(
        engine_name(settings.engine.name, places, settings.needs_spark), verbose
    ) as engine:
        job.run(engine, paths, out, settings, Progress(), tuning, others, split_to)
