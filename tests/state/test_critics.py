import pytest
from hypothesis import given
from hypothesis import strategies as st

from tachava.state.critics import NO_RECORD, OTHER_MODEL, weight, with_verdicts


@given(st.floats(0, 3))
def test_with_no_record_the_weight_is_the_prior(prior):
    assert weight(prior) == pytest.approx(prior, abs=1e-9)


@given(st.integers(100, 900))
def test_a_critic_who_passes_winners_and_losers_alike_comes_to_weigh_nothing(passed):
    assert weight(OTHER_MODEL, (1000, passed, 1000, passed)) < 0.05


def test_a_critic_who_tells_them_apart_earns_weight_even_from_none():
    assert weight(0, (100, 90, 100, 10)) > 3
    assert weight(OTHER_MODEL, (100, 10, 100, 90)) == 0


@given(st.floats(0, 2), st.lists(st.tuples(st.booleans(), st.lists(st.booleans())), max_size=20))
def test_a_right_verdict_never_lowers_the_weight(prior, debates):
    record = NO_RECORD
    for winner, losers in debates:
        record = with_verdicts(record, winner, losers)
    assert weight(prior, with_verdicts(record, True, [False])) >= weight(prior, record)
