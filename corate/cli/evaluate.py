"""`corate evaluate` and jobs/evaluate.py: how good are the lists on held-out ratings?"""

from collections.abc import Callable

from corate.cli.options import Config, Items, Out, Ratings, Set, Users, Verbose


def evaluation_command(description: str, tuning: bool) -> Callable[..., None]:
    def command(
        ratings: Ratings,
        out: Out,
        items: Items = None,
        users: Users = None,
        config: Config = None,
        assignments: Set = None,
        verbose: Verbose = False,
    ) -> None:
        from corate.engine.spark.session import started
        from corate.evaluation import job
        from corate.input import Paths
        from corate.progress import Progress
        from corate.settings import load_settings

        settings = load_settings(config, assignments or ())
        with started(verbose) as sc:
            job.run(sc, Paths(ratings, items, users), out, settings, Progress(), tuning)

    command.__doc__ = description
    return command


evaluate = evaluation_command(
    "Measure lists and predictions on held-out ratings, beside the most popular items.",
    tuning=False,
)
