from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tachava.jobs.rows.labels.propagation import ComparedRow, LabelPropagation
from tachava.jobs.rows.labels.quality import error_bound, weights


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


def test_two_models_outvote_a_third_unless_it_is_far_better():
    close = weights({"a": (70, 100), "b": (60, 100), "c": (60, 100)}, "abc")
    far = weights({"a": (97, 100), "b": (55, 100), "c": (55, 100)}, "abc")
    assert close["a"] < close["b"] + close["c"] and far["a"] > far["b"] + far["c"]
    assert weights({"a": (9, 10), "b": (1, 10)}, "ab") is None


def test_precedents_do_not_flatter_the_measure_where_labels_are_noise():
    rng, gains = np.random.default_rng(1), []
    for _ in range(40):
        vectors = rng.normal(size=(60, 4))
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        rows = [ComparedRow(str(n), "a", str(rng.choice(["a", "b"])), str(n)) for n in range(60)]
        _, ended = LabelPropagation(rows, vectors @ vectors.T).applied([], np.array, np.array)
        gains.append(np.mean([end == row.label for end, row in zip(ended, rows, strict=True)]))
    assert np.mean(gains) < 0.53
