"""The whole job equals the plain reference, whatever the row order and block size."""

import math
import random
from dataclasses import replace

import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from corate.core.measures import MEASURES
from corate.engine import LocalEngine
from corate.settings import override
from tests import reference
from tests.driving import settings_of, sources_of, tables_of

FORMULAS = ["baseline", "weighted_mean", "offset"]
SCALES = [[1, 2, 3, 4, 5], [0, 2.5, 7, 10], [-10, -3.3, 0, 0.1, 9.7]]


def random_rows(rng, levels):
    users, items = rng.randint(5, 12), rng.randint(4, 9)
    return [
        (
            f"{rng.randrange(users) * 7}",
            f"é{rng.randrange(items)}",
            rng.choice(levels),
            rng.randrange(3),
        )
        for _ in range(users * items * 2 // 3)
    ]


def random_case(rng, measure, formula):
    events = rng.random() < 0.3
    levels = [1, 1.5, 2] if events else rng.choice(SCALES)
    chosen = settings_of(
        method=rng.choice(["user", "item"]),
        input__scale=[levels[0], levels[-1]],
        neighbours__measure=measure,
        neighbours__values=rng.choice([None, None, "preferences"]),
        neighbours__k=rng.choice([2, 4, 50]),
        neighbours__shrinkage=rng.choice([0, 3]),
        neighbours__min_overlap=rng.choice([1, 2]),
        neighbours__max_raters=rng.choice([0, 3]),
        neighbours__weights=rng.choice(["similarity", "learned"]),
        neighbours__regularisation=rng.choice([0.5, 100]),
        prediction__formula=formula,
        prediction__bias_passes=rng.choice([1, 2]),
        popular__half_life_days=1e-5,
        recommend__n=2,
        recommend__rank_by=rng.choice(["affinity", "affinity" if events else "rating"]),
        recommend__popularity_exponent=rng.choice([0, -0.5]),
        recommend__fill=rng.random() < 0.5,
        rules__offer_seen=rng.random() < 0.2,
        engine__block_ratings=rng.choice([60, 1000]),
    )
    return random_rows(rng, levels), chosen, rng, events


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("measure", MEASURES)
@settings(max_examples=12, phases=[Phase.generate])
@given(seed=st.integers(0, 2**32))
def test_job_equals_reference(local, measure, formula, seed):
    check(local, *random_case(random.Random(f"{measure} {formula} {seed}"), measure, formula))


@pytest.mark.parametrize("measure", ["cosine", "pearson", "pearson_baseline"])
def test_job_equals_reference_on_spark(spark, measure):
    check(spark, *random_case(random.Random(measure), measure, "baseline"))


@pytest.mark.parametrize("method", ["user", "item"])
@settings(max_examples=10, phases=[Phase.generate])
@given(seed=st.integers(0, 2**32))
def test_job_equals_reference_when_no_task_may_hold_all_rows_or_users(method, seed):
    rng, engine = random.Random(seed), LocalEngine(2)
    engine.shares_memory = False
    rows, chosen, _, events = random_case(rng, "cosine", "offset")
    with pytest.MonkeyPatch.context() as patch:
        for module in ("csr", "lookup"):
            patch.setattr(f"corate.core.{module}.SMALL_SPAN", 0)
        patch.setattr("corate.stages.neighbours._USERS_INDEXED", 0)
        patch.setattr("corate.data.ids._SAMPLED", 4)
        check(
            engine,
            rows,
            override(chosen, {"method": method, "engine.block_ratings": 5}),
            rng,
            events,
        )


def test_item_neighbours_are_repacked_where_the_ratings_take_more_blocks():
    local = LocalEngine(2)
    local.shares_memory = False
    rng = random.Random(2)
    rows = [
        (f"u{u}", f"i{i}", rng.randint(1, 5), 0)
        for u in range(24)
        for i in rng.sample(range(11), 7)
    ]
    changes = {"method": "item", "recommend.rank_by": "affinity", "input.scale": [1, 5]}
    check(local, rows, settings_of(neighbours__k=2, engine__block_ratings=18, **changes), rng)


def check(engine, rows, chosen, rng, events=False):
    model = reference.Model(rows, chosen, events)
    pairs = [(rng.choice(rows)[0], rng.choice(rows)[1]) for _ in range(12)]
    pairs += [pairs[0], ("nobody", rows[0][1]), (rows[0][0], "nothing")]
    blocked_items, blocked_pairs = [rows[0][1]][: rng.randrange(2)], pairs[rng.choice([-2, -5]) :]
    feedback, shuffled = "events" if events else "ratings", rng.sample(rows, len(rows))
    sources = replace(
        sources_of(engine, shuffled, rng.randint(1, 2), pairs, feedback),
        blocked_items=pa.array(blocked_items, pa.string()),
        blocked_pairs=sources_of(engine, rows, pairs=blocked_pairs).pairs,
    )
    names = (f"{chosen.method}_neighbours", "recommendations", "predictions")
    neighbours, lists, predictions, _ = tables_of(sources, chosen, *names)

    def rating(value):
        return math.nan if events else value

    expected = [
        (a, b, rank, s, len(model.rows[a].keys() & model.rows[b].keys()), w)
        for a in sorted(model.neighbours)
        for rank, ((b, s), w) in enumerate(
            zip(model.neighbours[a], model.weights[a], strict=True), 1
        )
    ]
    assert_rows(neighbours, expected)
    expected = [
        (*row[:3], rating(row[3]), row[4]) for row in model.lists(blocked_items, blocked_pairs)
    ]
    assert_rows(lists[["user", "item", "score", "predicted_rating", "support"]], expected)
    expected = [
        (*pair, rating(found[1]), "neighbours", found[0])
        if (found := model.score(*pair))
        else (*pair, rating(model.clip(model.baseline(*pair))), "baseline", 0)
        for pair in sorted(pairs)
    ]
    assert_rows(predictions.sort_values(["user", "item"]), expected)


def assert_rows(frame, expected):
    assert [tuple(row) for row in frame.to_numpy()] == [
        pytest.approx(row, abs=1e-6, nan_ok=True) for row in expected
    ]
