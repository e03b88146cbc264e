"""Hill climbing over settings: repeat a move while it helps, and go round until none does."""

from collections.abc import Callable, Sequence
from typing import Any

from corate.data.interactions import Sources
from corate.evaluation.metrics import ERRORS
from corate.settings import Settings, flatten, load_settings, override

Move = Callable[[Settings], dict[str, Any]]

K_VALUES = (25, 50, 100, 200, 300, 400, 600)
_HALF_LIVES = (90, 14, 2)
_SHRINKAGES = (0, 5, 20, 100, 400, 1600)
_LADDERS_FOR_LISTS: dict[str, Sequence[float]] = {
    "recommend.popularity_exponent": (-0.5, -0.4, -0.3, -0.2, -0.1, 0, 0.1, 0.25, 0.5),
    "neighbours.regularisation": (3, 10, 25, 50, 100, 250, 1000, 4000),
    "neighbours.relative_regularisation": (0, 0.25, 0.5, 1, 2, 4, 8),
    "neighbours.k": K_VALUES,
    "neighbours.shrinkage": _SHRINKAGES,
}
_LADDERS_FOR_ERRORS: dict[str, Sequence[float]] = {
    "prediction.damping": (0.01, 0.03, 0.1, 0.3, 1, 3, 10),
    "neighbours.k": K_VALUES,
    "neighbours.shrinkage": _SHRINKAGES,
    "prediction.item_bias_damping": (1, 3, 10, 25),
    "prediction.user_bias_damping": (1, 3, 10, 25),
}


def moves_for(metric: str, sources: Sources) -> list[Move]:
    """Those that most often help come first, as the time may not last for all."""
    methods: tuple[str, ...] = ("user", "item")
    jumps: list[dict[str, Any]] = []
    paces: list[Move] = []
    if metric in ERRORS:
        preset, ladders = "ratings", _LADDERS_FOR_ERRORS
        measures = ("pearson_baseline", "adjusted_cosine", "msd", "cosine")
    else:
        preset, ladders = "items", _LADDERS_FOR_LISTS
        measures = ("cosine", "jaccard", "log_likelihood", "pearson_baseline")
        methods = ("both", *methods, *(("hybrid", "content") if sources.items else ()))
        jumps = [{"recommend.rank_by": rank_by} for rank_by in ("learned", "affinity")]
        log = sources.interactions
        # Decay is tried by jumps: a step from none to a long half-life gains too little to tell.
        if log.has_time and log.feedback != "ratings":
            jumps += [{"events.half_life_days": days} for days in _HALF_LIVES]
        if log.has_time:
            paces = [_unless_learned({"popular.half_life_days": days}) for days in _HALF_LIVES]
    return [
        _to(flatten(load_settings(preset).model_dump(exclude_unset=True))),
        *(_to({"method": method}) for method in methods),
        *map(_to, jumps),
        *paces,
        *(_step(key, values, up) for key, values in ladders.items() for up in (True, False)),
        *(_to({"neighbours.measure": measure}) for measure in measures),
    ]


def climb(start: Settings, moves: Sequence[Move], improves: Callable[[Settings], bool]) -> Settings:
    """`improves` says whether settings beat the best so far. None are tried twice."""
    best, tried = start, {start.model_dump_json()}
    previous = None
    while best is not previous:
        previous = best
        for move in moves:
            while (key := (candidate := override(best, move(best))).model_dump_json()) not in tried:
                tried.add(key)
                if improves(candidate):
                    best = candidate
    return best


def differences(settings: Settings, start: Settings) -> dict[str, Any]:
    before = flatten(start.model_dump())
    return {
        key: value for key, value in flatten(settings.model_dump()).items() if value != before[key]
    }


def _to(changes: dict[str, Any]) -> Move:
    return lambda _: changes


def _unless_learned(changes: dict[str, Any]) -> Move:
    """The ranker learns the pace of popularity itself."""
    return lambda settings: {} if settings.learns else changes


def _step(key: str, values: Sequence[float], up: bool) -> Move:
    def move(settings: Settings) -> dict[str, Any]:
        now = flatten(settings.model_dump())[key]
        now = 1 if now is None else now  # what an unset relative penalty is, on all but dense data
        beyond = [value for value in values if (value > now if up else value < now)]
        return {key: beyond[0 if up else -1]} if beyond else {}

    return move
