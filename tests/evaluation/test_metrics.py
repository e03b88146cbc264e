import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from corate.evaluation.metrics import Mean, Paired, catalogue_metrics, ranking_metrics
from tests.evaluation.outside import trec_eval

ITEMS = st.sampled_from("abcdefghij")


@given(st.lists(ITEMS, unique=True), st.sets(ITEMS, min_size=1), st.integers(1, 8))
def test_ranking_metrics_equal_trec_evals(listed, relevant, n):
    listed = listed[:n]
    hits = np.zeros((1, n), bool)
    hits[0, : len(listed)] = [item in relevant for item in listed]
    ours = ranking_metrics(hits, np.array([len(relevant)]), n)
    theirs = trec_eval({"u": listed}, {"u": relevant}, n)
    assert {metric: values[0] for metric, values in ours.items()} == pytest.approx(theirs)


def test_an_interval_from_partial_sums_equals_scipys():
    values = np.random.default_rng(0).random(200)
    found = (Mean.of(values[:70]) + Mean.of(values[70:])).estimate("ndcg")
    expected = stats.norm.interval(0.95, values.mean(), stats.sem(values))
    assert (found["low"], found["high"]) == pytest.approx(expected)


def test_the_rmse_interval_holds_the_truth_though_a_users_errors_go_together():
    random, covered = np.random.default_rng(0), []
    for _ in range(400):
        users = np.repeat(np.arange(400), random.integers(1, 30, 400))
        errors = 0.8 * random.normal(size=400)[users] + 0.6 * random.normal(size=len(users))
        found = Mean.of(np.bincount(users, errors**2), np.bincount(users)).estimate("rmse")
        covered.append(found["low"] <= 1 <= found["high"])
    assert 0.92 < np.mean(covered) < 0.98


def test_one_user_gives_no_interval_and_a_share_stays_between_0_and_1():
    assert Mean.of(np.array([0.5])).estimate("ndcg") == {"value": 0.5, "low": None, "high": None}
    assert Mean.of(np.array([0, 1.0])).estimate("ndcg") == {"value": 0.5, "low": 0, "high": 1}


@given(st.lists(st.integers(0, 9), min_size=1).filter(any).map(np.array))
def test_concentration_is_half_the_relative_mean_difference(listings):
    gini = np.abs(listings[:, None] - listings).mean() / listings.mean() / 2
    found = catalogue_metrics(listings)
    assert found["concentration"]["value"] == pytest.approx(gini, abs=1e-8)
    assert found["coverage"]["value"] == pytest.approx((listings > 0).mean(), abs=1e-8)


def paired(ours, theirs):
    return Paired(Mean.of(ours), Mean.of(theirs), Mean.of(ours - theirs))


def test_a_paired_interval_sees_a_lead_that_two_separate_ones_hide():
    random = np.random.default_rng(0)
    theirs = random.random(200)
    ours = theirs + random.normal(0.01, 0.02, 200)
    found = (paired(ours[:70], theirs[:70]) + paired(ours[70:], theirs[70:])).difference("ndcg")
    expected = stats.norm.interval(0.95, (ours - theirs).mean(), stats.sem(ours - theirs))
    assert (found["low"], found["high"]) == pytest.approx(expected, abs=1e-8)
    assert Mean.of(ours).estimate("ndcg")["low"] < theirs.mean()
    assert found["verdict"] == "better"
    assert paired(theirs, ours).difference("ndcg")["verdict"] == "worse"
    assert paired(ours, ours).difference("ndcg")["verdict"] == "unclear"


def test_a_lower_error_is_better_and_is_given_in_the_units_of_rmse():
    found = paired(np.full(20, 1.0), np.full(20, 9.0)).difference("rmse")
    assert (found["value"], found["verdict"]) == (-2, "better")


def test_a_few_users_give_no_verdict():
    found = paired(np.ones(3), np.zeros(3)).difference("ndcg")
    assert found == {"value": 1, "low": None, "high": None, "verdict": "unclear"}
