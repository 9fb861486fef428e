"""The arithmetic by which a student is adopted, audited and sent back."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tachava.learn import student_policy as policy
from tachava.learn.quality import error_bound
from tachava.learn.student_policy import Check


def checks_of(rng, count, rate):
    """`rate` gives the chance of a difference at each confidence."""
    drawn = (round(rng.random(), 3) for _ in range(count))
    return [Check(row, odds, (0,), rng.random() < rate(odds)) for row, odds in enumerate(drawn)]


def audits_of(pattern):
    return [Check(10 * n, 1.0, (0,), mark == "x", True) for n, mark in enumerate(pattern)]


@given(st.integers(0, 999), st.integers(0, 1500), st.floats(0.01, 0.5), st.floats(0, 0.3))
def test_the_rows_above_a_threshold_are_within_the_exact_bound(seed, count, limit, worst):
    checks = checks_of(random.Random(seed), count, lambda odds: worst * (1 - odds) ** 3)
    if (least := policy.threshold(checks, limit)) is not None:
        sure = [check.differed for check in checks if check.confidence >= least]
        assert error_bound(sum(sure), count) <= limit and sum(sure) <= len(sure) * limit / 2
        assert len(sure) >= policy.LEAST_SHARE * count


@given(st.floats(0.002, 0.5))
def test_the_fewest_checks_are_enough_and_one_fewer_is_not(limit):
    checks = [Check(row, row, (0,), False) for row in range(policy.fewest_checks(limit))]
    assert (policy.threshold(checks, limit), policy.threshold(checks[1:], limit)) == (0, None)


@given(st.floats(0.002, 0.5), st.integers(1, 10**6), st.floats(0, 1))
def test_the_allowance_keeps_the_whole_job_within_the_limit(limit, rows, share):
    by_others = int(share * rows)
    allowance = policy.allowance(limit, rows, by_others)
    assert limit <= allowance * (1 + 1e-9) and allowance <= 2 * limit * (1 + 1e-9)
    assert allowance * (rows - by_others) <= limit * rows * (1 + 1e-9)


def test_rows_that_it_would_never_take_are_no_evidence():
    assert policy.threshold([Check(n, policy.UNSURE, (0,), False) for n in range(999)], 0.1) is None


def test_a_student_is_seldom_let_past_the_limit_however_often_it_tries():
    def most_taken(seed, rate):
        checks = checks_of(random.Random(seed), 2000, lambda _: rate)
        sizes = (round(100 * (1 + policy.GROWTH) ** stage) for stage in range(32))
        found = (policy.threshold(checks[:size], 0.05) for size in sizes)
        return max((1 - least for least in found if least is not None), default=0)

    assert sum(0.06 * most_taken(seed, 0.06) > 0.05 for seed in range(100)) <= 5
    assert all(most_taken(seed, 0.01) > 0.9 for seed in range(20))


def test_a_burst_of_differences_is_drift_and_a_scattering_is_not():
    burst = audits_of("." * 300 + "x.x..xx" + "." * 100)
    assert policy.drift(burst, 0.02)[0].row == 3000
    assert policy.sound_until(burst, 3000, 7) == 3000 - 10 * policy.DOUBTED_AUDITS
    assert policy.sound_until(burst, 50, 7) == 7
    assert not policy.drift(audits_of(("x" + "." * 60) * 30), 0.02)
    assert policy.drift(audits_of(("x" + "." * 20) * 40), 0.02)


def test_new_values_are_drift_only_if_they_had_stopped_coming():
    new = {row: (row,) for row in range(210, 220)}
    for kinds, signs in ((5, [*new]), (150, [])):
        examples = {row: (row % kinds,) for row in range(200)} | new
        assert policy.novel(examples, range(200, 240), 0.02) == signs


@given(st.integers(0, 10**7))
def test_audits_fall_and_never_end(audits):
    assert 0 < policy.LAST_AUDIT_RATE <= policy.audit_rate(audits + 1) <= policy.audit_rate(audits)


def test_rows_are_drawn_at_the_rate_and_stay_drawn_at_a_higher_one():
    few, more = ({r for r in range(9999) if policy.is_drawn("1", r, p)} for p in (0.05, 0.2))
    assert few < more and len(more) == pytest.approx(2000, abs=120)


@given(st.integers(0, 3500), st.integers(0, 3500))
def test_each_example_since_the_job_changed_is_held_out_once_or_none_is(count, wary):
    blocks = policy.blocks(range(count), range(wary, count), 0.05)
    places = [place for block in blocks for place in block]
    is_due = count <= policy.MOST_HELD_OUT and count - wary >= 2 * policy.fewest_checks(0.05)
    assert places == list(range(wary, count)) * is_due


def test_examples_are_bounded_and_a_rare_value_keeps_its_own():
    kept = policy.thinned({row: (int(row < 10),) for row in range(9000)})
    assert len(kept) == policy.MOST_EXAMPLES and {0, 9, 8999} <= kept.keys() and 10 not in kept


def test_no_job_is_large_enough_for_a_limit_of_nothing():
    assert policy.fewest_rows(0) == policy.fewest_rows(1e-300) == math.inf
