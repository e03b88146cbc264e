"""The whole job equals the plain reference, whatever the row order and block size."""

import random

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from corate.core.measures import MEASURES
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


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("measure", MEASURES)
@settings(max_examples=8, phases=[Phase.generate])
@given(seed=st.integers(0, 2**32))
def test_job_equals_reference(local, measure, formula, seed):
    rng = random.Random(f"{measure} {formula} {seed}")
    levels = rng.choice(SCALES)
    rows = random_rows(rng, levels)
    method = rng.choice(["user", "item"])
    chosen = settings_of(
        method=method,
        input__scale=[levels[0], levels[-1]],
        neighbours__measure=measure,
        neighbours__k=rng.choice([2, 4, 50]),
        neighbours__shrinkage=rng.choice([0, 3]),
        neighbours__min_overlap=rng.choice([1, 2]),
        neighbours__weights=rng.choice(["similarity", "learned"]),
        neighbours__regularisation=rng.choice([0.5, 100]),
        prediction__formula=formula,
        prediction__bias_passes=rng.choice([1, 2]),
        recommend__n=2,
        recommend__rank_by=rng.choice(["affinity", "rating"]),
        recommend__popularity_exponent=rng.choice([0, -0.5]),
        recommend__fill=False,
        engine__block_ratings=rng.choice([60, 1000]),
    )
    check(local, rows, chosen, rng)


@pytest.mark.parametrize("method", ["user", "item"])
def test_job_equals_reference_when_rows_do_not_fit_one_task(local, method):
    rng = random.Random(1)
    rows = [
        (f"u{u}", f"i{i}", rng.randint(1, 5), 0) for u in range(6) for i in range(6) if (u + i) % 4
    ]
    chosen = settings_of(
        method=method,
        input__scale=[1, 5],
        neighbours__k=4,
        prediction__formula="offset",
        recommend__fill=False,
        engine__block_ratings=5,
    )
    check(local, rows, chosen, rng)


@pytest.mark.parametrize(
    ("weights", "rank_by", "blocks"), [("similarity", "rating", 2), ("learned", "affinity", 3)]
)
def test_item_neighbours_vote_in_fewer_blocks_than_the_ratings_take(local, weights, rank_by, blocks):
    rng = random.Random(2)
    rows = [
        (f"u{u}", f"i{i}", rng.randint(1, 5), 0)
        for u in range(24)
        for i in rng.sample(range(11), 7)
    ]
    chosen = settings_of(
        method="item",
        input__scale=[1, 5],
        neighbours__k=2,
        neighbours__weights=weights,
        prediction__formula="offset",
        recommend__rank_by=rank_by,
        recommend__fill=False,
        engine__block_ratings=18,
    )
    check(local, rows, chosen, rng)


def check(local, rows, chosen, rng):
    model = reference.Model(rows, chosen)
    pairs = [(rng.choice(rows)[0], rng.choice(rows)[1]) for _ in range(12)]
    pairs += [pairs[0], ("nobody", rows[0][1]), (rows[0][0], "nothing")]
    sources = sources_of(local, rng.sample(rows, len(rows)), rng.randint(1, 2), pairs)
    names = (f"{chosen.method}_neighbours", "recommendations", "predictions")
    neighbours, lists, predictions, _ = tables_of(sources, chosen, *names)

    expected = [
        (a, b, rank, s, len(model.rows[a].keys() & model.rows[b].keys()), w)
        for a in sorted(model.neighbours)
        for rank, ((b, s), w) in enumerate(
            zip(model.neighbours[a], model.weights[a], strict=True), 1
        )
    ]
    assert_rows(neighbours, expected)
    assert_rows(lists[["user", "item", "score", "predicted_rating", "support"]], model.lists())
    votes = [(pair, model.vote(*pair)) for pair in sorted(pairs)]
    assert_rows(
        predictions.sort_values(["user", "item"]).iloc[:, :4],
        [
            (*pair, vote[1], "neighbours")
            if vote
            else (*pair, model.clip(model.baseline(*pair)), "baseline")
            for pair, vote in votes
        ],
    )


def assert_rows(frame, expected):
    assert [tuple(row) for row in frame.to_numpy()] == [
        pytest.approx(row, abs=1e-6) for row in expected
    ]
