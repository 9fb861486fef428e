"""The test that a correction must pass before it turns rows."""

from hypothesis import given
from hypothesis import strategies as st

from tachava.jobs.rows.labels.overrides import is_real_gain

COUNTS, ROWS = st.integers(0, 200), st.integers(0, 10**6)


@given(COUNTS, COUNTS, ROWS, COUNTS)
def test_more_evidence_or_fewer_rows_never_undo_a_gain(fixed, spoiled, turned, labels):
    if is_real_gain(fixed, spoiled, turned, labels):
        assert fixed >= spoiled + 3
        assert is_real_gain(fixed + 1, spoiled, turned, labels)
        assert is_real_gain(fixed, spoiled // 2, turned // 2, labels + 30)


@given(st.integers(0, 4), COUNTS, st.integers(40, 10**6), ROWS)
def test_under_five_labels_never_turn_forty_rows(fixed, spoiled, turned, labels):
    assert not is_real_gain(fixed, spoiled, turned, labels)


def test_ten_of_enough_labels_may_turn_any_number_of_rows():
    assert is_real_gain(10, 0, 10**6, 100) and not is_real_gain(10, 0, 11, 20)
