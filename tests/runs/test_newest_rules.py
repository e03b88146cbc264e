"""An erased user or a blocked item never comes back."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corate.runs import newest_rules, open_run
from corate.runs.rule_sketch import Sketch, loss
from corate.runs.withheld import Withheld
from corate.settings.operations import CheckSettings
from tests.driving import settings_of
from tests.runs.handmade import LISTS, lists, publish
from tests.runs.nights import exported, exported_run, write_ratings

ERASED = "ann-03@example.org"
HEADERS = {"excluded_users": "user", "blocked_items": "item", "blocked_pairs": "user,item"}


class Shop:
    def __init__(self, night, folder):
        self._night, self.folder, self.out = night, folder, folder / "out put"
        self.database = folder / "lists.db"
        self.feed()
        self.rules(**dict.fromkeys(HEADERS, ()))

    def feed(self, users=30):
        write_ratings(self.folder / "ratings.csv", users, user="ann-{:02}@example.org")

    def rules(self, **lines):
        for rule, ids in lines.items():
            (self.folder / f"{rule}.csv").write_text("\n".join([HEADERS[rule], *ids, ""]))

    def night(self, *flags):
        rules = [f"--set=rules.{rule}={self.folder / rule}.csv" for rule in HEADERS]
        return self._night(*rules, "--export-to", f"sqlite:///{self.database}", *flags)

    def served(self):
        found = {}
        for user, rank, item in sorted(exported(self.database, "user, rank, item")):
            found.setdefault(user, []).append(item)
            assert rank == len(found[user])
        return found


@pytest.fixture
def shop(night, tmp_path):
    shop = Shop(night, tmp_path)
    assert shop.night()[0] == 0
    return shop


@pytest.mark.parametrize("ending", ["fails", "is refused", "is rolled back"])
def test_the_newest_rules_hold_however_the_night_ends(shop, corate, ending):
    first, before = open_run(shop.out).id, shop.served()
    user = "ann-07@example.org"
    blocked, paired = before[user][:2]
    shop.rules(excluded_users=[ERASED], blocked_items=[blocked], blocked_pairs=[f"{user},{paired}"])
    if ending == "fails":
        (shop.folder / "ratings.csv").unlink()
    elif ending == "is refused":
        shop.feed(users=10)
    assert shop.night()[0] == {"fails": 2, "is refused": 3, "is rolled back": 0}[ending]
    if ending == "is rolled back":
        assert "stay out of it" in corate("rollback", shop.out)[1]
        assert corate("export", shop.out, "--to", f"sqlite:///{shop.database}")[0] == 0

    assert open_run(shop.out).id == first
    assert shop.served() == {
        each: [item for item in items if item != blocked and (each, item) != (user, paired)]
        for each, items in before.items()
        if each != ERASED
    }
    assert not any(f'"{blocked}"' in reasons for (reasons,) in exported(shop.database, "reasons"))
    assert "is unknown" in corate("show", shop.out, "--user", ERASED)[1]
    shown = "".join(
        corate("show", shop.out, "--user", each, "--json")[1] for each in list(before)[4:12]
    )
    assert (ERASED in shown, f'"item": "{blocked}"' in shown) == (False, False)
    assert corate("report", shop.out, "--include-users")[0] == 0
    page = (shop.out / "report.html").read_text()
    assert (user in page, ERASED in page, "Newer rules withhold" in page) == (True, False, True)


def test_an_id_in_another_spelling_is_withheld_while_the_night_stops(shop):
    shop.rules(excluded_users=[ERASED.upper()])
    assert shop.night()[0] == 2
    assert ERASED not in shop.served()
    shop.rules(excluded_users=[ERASED])
    assert shop.night()[0] == 0


def test_one_missing_file_does_not_hold_back_the_others(shop):
    blocked = shop.served()[ERASED][0]
    shop.rules(blocked_items=[blocked])
    (shop.folder / "excluded_users.csv").unlink()
    assert shop.night()[0] == 2
    assert blocked not in shop.served()[ERASED]


@pytest.mark.slow
@pytest.mark.parametrize("rule", HEADERS)
def test_a_file_that_shrinks_to_its_header_is_refused_though_no_run_was_made_under_it(shop, rule):
    item = shop.served()[ERASED][0]
    line = {"excluded_users": ERASED, "blocked_items": item, "blocked_pairs": f"{ERASED},{item}"}
    shop.rules(**{rule: [line[rule]]})
    shop.feed(users=10)
    assert shop.night()[0] == 3
    shop.rules(**{rule: []})
    shop.feed()
    for _ in range(2):
        status, said = shop.night()
        assert (status, f"rules.{rule} has become empty" in said) == (3, True)
        assert item not in shop.served().get(ERASED, [])
    assert shop.night("--force")[0] == shop.night()[0] == 0
    assert shop.served()[ERASED][0] == item


@pytest.mark.parametrize("with_lists", ["true", "false"])
def test_a_blocked_item_is_on_no_items_page(shop, corate, with_lists):
    page = ["show", shop.out, "--item", "i1", "--json"]
    blocked = json.loads(corate(*page)[1])["neighbours"][0]["neighbour"]
    shop.rules(blocked_items=[blocked])
    assert shop.night(f"--set=output.lists={with_lists}")[0] == 0
    shown = corate(*page)[1]
    assert (json.loads(shown)["neighbours"][0]["rank"], f'"{blocked}"' in shown) == (1, False)
    assert "unchanged" in shop.night(f"--set=output.lists={with_lists}")[1]


def test_forgetting_the_setting_is_refused(shop, night):
    shop.rules(excluded_users=[ERASED])
    shop.night()
    status, said = night()
    assert (status, "is no longer set" in said) == (3, True)


def test_an_erased_id_is_kept_nowhere_once_the_runs_that_hold_it_are_pruned(shop):
    shop.rules(excluded_users=[ERASED, "never-seen"])
    shop.night()
    assert "never-seen" not in "".join(path.read_text() for path in shop.out.rglob("*.json"))
    assert exported_run(shop.database) == open_run(shop.out).id
    shop.feed(users=31)
    shop.night("--set=nightly.keep_days=1e-9")
    files = [path for path in shop.out.rglob("*") if path.is_file()]
    assert not [path for path in files if ERASED.encode() in path.read_bytes()]


def test_rules_that_change_no_list_leave_the_edition(tmp_path):
    run = publish(tmp_path, lists({"a": ["1", "2"]}))
    Withheld(items=frozenset("3")).save(run.folder, run.id)
    assert open_run(tmp_path).edition == run.id
    Withheld(items=frozenset("23")).save(run.folder, run.id)
    assert open_run(tmp_path).edition.startswith(f"{run.id}+")


@pytest.mark.parametrize("few_pairs", [0, 10])
def test_rules_hold_for_runs_of_format_1(engine, corate, tmp_path, monkeypatch, few_pairs):
    monkeypatch.setattr(newest_rules, "_FEW_PAIRS", few_pairs)
    out = shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "out")
    (users := tmp_path / "users.csv").write_text("user\nLisa Rose\n")
    (pairs := tmp_path / "pairs.csv").write_text("user,item\nToby,The Night Listener\nToby,other\n")
    settings = settings_of(rules__excluded_users=str(users), rules__blocked_pairs=str(pairs))
    assert newest_rules.enforce(engine, open_run(out).folder, settings, force=False) == []
    assert corate("rollback", out)[0] == 0
    found = json.loads(corate("show", out, "--user", "Toby", "--json")[1])
    listed = [(row["rank"], row["item"]) for row in found["recommendations"]]
    assert listed == [(1, "Lady in the Water"), (2, "Just My Luck")]
    assert found["neighbours"][0]["neighbour"] == "Mick LaSalle"


@pytest.mark.parametrize(
    ("rule", "before", "now", "refused"),
    [
        ("excluded_users", range(10), range(1, 10), False),
        ("excluded_users", range(10), range(3, 10), True),
        ("excluded_users", range(10), range(10, 30), True),
        ("excluded_users", range(5000), range(100, 90_000), False),
        ("excluded_users", range(5000), range(2000), True),
        ("blocked_items", range(2), range(1, 2), False),
        ("blocked_items", range(10), range(3, 10), False),
        ("blocked_items", range(10), range(3), True),
        ("blocked_items", range(1), range(0), True),
    ],
)
def test_what_a_file_may_lose(rule, before, now, refused):
    sketches = (Sketch.of(pa.array(map(str, ids), pa.string())) for ids in (before, now))
    assert bool(loss(rule, *sketches, CheckSettings())) == refused


def test_a_sketch_is_the_same_in_every_version():
    assert Sketch.of(pa.array(["a", "b"])) == Sketch(2, (46185919, 1043706395), 4681051850222306557)


IDS = st.sampled_from(["a", "b", "c", "a b", "1 a"])


@given(
    st.dictionaries(IDS, st.lists(IDS, unique=True)),
    st.frozensets(IDS, max_size=1),
    st.frozensets(IDS, max_size=2),
    st.frozensets(st.tuples(IDS, IDS)),
    st.integers(1, 6),
)
def test_withholding_equals_a_plain_filter_in_batches_of_any_size(
    chosen, users, items, pairs, size
):
    def with_reasons(table, named):
        reasons = [{"kind": "follows", "value": item, "weight": 1.0} for item in named]
        reasons += [{"kind": "popular", "value": "a", "weight": 1.0}]
        rows = [
            row | {"reasons": reasons, "score": 0, "predicted_rating": 0}
            for row in table.to_pylist()
        ]
        return pa.Table.from_pylist(rows, LISTS)

    batches = with_reasons(lists(chosen), "ab").to_batches(size)
    found = Withheld(users, items, pairs).applied("recommendations", batches)
    kept = {
        user: [item for item in listed if item not in items and (user, item) not in pairs]
        for user, listed in chosen.items()
        if user not in users
    }
    expected = with_reasons(lists(kept), sorted({"a", "b"} - items))
    assert pa.Table.from_batches(found, LISTS) == expected
