"""Small inputs whose right answers are known."""

import pytest

from corate.errors import InputError
from tests.driving import run_file, settings_of, sources_of, tables_of


def near(value):
    return pytest.approx(value, abs=1e-6)


@pytest.fixture
def run(local, cases):
    def run(name, config="textbook", **changes):
        chosen = settings_of(config, **changes)
        return Outcome(*run_file(local, cases / name, chosen, "user_neighbours", "recommendations"))

    return run


class Outcome:
    def __init__(self, neighbours, lists, facts):
        self.neighbours, self.lists, self.facts = neighbours, lists, facts

    def near(self, user, column="similarity"):
        rows = self.neighbours[self.neighbours.user == user].sort_values("rank")
        return dict(zip(rows.neighbour, rows[column], strict=True))

    def offered(self, user, column="predicted_rating"):
        rows = self.lists[self.lists.user == user].sort_values("rank")
        return dict(zip(rows["item"], rows[column], strict=True))


@pytest.mark.parametrize("block_ratings", [1000, 20])
def test_critics(run, block_ratings):
    critics = run("worked/critics.csv", engine__block_ratings=block_ratings * 4)
    assert list(critics.near("Toby").items()) == [
        ("Lisa Rose", near(0.9912407)),
        ("Mick LaSalle", near(0.9244735)),
        ("Claudia Puig", near(0.8934051)),
        ("Jack Matthews", near(0.6628490)),
        ("Gene Seymour", near(0.3812464)),
    ]
    assert list(critics.offered("Toby").items()) == [
        ("The Night Listener", near(3.3477895)),
        ("Lady in the Water", near(2.8325499)),
        ("Just My Luck", near(2.5309807)),
    ]
    assert list(critics.offered("Toby", "support").values()) == [5, 4, 4]
    assert critics.offered("Michael Phillips") == near(
        {"Just My Luck": 2.8092760, "You, Me and Dupree": 2.6946367}
    )
    assert critics.offered("Claudia Puig") == near({"Lady in the Water": 2.6837563})
    assert critics.offered("Jack Matthews") == near({"Just My Luck": 2.1505590})
    assert critics.near("Lisa Rose")["Gene Seymour"] == near(0.3960590)
    assert critics.near("Lisa Rose", "overlap")["Gene Seymour"] == 6


@pytest.mark.parametrize(
    ("measure", "gene", "toby"),
    [("euclidean", 0.2942981, 0.3483315), ("cosine", 0.9606463, 0.7125006)],
)
def test_critics_under_other_measures(run, measure, gene, toby):
    lisa = run("worked/critics.csv", neighbours__measure=measure).near("Lisa Rose")
    assert (lisa["Gene Seymour"], lisa["Toby"]) == near((gene, toby))


def test_euclidean_of_two_users(run, tmp_path):
    (tmp_path / "two.csv").write_text("a,x,5\na,y,4\nb,x,4\nb,y,1\n")
    assert run(tmp_path / "two.csv", neighbours__measure="euclidean").near("a") == near(
        {"b": 0.2402531}
    )


@pytest.mark.parametrize(
    ("name", "changes"), [("marks.csv", {}), ("marks-wide.csv", {"input__format": "wide"})]
)
def test_marks(run, name, changes):
    marks = run(f"worked/{name}", prediction__formula="offset", **changes)
    assert marks.near("你")["小刚"] == near(1.0)
    assert "小明" not in marks.near("你")
    assert marks.offered("小刚") == near({"化学": 91})


def test_marks_by_distance(run):
    you = run("worked/marks.csv", neighbours__measure="euclidean").near("你")
    assert (you["小明"], you["小刚"]) == near((0.1336766, 0.1035169))


def test_constant_raters_have_no_neighbours_and_are_none(run):
    neighbours = run("field/constant.csv").neighbours
    assert list(zip(neighbours.user, neighbours.neighbour, strict=True)) == [("c", "d"), ("d", "c")]
    assert list(neighbours.similarity) == near([0.9819805] * 2)


def test_large_offset_does_not_cancel(run):
    assert run("field/large-offset.csv").near("a") == near({"b": 0.9819805})


def test_thin_evidence_ranks_below_solid(run):
    sources = run("field/thin.csv", None).offered("me", "source")
    assert (list(sources), sources["solid"]) == (["solid", "fluke"], "neighbours")


def test_zero_is_a_rating(run):
    zero = run("field/zero.csv")
    assert (zero.near("a"), zero.near("a", "overlap")) == (near({"b": 0.9933993}), {"b": 3})
    assert list(zero.offered("a")) == ["w"]
    cosine = run("field/zero.csv", neighbours__measure="cosine").neighbours
    assert set(cosine.user) == set(cosine.neighbour) == {"a", "b"}


def test_an_opposite_is_no_neighbour(run):
    assert run("field/opposite.csv").offered("a") == {}


def test_predictions_stay_within_the_scale(run):
    assert run("field/overshoot.csv", prediction__formula="offset").offered("a") == {"z": 5}


def test_the_latest_rating_counts(run, cases, tmp_path):
    header, *rows = (cases / "field/repeats.csv").read_text().splitlines()
    (tmp_path / "reversed.csv").write_text("\n".join([header, *reversed(rows)]))
    for repeats in (run("field/repeats.csv"), run(tmp_path / "reversed.csv")):
        assert (repeats.near("a"), repeats.near("a", "overlap")) == (near({"b": 1.0}), {"b": 3})
        assert repeats.facts["repeats"] == 1


def test_ids_come_back_as_typed(run):
    lists = run("field/ids.csv", None).lists
    long_ids = {"9007199254740993", "9007199254740992"}
    assert set(lists.user) == {"007", "7", "NA", "null", "1e3", "1000"} | long_ids
    assert set(lists["item"]) == {"01", "1", "N/A", "2", "3"}


def test_purchases(run):
    purchases = run("field/purchases.csv", None)
    assert next(iter(purchases.offered("cook"))) == "whisk"
    assert next(iter(purchases.offered("climber"))) == "chalk"
    assert purchases.lists.predicted_rating.isna().all()
    assert purchases.offered("bot") == {}


def test_an_unknown_column_is_not_taken_for_purchases(run, tmp_path):
    with pytest.raises(InputError, match=r"note.*rating"):
        run("field/unknown-column.csv", None)
    (tmp_path / "times.csv").write_text("1,10,1600000000\n2,10,1600000500\n")
    with pytest.raises(InputError, match="time"):
        run(tmp_path / "times.csv", None)


def test_a_header_alone_is_refused(run):
    with pytest.raises(InputError, match="no ratings"):
        run("field/header-only.csv", None)


@pytest.mark.parametrize("method", ["user", "item"])
def test_a_log_in_which_nobody_has_a_neighbour(local, method):
    sources = sources_of(local, [("ann", "a", 4, 0), ("bob", "b", 5, 0)])
    chosen = settings_of(method=method)
    near, lists, _ = tables_of(sources, chosen, f"{method}_neighbours", "recommendations")
    assert near.empty
    assert lists[["user", "item", "source"]].to_numpy().tolist() == [
        ["ann", "b", "popular"],
        ["bob", "a", "popular"],
    ]
