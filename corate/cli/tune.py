"""`corate tune`: search for better settings."""

from corate.cli.evaluate import start
from corate.cli.options import Config, Items, Out, Ratings, Set, Users, Verbose


def tune(
    ratings: Ratings,
    out: Out,
    items: Items = None,
    users: Users = None,
    config: Config = None,
    assignments: Set = None,
    verbose: Verbose = False,
) -> None:
    """Search for better settings within tune.minutes, and write them to DIR/best.toml."""
    start(ratings, out, items, users, config, assignments, verbose, tuning=True)
