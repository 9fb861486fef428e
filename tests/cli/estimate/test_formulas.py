import math
import random
from functools import cache
from itertools import combinations
from typing import ClassVar

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from tachava import InputError, Settings, create_vote
from tachava.cli.estimate.formulas import SilentErrors, estimate

TWENTY_DISKS = 2**20 - 1
ARTICLE = SilentErrors(accuracy=0.965, steps=12, silent=0.6, trip=0.22, recall=0.75)


@pytest.mark.parametrize(
    ("error", "k"),
    [(0.0018, 3), (0.0022, 3), (0.004, 4), (0.0358, 6), (0.1839, 12), (0.2342, 15), (0.3571, 29)],
)
def test_k_is_the_one_that_maker_published(error, k):
    assert estimate(1 - error, TWENTY_DISKS, 0.95).k == k


def test_makers_run_takes_three_calls_a_step():
    assert estimate(0.9978, TWENTY_DISKS, 0.95).calls / TWENTY_DISKS == pytest.approx(
        3.013, abs=1e-3
    )


@pytest.mark.parametrize(("accuracy", "k"), [(0.6, 40), (0.7, 19)])
def test_a_poor_model_needs_a_large_k_for_a_million_steps(accuracy, k):
    assert estimate(accuracy, 10**6, 0.9).k == k


def test_a_perfect_model_needs_one_call_a_step():
    found = estimate(1, 50, 0.999)
    assert (found.k, found.calls, found.success) == (1, 50, 1)


@pytest.mark.parametrize(
    ("arguments", "flag"),
    [
        ((0.5, 10, 0.9), "--accuracy"),
        ((99, 10, 0.9), "--accuracy"),
        ((math.nan, 10, 0.9), "--accuracy"),
        ((0.9, 10, 1), "--target"),
        ((0.9, 0, 0.9), "--steps"),
    ],
)
def test_a_number_out_of_range_is_named(arguments, flag):
    with pytest.raises(InputError, match=flag):
        estimate(*arguments)


@pytest.mark.parametrize(
    ("checks", "wrong", "success"),
    [
        ((), 7.7, 77.5),
        ((1, 2, 3), 7.6, 81.0),
        ((3, 7, 11), 2.6, 81.2),
        ((12,), 1.7, 78.8),
        ((11, 12), 0.7, 80.0),
        (range(1, 13), 0.7, 93.9),
    ],
)
def test_the_published_placements_of_checks_are_reproduced(checks, wrong, success):
    rates = ARTICLE.rates(checks)
    assert 100 * rates.confidently_wrong == pytest.approx(wrong, abs=0.35)
    assert 100 * rates.success == pytest.approx(success, abs=0.35)


@pytest.mark.parametrize(("silent", "trip", "success"), [(0.2, 0.35, 0.919), (0.85, 0.05, 0.696)])
def test_strict_tools_succeed_more_often_than_permissive_ones(silent, trip, success):
    assert SilentErrors(0.965, 12, silent, trip).rates().success == pytest.approx(success, abs=1e-3)


def test_the_tail_stops_wrong_results_but_success_needs_every_step():
    assert ARTICLE.best_tails() == {"confidently_wrong": 2, "success": 12}


shares = st.floats(0, 1)


@given(shares, shares, shares, shares, st.integers(0, 6))
def test_no_placement_beats_the_tail(accuracy, silent, trip, recall, count):
    job = SilentErrors(accuracy, 6, silent, trip, recall)
    tail = job.tail(count)
    for checks in combinations(range(1, 7), count):
        rates = job.rates(checks)
        assert rates.success == pytest.approx(tail.success, abs=1e-9)
        assert rates.confidently_wrong >= tail.confidently_wrong - 1e-4


class Coin(BaseChatModel):
    serial: ClassVar[bool] = True
    accepts_request_options: ClassVar[bool] = True

    @property
    def _llm_type(self):
        return "coin"

    def _generate(self, messages, stop=None, run_manager=None, seed=None, **options):
        answer = "right" if random.Random(seed).random() < 0.75 else "wrong"
        return ChatResult(
            generations=[ChatGeneration(message=AIMessage(f'{{"actions": ["{answer}"]}}'))]
        )


@cache
def jobs():
    """150 jobs of four steps, each step decided by the real vote graph at k = 2."""
    vote = create_vote(Coin())
    results = [
        vote.invoke({"task": "Which?"}, context=Settings(margin=2, seed=seed, strategy="vote"))
        for seed in range(600)
    ]
    return [results[start : start + 4] for start in range(0, 600, 4)]


def three_sigma(share):
    return pytest.approx(share, abs=3 * math.sqrt(share * (1 - share) / len(jobs())))


def test_the_estimate_matches_the_real_vote_graph():
    expected = estimate(0.75, 4, 0.6)
    assert expected.k == 2
    solved = [all(step["answer"] == "right" for step in job) for job in jobs()]
    calls = [sum(step["usage"]["calls"] for step in job) for job in jobs()]
    assert sum(solved) / len(solved) == three_sigma(expected.success)
    assert sum(calls) / len(calls) == pytest.approx(expected.calls, rel=0.08)


def test_the_silent_error_rates_match_jobs_decided_by_the_real_vote_graph():
    job, checks, rng = (
        SilentErrors(accuracy=0.9, steps=4, silent=0.8, trip=0.2, recall=0.5),
        {3},
        random.Random(1),
    )

    def outcome(steps):
        corrupt = False
        for number, step in enumerate(steps, 1):
            noticed = number in checks and rng.random() < job.recall
            if corrupt and (noticed or rng.random() < job.trip):
                return "failed"
            corrupt |= step["answer"] != "right" and rng.random() < job.silent and not noticed
        return "wrong" if corrupt else "success"

    outcomes = [outcome(steps) for steps in jobs() for _ in range(20)]
    rates = job.rates(checks)
    assert outcomes.count("success") / len(outcomes) == three_sigma(rates.success)
    assert outcomes.count("wrong") / len(outcomes) == three_sigma(rates.confidently_wrong)
