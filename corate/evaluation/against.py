"""Other systems' lists, scored on the same split as ours."""

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa

from corate.engine import Blocks, Cache
from corate.errors import InputError, shown
from corate.evaluation.evaluator import MODEL, Round
from corate.evaluation.holdout import Holdout
from corate.evaluation.outcomes import outcome_of_lists
from corate.input import read_lists
from corate.settings import Settings

Against = Mapping[str, str]  # a path for each name
OtherLists = dict[str, list[Blocks[pa.Table]]]  # for each name, the lists of each fold

CUT = "{cut}"
# Names become keys beside these.
_TAKEN = (MODEL, "popular", "trending", "users", "ratings", "differences")


def parse_against(assignments: Iterable[str]) -> Against:
    paths: dict[str, str] = {}
    for assignment in assignments:
        name, _, path = assignment.partition("=")
        if not (name and path and name.isprintable()) or "/" in name:
            raise InputError(f"--against {shown(assignment)}: write NAME=PATH, as in als=als.csv.")
        if name in _TAKEN or name in paths:
            raise InputError(f"--against: the name {shown(name)} is taken. Choose another.")
        paths[name] = path
    return paths


def read_against(against: Against, holdout: Holdout, settings: Settings) -> OtherLists:
    found: OtherLists = {}
    for name, path in against.items():
        if len(holdout.folds) > 1 and CUT not in path:
            raise InputError(
                f"--against {name}: each of the {len(holdout.folds)} cuts needs its own lists. "
                f"Put {CUT} in the path where the cut's number stands, or set evaluate.cuts=1."
            )
        sources, cache = holdout.folds[0].past.sources, holdout.cache
        found[name] = [
            cache.persist(
                read_lists(cache.engine, path.replace(CUT, str(number)), sources, settings)
            )
            for number in range(1, len(holdout.folds) + 1)
        ]
    return found


def with_other_lists(
    rounds: list[Round], others: OtherLists, cache: Cache
) -> tuple[list[Round], dict[str, dict[str, int]]]:
    """Also, for each name, its rows for users of the split, and how many of them were dropped."""
    rounds, counts = list(rounds), {}
    for name, by_fold in others.items():
        total = np.zeros(3, int)
        for at, (played, lists) in enumerate(zip(rounds, by_fold, strict=True)):
            outcomes = cache.compute(outcome_of_lists(played.fold, played.criteria, lists))
            rounds[at] = played.joined_by(name, outcomes)
            tallies = outcomes.map(lambda o: np.array([o.rows, o.dropped, (o.items >= 0).sum()]))
            total += tallies.reduce(np.add)
        rows, dropped, usable = total.tolist()
        if not usable:
            lack = "no item that can be offered" if rows else "no user of the ratings"
            raise InputError(f"--against {name}: the lists name {lack}. Use the ratings' ids.")
        counts[name] = {"rows": rows, "dropped": dropped}
    return rounds, counts
