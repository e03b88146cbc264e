"""One id has one spelling, and a rule's ids either match it or stop the run."""

from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest

from corate.errors import InputError
from corate.input.exclusion import WITHHELD
from tests.input.reading import parquet, read, rows_of


def log_of(users, header="user,item"):
    return header + "\n" + "".join(f"{user},x\n" for user in users)


def users_in(sources):
    return [user for (user,) in rows_of(sources.interactions.chunks, "user")]


@pytest.mark.parametrize(
    "content",
    [
        log_of(["17850.0", "0.0"]),
        log_of(["17850.0", "user", "0.0"]).replace("user,x", "user,item"),
        '{"user": 17850.0, "item": "x"}\n{"user": 0.0, "item": "x"}',
        parquet({"user": pa.array([Decimal(17850), 0], pa.decimal128(38, 10)), "item": ["x"] * 2}),
        parquet({"user": [17850.0, 0.0], "item": ["x"] * 2}),
    ],
)
def test_whole_numbers_lose_their_fraction(content):
    assert read(content).column("user") == ["17850", "0"]


def test_every_input_is_spelled_alike_and_the_plan_says_so(load):
    ratings = "user,item\n1.0,7.0\n2.0,8.0\n"
    files = {"items": "item\n7.0\n", "pairs": "1.0,8.0\n", "blocked_pairs": "2,7.00\n"}
    sources = load(ratings, **files, excluded_users="3.0\n")
    assert rows_of(sources.items.table) == [("7",)]
    assert rows_of(sources.pairs) + rows_of(sources.blocked_pairs) == [("1", "8"), ("2", "7")]
    assert sources.excluded_users.to_pylist() == ["3"]
    assert any("user and item ids of the ratings are whole" in note for note in sources.notes)
    typed = load(ratings, "input.ids_as_typed=true")
    assert (users_in(typed), typed.notes) == (["1.0", "2.0"], [])


def test_a_stray_stays_however_the_file_is_cut_and_five_twins_stop(load, tiny_batches):
    plain = [f"4200000{at}" for at in range(5)]
    twins = [f"{user}.0" for user in plain]
    assert users_in(load(log_of(plain + twins[:4]))) == sorted(plain + twins[:4])
    assert len(users_in(load(log_of(["7", *twins])))) == 6
    with pytest.raises(InputError, match=r'"42000000" and "42000000\.0"'):
        load(log_of(plain + twins))


def test_uuids_of_parquet():
    ids = [UUID(int=7**45 % 2**128), None, UUID(int=255)]
    raw = pa.array([id_ and id_.bytes for id_ in ids], pa.binary(16))
    for column in (raw, pa.ExtensionArray.from_storage(pa.uuid(), raw)):
        result = read(parquet({"user": column, "item": [1, 2, 3]}))
        assert result.column("user") == [str(ids[0]), str(ids[2])]


@pytest.mark.parametrize(
    "content",
    [
        "user,item\na,1\nb,9.78E+12\n",
        "user;item\na;9,78014E+12\n",
        parquet({"user": ["a"], "item": [2.0**60]}),
        parquet({"user": pa.array([2.0**25], pa.float32()), "item": [1]}),
    ],
)
def test_rounded_ids_stop_the_run(load, content):
    with pytest.raises(InputError, match="has rounded these ids"):
        load(content, "input.max_bad_share=0.9")
    assert users_in(load(content, "input.ids_as_typed=true"))


def test_a_round_id_that_r_has_shortened_is_written_out():
    result = read(log_of(["9e+05", "900000", "1.25e+07", "7"]))
    assert result.column("user") == ["900000", "900000", "12500000", "7"]


@pytest.mark.parametrize("placeholder", ["NULL", "0", "guest", "Guest"])
def test_a_crowded_placeholder_is_a_question(load, placeholder):
    ratings = log_of([placeholder] * 51 + ["ann"] * 10)
    with pytest.raises(InputError, match=f'is "{placeholder}" a user.*51 rows.*has 10'):
        load(ratings)
    guests = load(ratings, f'input.guest_ids=["{placeholder}"]').interactions
    assert (guests.dropped, len(rows_of(guests.guests))) == ({"guest": 51}, 51)
    assert len(users_in(load(ratings, "input.guest_ids=[]"))) == 61


def test_a_user_called_0_is_compared_with_whole_histories(load, tiny_batches):
    assert len(users_in(load(log_of(["0"] * 50 + ["ann", "bob"] * 10)))) == 70


def test_a_guest_id_does_not_keep_the_others_from_being_whole():
    result = read(log_of(["7.0", "nan", "0.0"]), 'input.guest_ids=["nan", 0]')
    assert (result.column("user"), result.dropped) == (["7"], {"guest": 2})


RATINGS = "user,item\n00007,126\nAnn@x.org,0042\nbob,126\n"


@pytest.mark.parametrize(
    ("rule", "content", "known"),
    [
        ("excluded_users", "bob\n7\n", "00007"),
        ("excluded_users", "7.0\n", "00007"),
        ("excluded_users", "ann@x.org\n", "Ann@x.org"),
        ("blocked_items", "42\n", "0042"),
        ("blocked_items", "126.0\nhat\n", "126"),
        ("blocked_items", "126 132\n", "126"),
        ("blocked_items", "NEW\n", "new"),
        ("allowed_items", "126\n42\n", "0042"),
        ("blocked_pairs", "bob,126\n7,126\n", "00007"),
        ("blocked_pairs", "bob,42\n", "0042"),
        ("pairs", "7,126\n", "00007"),
    ],
)
def test_a_near_miss_stops_the_run(load, tiny_batches, rule, content, known):
    files = {rule: content, "items": "item\n126\nnew\n"}
    with pytest.raises(InputError, match=f'{rule}: .* but they have "{known}"'):
        load(RATINGS, **files)
    assert len(users_in(load(RATINGS, "input.min_id_match=0", **files))) >= 2


def test_two_spellings_of_one_address_are_both_to_be_excluded(load):
    ratings = RATINGS + "ann@x.org,126\n7,126\n"
    with pytest.raises(InputError, match=r'but also "Ann@x\.org"'):
        load(ratings, excluded_users="ann@x.org\n")
    sources = load(ratings, excluded_users="ann@x.org\nAnn@x.org\n7\n")
    assert users_in(sources) == ["00007", "bob"]


def test_matches_are_counted_for_each_rule(load, tiny_batches):
    sources = load(
        RATINGS,
        excluded_users="bob\ngone\n",
        blocked_items="126\n126\nhat\ncap\n",
        allowed_items="0042\n",
        blocked_pairs="00007,0042\n00007,hat\ngone,126\n",
    )
    assert {rule: tuple(count.values()) for rule, count in sources.facts["rules"].items()} == {
        "excluded_users": (2, 1),
        "blocked_items": (3, 1),
        "allowed_items": (1, 1),
        "blocked_pairs": (3, 1),
    }


CSV = "user,item,rating\nbob,x,1\n"
JSON = '{"user": "bob", "item": "x", "rating": 1}\n'


@pytest.mark.parametrize(
    "ratings",
    [
        CSV + "ann@x.org,secret\n",
        CSV + "ann@x.org,secret,1,2\n",
        CSV + 'ann@x.org,"secret,1\n',
        CSV + "ann@x.org,secret,four\n",
        CSV + "ann@x.org,9.78E+12,1\n",
        JSON + '{"user": "ann@x.org", "item": "sec\n',
    ],
)
def test_an_excluded_users_bad_row_is_only_counted(load, ratings):
    sources = load(ratings, excluded_users="ann@x.org\n")
    log = sources.interactions
    assert (log.rows_read, log.dropped, log.bad_rows) == (2, {"excluded user": 1}, None)
    assert sources.facts["rules"]["excluded_users"]["matched"] == 1


@pytest.mark.parametrize(
    "row", ["ann@x.org;secret;1", "secret,a,ann@x.org,1", 'x,"secret\nANN@x.org,"']
)
def test_a_bad_row_that_may_be_theirs_loses_its_text(load, row):
    ratings, gone = f"{CSV}{row}\ncy,x\n", {"excluded_users": "ann@x.org\n"}
    with pytest.raises(InputError, match="line 3") as error:
        load(ratings, **gone)
    assert "secret" not in str(error.value)
    bad_rows = load(ratings, "input.max_bad_share=0.9", **gone).interactions.bad_rows
    assert rows_of(bad_rows, "text") == [(WITHHELD,), ("cy,x",)]


def test_no_other_message_names_an_excluded_user(load):
    gone = {"excluded_users": "ann@x.org\n"}
    with pytest.raises(InputError, match="withheld") as first_row:
        load("ann@x.org,secret,four\nbob,x,1\n", **gone)
    with pytest.raises(InputError, match="hardly match") as strangers:
        load(CSV + "ann@x.org,x,1\n", users="1\n2\n3\n4\n5\n", **gone)
    with pytest.raises(InputError, match="line 3") as rule:
        load(CSV, blocked_pairs="user,item\nbob,x\nann@x.org,x,y\n", **gone)
    assert "ann@" not in f"{first_row.value}{strangers.value}{rule.value}"
