import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from statistics import median

import pytest

from corate.cli import main
from corate.runs import open_run, store
from tests.report.examples import MARK, RARE, TITLES, USERS, Report, copied, edit, ratings

NAMES = TITLES | RARE


def rows_of(run, table):
    return run.read(table).to_pylist()


@pytest.mark.slow
def test_the_command_needs_no_spark(shop):
    code = (
        "import sys; sys.modules['pyspark'] = None; from corate.cli import main; "
        "main(['report', sys.argv[1], '--include-users'])"
    )
    done = subprocess.run([sys.executable, "-c", code, shop], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, f"{shop}/report.html\n", "")
    assert "Holds user ids and histories" in (shop / "report.html").read_text()


def test_a_folder_without_a_run_is_refused(tmp_path, capsys):
    with pytest.raises(SystemExit) as stop:
        main(["report", str(tmp_path)])
    assert stop.value.code == 2
    assert "has no published run" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("include_users", [False, True])
def test_every_kind_of_run_has_a_report(any_run, include_users):
    report, manifest = Report(any_run, include_users), open_run(any_run).manifest
    assert f"Users served {manifest['lists']['users_served']:,} " in report.text
    assert "None" not in report.text
    assert "sampled" not in report.html[report.html.index("<body>") : report.html.index("<script")]
    assert bool(report.data["users"]) == include_users


def test_a_run_of_format_version_1_has_a_report(tmp_path):
    folder = copied(Path(__file__).parents[1] / "runs" / "format-1", tmp_path)
    report, run = Report(folder, include_users=True), open_run(folder)
    assert f"Run {run.id}" in report.text
    assert any(user["list"] for user in report.data["users"])


def test_rows_are_accounted_for(films):
    used, text = len(ratings()), Report(films).text
    assert f"Rows used {used} of {used + 2} read" in text
    assert "Dropped: bad row 1 Dropped: excluded user 1" in text


def test_changes_since_the_run_before(films):
    report, run = Report(films), open_run(films)
    old, new = (
        {(row["user"], row["item"]) for row in rows_of(each, "recommendations")}
        for each in (run.previous(), run)
    )
    comparable = {pair for pair in new if pair[0] in {user for user, _ in old}}
    share = len(comparable & old) / len(comparable)
    assert 0 < share < 1
    assert report.data["previous"]["kept"]["share"] == pytest.approx(share, 1e-5)
    assert "Rows read 275 297 +8%" in report.text
    assert "neighbours.k 5 → 300" in report.text
    assert "Changed input: ratings, excluded users." in report.text


def test_an_earlier_run_may_be_absent_or_damaged(films, shop, tmp_path):
    assert "this is the first run" in Report(shop).text
    folder = copied(films, tmp_path)
    before = folder / "runs" / open_run(folder).manifest["previous"]
    shutil.rmtree(before / "recommendations")
    text = Report(folder).text
    assert "neighbours.k 5 → 300" in text
    assert "of recommendations are new" not in text
    shutil.rmtree(before)
    assert "no longer kept" in Report(folder).text


def test_spreads_equal_a_plain_count(films):
    data, run = Report(films).data, open_run(films)
    listed = Counter(row["item"] for row in rows_of(run, "recommendations"))
    counts, curve = sorted(listed.values(), reverse=True), data["concentration"]["listed"]
    shares = [sum(counts[:top]) / listed.total() for top in curve["items"]]
    assert curve["share"] == pytest.approx(shares, 1e-5)
    assert data["concentration"]["top"][0][1] == pytest.approx(counts[0] / len(USERS), 1e-5)
    for axis in ("user", "item"):
        pairs, found = rows_of(run, f"{axis}_neighbours"), data["neighbours"][axis]
        middle = median(row["similarity"] for row in pairs)
        assert found["similarity"]["median"] == pytest.approx(middle, 1e-5)
        assert sum(found["similarity"]["all"]) == pytest.approx(1, 1e-4)
        bins = Counter(row["overlap"].bit_length() - 1 for row in pairs)
        shares = [bins[place] / len(pairs) for place in range(max(bins) + 1)]
        assert found["overlap"]["all"] == pytest.approx(shares, 1e-5)


def test_accuracy_stands_beside_most_popular(films, shop):
    group = json.loads((films / "evaluation.json").read_text())["groups"]["all"]
    cells = (
        "{value:.3f} {low:.3f}–{high:.3f}".format(**group[s]["ndcg"]) for s in ("model", "popular")
    )
    text = Report(films).text
    assert f"nDCG@5 {' '.join(cells)}" in text
    assert "may not speak for this run" not in text
    assert "Accuracy has not been measured" in Report(shop).text


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda e: e["settings"].update(method="item"), "method item → both"),
        (lambda e: e["split"].update(rows=1000), "made on 1,000 rows"),
        (lambda e: e.update(finished="2001-01-01T00:00:00+00:00"), "saved after it was made"),
        (lambda e: e.update(format_version=2), "cannot be read"),
        (lambda e: e.clear(), "cannot be read"),
    ],
)
def test_an_evaluation_of_something_else_is_marked(films, tmp_path, change, said):
    folder = copied(films, tmp_path)
    edit(folder / "evaluation.json", change)
    assert said in Report(folder).text


def test_a_rollback_is_told(films, tmp_path):
    folder = copied(films, tmp_path)
    assert "rolled back" not in Report(folder).text
    store.roll_back(open_run(folder).folder)
    assert "A later run was rolled back" in Report(folder).text


def test_without_the_flag_no_user_is_named(films, tmp_path):
    folder = copied(films, tmp_path / MARK)
    message = f'line 3: "{MARK}-04" is not a number'
    edit(folder / "outcome.json", lambda o: o.update(exit_status=2, error=message))
    manifest = folder / "runs" / open_run(folder).id / "manifest.json"
    edit(manifest, lambda m: m.update(overridden_checks=[f"/{MARK}/LATEST is damaged"]))
    edit(manifest, lambda m: m["settings"]["rules"].update(condition=f"seller != '{MARK}'"))

    told = Report(folder, include_users=True).text
    assert all(part in told for part in ("is not a number", "is damaged", "seller", f"{MARK}.csv"))
    report = Report(folder)
    assert MARK not in report.html
    assert "The last attempt stopped at bad input or settings" in report.text
    assert "Published with --force" in report.text


def test_without_the_flag_no_history_shows_through_similar_items(films):
    def similar(include_users):
        entries = Report(films, include_users).data["items"]["entries"]
        return {(entry["name"], row["name"]): row for entry in entries for row in entry["similar"]}

    assert ("Rare one", "Rare two") in similar(True)
    assert similar(False) == {
        pair: row for pair, row in similar(True).items() if row["overlap"] > 2
    }


def test_users_are_shown_as_the_input_and_the_run_have_them(films):
    users, rated = Report(films, include_users=True).data["users"], ratings()
    lists = rows_of(open_run(films), "recommendations")
    assert [user["user"] for user in users] == sorted(USERS)

    def history(user):
        return {NAMES[item]: rating for (owner, item), rating in rated.items() if owner == user}

    for user in users:
        own = history(user["user"])
        assert {row["item"]: row["rating"] for row in user["history"]} == own
        listed = [NAMES[row["item"]] for row in lists if row["user"] == user["user"]]
        assert [row["item"] for row in user["list"]] == listed
        assert len(user["neighbours"]) == 3
        for neighbour in user["neighbours"]:
            theirs = history(neighbour["neighbour"])
            shared = {row["item"]: (row["rating"], row["theirs"]) for row in neighbour["shared"]}
            assert shared == {name: (own[name], theirs[name]) for name in own.keys() & theirs}


@pytest.mark.parametrize(
    ("split", "said"),
    [
        ({"kind": "last", "last": 2}, "each user's last 2"),
        ({"kind": "time", "cut": "2025-06-01T00:00:00Z"}, "everything from 2025-06-01"),
        ({"kind": "items", "share": 0.1}, "10% of the items, whole"),
    ],
)
def test_the_split_and_the_tuning_are_told(films, tmp_path, split, said):
    folder = copied(films, tmp_path)
    tuning = {"metric": "recall", "trials": [{}, {}], "untuned": {"recall": {"value": 0.125}}}
    edit(folder / "evaluation.json", lambda e: e.update(split=e["split"] | split, tuning=tuning))
    text = Report(folder).text
    assert f"Held out {said}" in text
    assert "Tuning, in 2 trials, took Recall@5 from 0.125 to" in text


def test_a_cap_on_raters_is_told(films, tmp_path):
    folder = copied(films, tmp_path)
    cap = {"user": {"max_raters": 9, "crowded": 4, "co_ratings_dropped": 1200}}
    edit(
        folder / "runs" / open_run(folder).id / "manifest.json",
        lambda m: m["facts"].update(cap=cap),
    )
    assert "capped 4 crowded items, which left about 1,200 co-ratings" in Report(folder).text
