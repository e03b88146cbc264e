"""The checks on real nights: what they must catch, and what they must let through."""

import json

import pytest

from corate.runs import open_run
from tests.runs.nights import write_days, write_ratings

pytestmark = pytest.mark.slow


@pytest.fixture
def ratings(tmp_path):
    return tmp_path / "ratings.csv"


def as_by_version_0_1(out):
    run = open_run(out)
    old = {
        key: value for key, value in run.manifest.items() if key not in ("ids", "window", "rules")
    }
    old["facts"] = {k: v for k, v in old["facts"].items() if k not in ("ranker", "newest")}
    run.folder.replace(f"runs/{run.id}/manifest.json", json.dumps(old))
    run.folder.remove("rules.json")


@pytest.mark.parametrize("upgraded", [False, True])
@pytest.mark.parametrize("role", ["user", "item"])
def test_a_wholesale_change_of_ids_is_refused(night, ratings, tmp_path, role, upgraded):
    write_ratings(ratings)
    night()
    if upgraded:
        as_by_version_0_1(tmp_path / "out put")
    write_ratings(ratings, **{role: "new-{}"})
    status, said = night()
    assert (status, f"only 0% of the published run's {role}s" in said) == (3, True)


def test_ids_that_the_upgrade_respells_are_no_change(night, ratings, tmp_path):
    write_ratings(ratings, user="u{}.0")
    night()
    as_by_version_0_1(tmp_path / "out put")
    write_ratings(ratings)
    assert night()[0] == 0


@pytest.mark.parametrize("cut", ["items in the ratings", "items in --items", "items on offer"])
def test_a_catalogue_cut_to_a_third_is_refused(night, ratings, tmp_path, cut):
    def run(kept):
        sizes = {"items in the ratings": 60, "items in --items": 60, "items on offer": 60} | kept
        write_ratings(ratings, items=sizes["items in the ratings"])
        rows = [f"i{n},{n < sizes['items on offer']}\n" for n in range(sizes["items in --items"])]
        (items := tmp_path / "items.csv").write_text("item,stocked\n" + "".join(rows))
        rule = ["--set=rules.condition=stocked"] if cut == "items on offer" else []
        return night("--items", items, *rule)

    assert run({})[0] == 0
    status, said = run({cut: 20})
    assert (status, f"{cut} fell by 6" in said) == (3, True)


def test_a_loss_of_18_percent_a_night_is_refused_on_the_third(night, ratings):
    def run(nights, *flags):
        write_ratings(ratings, users=round(100 * 0.82**nights))
        return night(*flags)

    assert [run(nights)[0] for nights in range(3)] == [0, 0, 0]
    status, said = run(3)
    assert (status, "ratings fell by 45%, from 600 to 330, over 3 runs" in said) == (3, True)
    assert run(3, "--force")[0] == run(3.5)[0] == 0


@pytest.mark.parametrize("upgraded", [False, True])
def test_a_sale_day_may_leave_the_window(night, ratings, tmp_path, upgraded):
    def run(day, rows_by_day):
        write_days(ratings, rows_by_day, lambda day: range(400 if day == 1 else 40))
        return night("--set=input.window_days=3", f"--set=input.until=2026-03-{day:02}")[0]

    days = {1: 900, 2: 100, 3: 100, 4: 100, 5: 100}
    assert run(3, days) == 0
    if upgraded:
        as_by_version_0_1(tmp_path / "out put")
    assert (run(4, days), run(5, days)) == (0, 0)
    assert run(6, {5: 100, 6: 100}) == 3  # the 4th is still due


def test_news_that_turns_over_every_day_is_healthy(night, ratings, tmp_path):
    """The feed holds one day. On the 3rd, everyone reads the same few stories."""

    def stories(day):
        readers = [200] * 12 + [9] * 28 if day == 3 else [1] * 40
        return [100 * day + story for story, count in enumerate(readers) for _ in range(count)]

    for day in range(1, 5):
        write_days(ratings, {day: 900}, lambda day: range(300), stories)
        assert night()[0] == 0
        if day == 1:
            as_by_version_0_1(tmp_path / "out put")
