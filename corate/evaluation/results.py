"""An evaluation: split, learn from one side, and score every contender on the other."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from corate.data.interactions import Sources
from corate.engine import Cache
from corate.errors import InputError
from corate.evaluation import baselines
from corate.evaluation.against import Against, OtherLists, read_against, with_other_lists
from corate.evaluation.cuts import choose_split
from corate.evaluation.evaluator import Round, score
from corate.evaluation.holdout import Holdout, hold_out, validation_of
from corate.evaluation.partitions import partition
from corate.evaluation.rounds import Played, no_possible_hit, play
from corate.progress import Progress
from corate.settings import Settings
from corate.storage.passwords import without_passwords

FORMAT_VERSION = 1

Evaluation = dict[str, Any]  # the content of evaluation.json


def evaluate(sources: Sources, settings: Settings, progress: Progress) -> Evaluation:
    with split(sources, settings, progress) as holdout:
        return evaluate_on(holdout, settings, progress)


@contextmanager
def split(
    sources: Sources, settings: Settings, progress: Progress, one_cut: bool = False
) -> Iterator[Holdout]:
    cache = Cache(sources.interactions.chunks.engine)
    try:
        with progress.stage("split"):
            chosen = choose_split(sources, settings.evaluate, one_cut)
            log = partition(sources, chosen.credible_until, settings.engine.block_ratings, cache)
            holdout = hold_out(log, chosen, settings.rules.offer_seen, cache)
        yield holdout
    finally:
        cache.release()


def evaluate_on(
    holdout: Holdout, settings: Settings, progress: Progress, against: Against | None = None
) -> Evaluation:
    # A file that cannot be scored is better found before the work.
    others = read_against(against or {}, holdout, settings)
    played = play(holdout.folds, settings, progress, holdout.cache)
    with progress.stage("metrics"):
        return measure(holdout, played, settings, others)


def measure(holdout: Holdout, played: Played, settings: Settings, others: OtherLists) -> Evaluation:
    rounds, trending = _with_baselines(holdout, played.rounds, settings)
    rounds, against = with_other_lists(rounds, others, holdout.cache)
    groups = score(rounds)
    if not groups["all"]["users"]:
        raise no_possible_hit(rounds)
    description = holdout.describe()
    if description["kind"] == "time":
        description["cuts"] = [_describe_cut(each) for each in rounds]
    return {
        "format_version": FORMAT_VERSION,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "n": settings.recommend.n,
        "split": description,
        "relevant_from": rounds[-1].criteria.value.relevant_from,
        "trending": trending,
        "against": against,
        "groups": groups,
        "facts": played.facts,
        "settings": json.loads(without_passwords(settings.model_dump_json())),
    }


def _with_baselines(
    holdout: Holdout, rounds: list[Round], settings: Settings
) -> tuple[list[Round], dict[str, Any] | None]:
    cache = holdout.cache
    rounds = [
        each.joined_by("popular", baselines.most_popular(each.fold, each.criteria, cache))
        for each in rounds
    ]
    if holdout.split.newest is None or holdout.split.first.split == "items":
        return rounds, None
    folds = []
    with suppress(InputError):  # too few rows to split again
        folds = validation_of(holdout, settings.rules.offer_seen).folds
    validation = [(fold.past.sources, fold) for fold in folds]
    best = baselines.best_half_life(validation, rounds[0].criteria, cache)
    half_life = best or baselines.USUAL_HALF_LIFE
    rounds = [
        each.joined_by(
            "trending", baselines.trending(each.fold.past.sources, each, half_life, cache)
        )
        for each in rounds
    ]
    return rounds, {"half_life_days": half_life, "validated": best is not None}


def _describe_cut(played: Round) -> dict[str, Any]:
    fold, everyone = played.fold, score([played], ["all"])["all"]
    return fold.describe() | {
        "users": everyone["users"],
        "ndcg": {name: everyone[name].get("ndcg", {}).get("value") for name in played.outcomes},
    }
