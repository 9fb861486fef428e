from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tachava.jobs.rows.labels.quality import error_bound


@pytest.mark.parametrize(
    ("wrong", "audited", "bound"),
    [(26, 100, 0.342), (0, 59, 0.05), (0, 299, 0.00997), (0, 2995, 0.001), (3, 3, 1)],
)
def test_the_bound_is_the_published_one(wrong, audited, bound):
    assert error_bound(wrong, audited) == bound


@given(st.integers(1, 200), st.data())
def test_at_the_bound_so_few_errors_have_a_chance_of_at_most_5_percent(audited, data):
    wrong = data.draw(st.integers(0, audited - 1))

    def chance(rate):
        return sum(
            comb(audited, k) * rate**k * (1 - rate) ** (audited - k) for k in range(wrong + 1)
        )

    bound = error_bound(wrong, audited)
    assert chance(bound) <= 0.05 + 1e-9 < chance(bound - 0.001) + 2e-9
