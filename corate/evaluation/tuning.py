"""Tuning: search on a validation split of the training side, then test once on the rest."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from time import monotonic
from typing import Any

from corate.errors import InputError
from corate.evaluation.holdout import Holdout
from corate.evaluation.metrics import ERRORS
from corate.evaluation.results import Evaluation, evaluate_on, fit, measure, split
from corate.evaluation.search import K_VALUES, climb, differences, moves_for
from corate.input import Sources
from corate.pipeline import Model
from corate.progress import Progress
from corate.settings import Settings, flatten, override

# The searched settings that neighbours depend on.
_FITTED = (
    "method",
    "neighbours.measure",
    "neighbours.values",
    "neighbours.shrinkage",
    "prediction.user_bias_damping",
    "prediction.item_bias_damping",
    "prediction.bias_passes",
)
_OVERHEAD = 1e9  # co-ratings that take about as long as a trial's fixed costs
_TRIALS_IN_A_TEST = 1.5  # a test has more rows, and predicts ratings as well


def tune(sources: Sources, settings: Settings, progress: Progress) -> tuple[Settings, Evaluation]:
    """The best settings found, and their evaluation on rows that the search never saw."""
    metric, deadline = settings.tune.metric, monotonic() + 60 * settings.tune.minutes
    if metric in ERRORS and sources.interactions.feedback != "ratings":
        raise InputError(f"tune.metric={metric} needs ratings. Choose a metric of lists.")
    with ExitStack() as cleanup:
        test = split(sources, settings, progress, cleanup)
        inner = {"evaluate.seed": settings.evaluate.seed + 1, "evaluate.cut": None}
        rest = replace(test.train, allowed_items=sources.allowed_items)
        validation = split(rest, override(settings, inner), progress, cleanup)
        if metric not in ERRORS:
            validation = replace(validation, train=replace(validation.train, pairs=None))

        trials = _Trials(validation, settings, deadline, progress.say)
        try:
            best = climb(settings, moves_for(metric, sources.items is not None), trials.merit)
        finally:
            trials.release()
        evaluation = evaluate_on(test, best, progress)
        before = evaluation
        if best is not settings:
            before = evaluate_on(test, settings, Progress(quiet=True))
    return best, evaluation | {
        "tuning": {
            "metric": metric,
            "changes": differences(best, settings),
            "untuned": before["groups"]["all"]["model"],
            "validation": validation.description,
            "trials": trials.log,
            "out_of_time": trials.out_of_time,
        }
    }


class _Trials:
    """Measures settings while there is time, keeping the neighbours of the best so far."""

    def __init__(
        self, holdout: Holdout, start: Settings, deadline: float, say: Callable[[str], None]
    ) -> None:
        self.log: list[dict[str, Any]] = []
        self.out_of_time = False
        self._holdout, self._start, self._deadline, self._say = holdout, start, deadline, say
        self._model: Model | None = None
        self._model_key: list[Any] = []
        self._record = 0.0
        self._seconds: dict[str, float] = {}  # the latest trial of each method that needed a fit

    def merit(self, settings: Settings) -> float | None:
        began, quiet, metric = monotonic(), Progress(quiet=True), settings.tune.metric
        if self._model and began + self._time_needed(settings) > self._deadline:
            self.out_of_time = True
            return None

        flat = flatten(settings.model_dump())
        key = [flat[name] for name in _FITTED]
        model = self._model
        if model is None or key != self._model_key:
            most = max(*K_VALUES, settings.neighbours.k)
            model = fit(self._holdout, override(settings, {"neighbours.k": most}), quiet)
        reused = model is self._model
        value = measure(model, self._holdout, settings, quiet)["groups"]["all"]["model"][metric][
            "value"
        ]
        merit = -value if metric in ERRORS else value
        better = self._model is None or merit > self._record
        if better:
            model, self._model, self._model_key, self._record = self._model, model, key, merit
        if model and not reused:
            model.release()

        seconds, changes = monotonic() - began, differences(settings, self._start)
        if not reused:
            self._seconds[settings.method] = seconds
        self.log.append(
            {"changes": changes, "value": value, "seconds": round(seconds, 1), "reused": reused}
        )
        told = " ".join(f"{name.rpartition('.')[2]}={to}" for name, to in changes.items())
        self._say(
            f"  trial {len(self.log):<3}{metric} {value:.4f}{'*' if better else ' '}"
            f"{seconds:6.1f} s  {told or 'as given'}"
        )
        return merit

    def release(self) -> None:
        if self._model:
            self._model.release()

    def _time_needed(self, settings: Settings) -> float:
        """For the trial, and then to test both its settings and the starting ones."""
        trial = self._cost(settings)
        return trial + _TRIALS_IN_A_TEST * (trial + self._cost(self._start))

    def _cost(self, settings: Settings) -> float:
        """Seconds. An untried method is priced by its pair work against the first one's."""
        if settings.method in self._seconds:
            return self._seconds[settings.method]
        assert self._model is not None
        work = self._model.facts["co_ratings"]
        new, known = (
            _OVERHEAD + work.get(method, work["user"])
            for method in (settings.method, self._start.method)
        )
        return self._seconds[self._start.method] * max(new / known, 1)
