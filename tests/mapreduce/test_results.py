"""The MapReduce jobs equal the plain reference and the local engine, ties included."""

import random

import pyarrow as pa
import pytest

from corate.core.measures import MEASURES
from corate.mapreduce.records import LINKS
from corate.mapreduce.scores import gathered
from corate.mapreduce.settings import job_settings
from tests import reference
from tests.mapreduce.running import assert_same, command, flags, from_engine, inline

SCALES = [[1, 2, 3, 4, 5], [0, 2.5, 7, 10], [-10, -3.3, 0, 0.1, 9.7]]
RANKINGS = [("affinity", "baseline"), ("rating", "weighted_mean"), ("rating", "offset")]
HONOURED_MEASURES = [name for name, measure in MEASURES.items() if measure.centre != "baseline"]


@pytest.mark.parametrize("method", ["user", "item"])
@pytest.mark.parametrize("measure", HONOURED_MEASURES)
def test_jobs_equal_the_reference(tmp_path, measure, method):
    rng = random.Random(f"{measure} {method}")
    levels = rng.choice(SCALES)
    rows = [
        (f"{rng.randrange(12) * 7}", f"é{rng.randrange(11)}", rng.choice(levels), rng.randrange(3))
        for _ in range(90)
    ]
    path = tmp_path / "ratings.csv"
    lines = ["user,item,rating,time", *(",".join(map(str, row)) for row in rows)]
    path.write_text("\n".join(lines), "utf-8")
    rank_by, formula = RANKINGS[HONOURED_MEASURES.index(measure) % len(RANKINGS)]
    chosen = flags(
        method=method,
        input__scale=[levels[0], levels[-1]],
        neighbours__measure=measure,
        neighbours__k=rng.choice([2, 4, 50]),
        neighbours__shrinkage=rng.choice([0, 3]),
        neighbours__min_overlap=rng.choice([1, 2]),
        prediction__formula=formula,
        recommend__n=2,
        recommend__rank_by=rank_by,
        engine__block_ratings=rng.choice([25, 50, 1000]),
    )
    settings = job_settings(None, [flag.removeprefix("--set=") for flag in chosen])
    model = reference.Model(rows, settings)

    neighbours = [
        (a, b, similarity, len(model.rows[a].keys() & model.rows[b].keys()))
        for a in sorted(model.neighbours)
        for b, similarity in model.neighbours[a]
    ]
    assert_same(inline("similarity", *chosen, path).rows, neighbours)
    lists, users = model.lists(), [row[0] for row in model.lists()]
    ranked = [(u, i, at - users.index(u) + 1, score) for at, (u, i, score, *_) in enumerate(lists)]
    assert_same(inline("recommend", *chosen, path).rows, ranked)


@pytest.mark.parametrize(
    ("name", "config", "changes"),
    [
        ("worked/critics.csv", "textbook", {}),
        ("worked/critics.csv", None, {"method": "item", "engine__block_ratings": 15}),
        ("field/purchases.csv", None, {}),
        ("field/ids.csv", None, {}),
    ],
)
def test_jobs_equal_the_engine(local, cases, name, config, changes):
    for job, expected in from_engine(local, cases / name, config, **changes).items():
        assert_same(inline(job, *flags(config, **changes), cases / name).rows, expected)


@pytest.mark.parametrize("name", ["constant.csv", "large-offset.csv"])
def test_pearson_survives_cancellation(cases, name):
    rows = inline("similarity", *flags("textbook"), cases / "field" / name).rows
    assert {row[0] for row in rows} == ({"c", "d"} if name == "constant.csv" else {"a", "b"})
    assert [row[2] for row in rows] == pytest.approx([0.9819805] * 2, abs=1e-6)


def test_a_stray_rating_does_not_move_the_scale(local, cases, tmp_path):
    path = tmp_path / "stray.csv"
    path.write_text((cases / "worked" / "critics.csv").read_text() + "Toby,Typo,999\n")
    assert_same(inline("recommend", path).rows, from_engine(local, path)["recommend"])


def test_the_join_holds_only_the_ratings_of_linked_rows():
    everyone = [f"u{number}" for number in range(1000)]
    crowd = pa.table({"row": everyone, "column": ["hit"] * 1000, "rating": [5.0] * 1000})
    _, (ratings,) = gathered([pa.table([["u1"], ["u2"], [0.5], [1], [0.0]], LINKS), crowd])
    assert ratings["row"].to_pylist() == ["u1", "u2"]


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["inline", "local"])
def test_real_data_equal_the_engine(local, shared, cases, runner, tmp_path):
    movielens = shared / "data" / "ml-latest-small" / "ratings.csv"
    # The textbook's Pearson has thousands of ties, and the preset none to speak of.
    for path, config in [
        (cases / "worked" / "critics.csv", "textbook"),
        (movielens, "textbook" if runner == "local" else None),
    ]:
        chosen = flags(config, engine__block_ratings=60_000)
        for job, expected in from_engine(local, path, config).items():
            assert_same(command(job, "-r", runner, *chosen, path, cwd=tmp_path).rows, expected)
