"""Tuning: search on a validation split of the training side, then test once on the rest."""

from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from typing import Any

from corate.data.interactions import Sources
from corate.engine import Cache
from corate.errors import InputError
from corate.evaluation.evaluator import MODEL, Round, compare, score
from corate.evaluation.holdout import Holdout, validation_of
from corate.evaluation.metrics import ERRORS, Difference
from corate.evaluation.results import Evaluation, measure, split
from corate.evaluation.rounds import apply, fit, no_possible_hit, play
from corate.evaluation.search import K_VALUES, climb, differences, moves_for
from corate.pipeline import Model
from corate.progress import Progress
from corate.settings import Settings, override

# The searched settings that need no new search for neighbours.
_APPLIED = {
    "neighbours.k",
    "neighbours.weights",
    "neighbours.regularisation",
    "neighbours.relative_regularisation",
    "prediction.formula",
    "prediction.damping",
    "recommend.popularity_exponent",
}
_RISK = 0.1  # of taking any of the moves for noise, in either direction
_OVERHEAD = 1e9  # co-ratings that take about as long as a trial's fixed costs
_TRIALS_IN_A_TEST = 1.5  # a test has more rows, and predicts ratings as well


def tune(sources: Sources, settings: Settings, progress: Progress) -> tuple[Settings, Evaluation]:
    """The best settings found, and their evaluation on rows that the search never saw."""
    metric, deadline = settings.tune.metric, monotonic() + 60 * settings.tune.minutes
    if metric in ERRORS and sources.interactions.feedback != "ratings":
        raise InputError(f"tune.metric={metric} needs ratings. Choose a metric of lists.")
    with split(sources, settings, progress) as test:
        # This test is needed whatever the search finds, and it says how long a trial will take.
        began = monotonic()
        given = play(test.folds, settings, progress, test.cache)
        pace = (monotonic() - began) / _TRIALS_IN_A_TEST
        validation = validation_of(test, settings.rules.offer_seen)
        moves = moves_for(metric, sources)
        # Of many trials, one would look better by chance: Bonferroni's correction.
        trials = _Trials(validation, settings, _RISK / len(moves), pace, deadline, progress.say)
        try:
            best = (
                climb(settings, moves, trials.improves) if trials.improves(settings) else settings
            )
        finally:
            trials.release()
        if best is settings:
            evaluation = measure(test, given, best, {})
            untuned, gain = evaluation["groups"]["all"][MODEL], None
        else:
            played = play(test.folds, best, Progress(quiet=True), test.cache)
            evaluation = measure(test, played, best, {})
            untuned = score(given.rounds, ["all"])["all"][MODEL]
            gain = _gain(played.rounds, given.rounds, metric)
    return best, evaluation | {
        "tuning": {
            "metric": metric,
            "changes": differences(best, settings),
            "untuned": untuned,
            "gain": gain,
            "validation": validation.describe(),
            "trials": trials.log,
            "out_of_time": trials.out_of_time,
        }
    }


def _gain(ours: list[Round], theirs: list[Round], metric: str, risk: float = 0.05) -> Difference:
    both = [a.joined_by("rival", b.outcomes[MODEL]) for a, b in zip(ours, theirs, strict=True)]
    return compare(both, metric, "rival").difference(metric, risk)


@dataclass(frozen=True)
class _Trial:
    settings: Settings
    models: list[Model]  # one for each fold
    rounds: list[Round]
    cache: Cache

    def release(self, kept: "_Trial | None" = None) -> None:
        self.cache.release()
        if not (kept and kept.models is self.models):
            for model in self.models:
                model.release()


class _Trials:
    """Measures settings while there is time, keeping the neighbours of the best so far."""

    def __init__(
        self,
        holdout: Holdout,
        start: Settings,
        risk: float,
        pace: float,
        deadline: float,
        say: Callable[[str], None],
    ) -> None:
        self.log: list[dict[str, Any]] = []
        self.out_of_time = False
        self._holdout, self._start, self._risk = holdout, start, risk
        self._deadline, self._say = deadline, say
        self._best: _Trial | None = None
        self._seconds = {start.method: pace}  # of each method's latest trial that needed a fit

    def improves(self, settings: Settings) -> bool:
        """Whether they beat the best so far by more than noise. The first trial sets the bar."""
        began, best, metric = monotonic(), self._best, settings.tune.metric
        if began + self._time_needed(settings) > self._deadline:
            self.out_of_time = True
            return False
        try:
            trial = self._run(settings)
        except InputError:  # a move may reach settings that do not go together
            if best:
                return False
            raise
        if (found := score(trial.rounds, ["all"])["all"][MODEL].get(metric)) is None:
            raise no_possible_hit(trial.rounds)
        gain = _gain(trial.rounds, best.rounds, metric, self._risk) if best else None
        better = gain is None or gain["verdict"] == "better"
        self._best, loser = (trial, best) if better else (best, trial)
        if loser:
            loser.release(kept=self._best)

        seconds, changes = monotonic() - began, differences(settings, self._start)
        if not (reused := bool(best and best.models is trial.models)):
            self._seconds[settings.method] = seconds
        entry = {"changes": changes, "value": found["value"], "seconds": round(seconds, 1)}
        self.log.append(entry | {"reused": reused, "accepted": better})
        told = " ".join(f"{name}={to}" for name, to in changes.items())
        self._say(
            f"  trial {len(self.log):<3}{metric} {found['value']:.4f}{'*' if better else ' '}"
            f"{seconds:6.1f} s  {told or 'as given'}"
        )
        return better

    def release(self) -> None:
        if self._best:
            self._best.release()

    def _run(self, settings: Settings) -> _Trial:
        quiet, folds = Progress(quiet=True), self._holdout.folds
        predicts = settings.tune.metric in ERRORS
        # Predicted ratings owe nothing to the ranker, so they can do without its backtest.
        quick = override(settings, {"recommend.rank_by": "affinity"}) if predicts else settings
        if self._best and differences(settings, self._best.settings).keys() <= _APPLIED:
            models = self._best.models
        else:
            widest = override(quick, {"neighbours.k": max(*K_VALUES, settings.neighbours.k)})
            models = [fit(fold, widest, quiet, predicts) for fold in folds]
        cache = Cache(self._holdout.cache.engine)
        played = [apply(*pair, quick, quiet, cache) for pair in zip(models, folds, strict=True)]
        return _Trial(settings, models, [each.rounds[0] for each in played], cache)

    def _time_needed(self, settings: Settings) -> float:
        """For the trial and a test of its settings. The first is of use only with a second."""
        trials = 1 if self._best else 2
        return (trials + _TRIALS_IN_A_TEST) * self._cost(settings.method)

    def _cost(self, method: str) -> float:
        """Seconds. An untried method is priced by its pair work against the first one's."""
        if method in self._seconds:
            return self._seconds[method]
        assert self._best
        work = self._best.models[0].facts["co_ratings"]
        new, known = (
            _OVERHEAD + work.get(each, sum(work.values())) for each in (method, self._start.method)
        )
        return self._seconds[self._start.method] * max(new / known, 1)
