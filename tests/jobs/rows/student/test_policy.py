"""The arithmetic by which a student is adopted, audited and sent back."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tachava.jobs.rows.labels.quality import error_bound
from tachava.jobs.rows.student import policy
from tachava.jobs.rows.student.policy import Check

TWO = [(0, 0), (0, 1)]


def check(row, odds, value=0, *, differs=False, is_audit=False):
    return Check(row, odds, (value + differs,), (value,), is_audit)


def checks_of(rng, count, rate, share=0.5):
    """`rate` gives the chance of a difference at a confidence, for the value that is right."""
    drawn = ((round(rng.random(), 3), int(rng.random() < share)) for _ in range(count))
    return [
        check(row, odds, value, differs=rng.random() < rate(odds, value))
        for row, (odds, value) in enumerate(drawn)
    ]


def audits_of(pattern):
    return [
        check(10 * n, 1.0, differs=mark == "x", is_audit=True) for n, mark in enumerate(pattern)
    ]


@given(
    st.integers(0, 999),
    st.integers(0, 1500),
    st.floats(0.01, 0.5),
    st.floats(0, 0.9),
    st.floats(0.01, 0.5),
)
def test_each_values_lost_rows_are_within_the_exact_bound(seed, count, limit, worst, share):
    rng = random.Random(seed)
    checks = checks_of(rng, count, lambda odds, value: value * worst * (1 - odds) ** 3, share)
    if (least := policy.threshold(checks, limit, TWO)) is not None:
        for value in (0, 1):
            lost = [c.differed and c.confidence >= least for c in checks if c.given == (value,)]
            assert error_bound(sum(lost), len(lost)) <= policy.worst_loss(checks, least) <= limit
        assert sum(c.confidence >= least for c in checks) >= policy.LEAST_SHARE * count


@given(st.floats(0.01, 0.5))
def test_the_fewest_checks_of_each_value_are_enough_and_one_fewer_is_not(limit):
    checks = [check(row, row, row % 2) for row in range(2 * policy.fewest_checks(limit))]
    assert policy.threshold(checks, limit, TWO) == 0
    assert policy.threshold(checks[1:], limit, TWO) is None


def test_a_value_that_no_check_has_rules_the_student_out():
    checks = [check(row, row, row % 2) for row in range(2000)]
    assert policy.threshold(checks, 0.1, [*TWO, (0, 2)]) is None


def test_a_rare_value_is_not_traded_for_the_common_one():
    checks = [check(row, 1.0, int(row < 60), differs=row < 30) for row in range(6000)]
    assert policy.threshold(checks, 0.1, TWO) is None


def test_each_output_has_its_own_values():
    def threshold(missed):
        rows = [(row % 2, int(row < 100)) for row in range(2000)]
        checks = [Check(n, 1.0, (a, b * (n >= missed)), (a, b)) for n, (a, b) in enumerate(rows)]
        return policy.threshold(checks, 0.1, [*TWO, (1, 0), (1, 1)])

    assert (threshold(1), threshold(20)) == (1.0, None)


def test_rows_that_it_would_never_take_are_no_evidence():
    assert policy.threshold([check(n, policy.UNSURE, n % 2) for n in range(999)], 0.1, TWO) is None


def test_a_student_is_seldom_let_past_the_limit_however_often_it_tries():
    def most_taken(seed, rate):
        checks = checks_of(random.Random(seed), 2500, lambda _, value: rate * value, share=0.2)
        sizes = (round(300 * (1 + policy.GROWTH) ** stage) for stage in range(23))
        found = (policy.threshold(checks[:size], 0.1, TWO) for size in sizes)
        return max((1 - least for least in found if least is not None), default=0)

    assert sum(0.12 * most_taken(seed, 0.12) > 0.1 for seed in range(40)) <= 2
    assert all(most_taken(seed, 0.02) > 0.9 for seed in range(8))


def test_a_burst_of_differences_is_drift_and_a_scattering_is_not():
    burst = audits_of("." * 300 + "x.x..xx" + "." * 100)
    assert policy.drift(burst, 0.02)[0].row == 3000
    assert policy.sound_until(burst, 3000, 7) == 3000 - 10 * policy.DOUBTED_AUDITS
    assert policy.sound_until(burst, 50, 7) == 7
    assert not policy.drift(audits_of(("x" + "." * 60) * 30), 0.02)
    assert policy.drift(audits_of(("x" + "." * 20) * 40), 0.02)


def test_a_few_losses_of_a_rare_value_are_drift_where_as_many_of_a_common_one_are_not():
    def drift(value):
        audits = [check(n, 1.0, int(n % 20 == 1), is_audit=True) for n in range(1000)]
        for row in range(700, 1000, 40):
            audits[row] = check(row, 1.0, value, differs=True, is_audit=True)
        return policy.drift(audits, 0.05)

    assert (drift(1)[0].row, drift(0)) == (700, ())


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
    kept = policy.downsampled({row: (int(row < 10),) for row in range(9000)})
    assert len(kept) == policy.MOST_EXAMPLES and {0, 9, 8999} <= kept.keys() and 10 not in kept


def test_no_job_is_large_enough_for_a_limit_of_nothing():
    assert policy.fewest_rows(0) == policy.fewest_rows(1e-300) == math.inf
