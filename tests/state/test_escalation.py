import pytest
from hypothesis import given
from hypothesis import strategies as st

from tachava import Settings
from tachava.state import escalation
from tachava.state.escalation import ErrorRate, margin_for
from tachava.state.tally import run_success

RATES = st.builds(
    lambda share, trials: ErrorRate().seen(share * trials, trials),
    st.floats(0, 1),
    st.integers(0, 10**6),
)
STEPS = st.integers(1, 10**7)
RELIABLE = ErrorRate().seen(0, 10_000)


def test_error_rate_starts_cautious_and_follows_the_evidence():
    assert ErrorRate().value > 0.1
    assert 0 < RELIABLE.value < 0.001
    assert ErrorRate().seen(200, 10_000).value == pytest.approx(0.02, abs=0.002)


def test_old_evidence_fades_when_the_work_gets_harder():
    rate = ErrorRate().seen(0, 10**7)
    for _ in range(100):
        rate = rate.seen(100, 1000)
    assert rate.value > 0.07


@given(RATES, STEPS)
def test_margin_reaches_the_target_at_the_learned_rate(rate, steps):
    margin = margin_for(Settings(target=0.999), rate, steps)
    assert run_success(1 - rate.value, margin, steps) >= 0.999 - 1e-8


@given(RATES, STEPS)
def test_longer_run_needs_no_smaller_margin_and_a_checked_one_no_larger(rate, steps):
    margin = margin_for(Settings(), rate, steps)
    assert margin_for(Settings(), rate, steps, checked=True) <= margin
    assert margin_for(Settings(), rate, steps * 10) >= margin


def test_unchecked_step_is_never_left_to_one_sample_however_good_the_model():
    assert margin_for(Settings(), RELIABLE, 1) > 1


def test_users_margin_is_kept_except_by_the_single_strategy():
    assert margin_for(Settings(margin=2), ErrorRate(), 10**6) == 2
    assert margin_for(Settings(margin=7, strategy="single"), ErrorRate(), 10**6) == 1


def test_light_tier_needs_a_near_check_or_a_reliable_model():
    assert not escalation.may_go_light(ErrorRate(), 100)
    assert escalation.may_go_light(RELIABLE, 100)
    assert not escalation.may_go_light(RELIABLE, 100_000)


def test_leaves_grow_as_the_model_proves_reliable():
    assert 1 < escalation.leaf_size(ErrorRate()) < escalation.leaf_size(RELIABLE)


def test_small_share_of_light_steps_is_audited():
    assert 0 < sum(map(escalation.is_audited, range(10_000))) <= 500


def test_reach_doubles_up_to_the_limit_and_halves_down_to_one():
    assert [
        escalation.next_actions_per_call(actions_per_call, 6, spoiled=False)
        for actions_per_call in (1, 2, 4)
    ] == [2, 4, 6]
    assert [
        escalation.next_actions_per_call(actions_per_call, 6, spoiled=True)
        for actions_per_call in (6, 3, 1)
    ] == [3, 1, 1]
