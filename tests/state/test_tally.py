import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tachava.state import tally

ACCURACIES = st.floats(0.55, 0.9999)
COUNTS = st.lists(st.integers(1, 30), max_size=6)


@pytest.mark.parametrize(
    ("error", "margin"),
    [(0.0018, 3), (0.0022, 3), (0.0040, 4), (0.0358, 6), (0.1839, 12), (0.2342, 15), (0.3571, 29)],
)
def test_least_margin_for_twenty_disks_is_the_one_that_maker_published(error, margin):
    assert tally.least_margin(1 - error, 1_048_575, 0.95) == margin


@pytest.mark.parametrize(("accuracy", "margin"), [(0.6, 40), (0.7, 19), (1, 1)])
def test_least_margin_for_a_million_steps_at_nine_in_ten(accuracy, margin):
    assert tally.least_margin(accuracy, 10**6, 0.9) == margin


def test_step_error_at_a_poor_accuracy_matches_the_closed_form():
    assert 1 - tally.run_success(0.7, 12, 1) == pytest.approx(3.8e-5, rel=0.02)
    assert 1 - tally.run_success(0.6, 30, 1) == pytest.approx(5.2e-6, rel=0.01)


def test_makers_run_takes_just_over_three_samples_a_step():
    assert tally.expected_samples(1 - 0.0022, 3) == pytest.approx(3.01, abs=0.005)


@given(ACCURACIES, st.integers(1, 10**9), st.floats(0.5, 0.9999))
def test_least_margin_reaches_the_target_and_one_less_does_not(accuracy, steps, target):
    margin = tally.least_margin(accuracy, steps, target)
    assert tally.run_success(accuracy, margin, steps) >= target - 1e-8
    assert margin == 1 or tally.run_success(accuracy, margin - 1, steps) < target


@given(ACCURACIES, st.integers(1, 200))
def test_vote_takes_at_least_its_margin_in_samples(accuracy, margin):
    assert (
        margin - 1e-9
        <= tally.expected_samples(accuracy, margin)
        <= margin / (2 * accuracy - 1) + 1e-9
    )


def test_closed_forms_match_simulated_votes():
    chance, wins, drawn, votes = random.Random(1), 0, 0, 5000
    for _ in range(votes):
        ahead = 0
        while abs(ahead) < 3:
            ahead += 1 if chance.random() < 0.7 else -1
            drawn += 1
        wins += ahead > 0
    assert wins / votes == pytest.approx(tally.run_success(0.7, 3, 1), abs=0.015)
    assert drawn / votes == pytest.approx(tally.expected_samples(0.7, 3), rel=0.03)


@given(COUNTS)
def test_lead_is_the_gap_between_the_two_largest_counts(counts):
    first, second, *_ = sorted([*counts, 0, 0], reverse=True)
    assert tally.lead(counts) == first - second


@given(st.lists(st.sampled_from("aaabc"), min_size=40, max_size=40), st.integers(1, 5))
def test_waves_stop_at_the_same_sample_as_voting_one_at_a_time(samples, margin):
    cap = tally.sample_cap(margin)
    decided = (n for n in range(cap) if tally.lead(Counter(samples[:n]).values()) >= margin)
    drawn = 0
    while wave := tally.next_wave(Counter(samples[:drawn]).values(), margin, drawn):
        drawn += wave
    assert drawn == next(decided, cap)


def test_tie_is_ranked_by_who_was_proposed_first():
    assert tally.ranked({"b": 2, "a": 2, "c": 3}) == ["c", "b", "a"]


@pytest.mark.parametrize(
    ("counts", "split", "scattered"),
    [
        ([], False, False),
        ([4, 1, 1], False, False),
        ([2, 5], True, False),
        ([20, 2], False, False),
        ([1, 1, 1], False, False),
        ([1] * 5, False, True),
        ([2, 1, 1, 1, 1], False, False),
    ],
)
def test_rival_is_told_from_stray_mistakes_and_from_free_text(counts, split, scattered):
    assert (tally.is_split(counts), tally.is_scattered(counts)) == (split, scattered)
