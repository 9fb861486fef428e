import json
import random
import threading
from collections import Counter

import pytest
from langchain_core.messages import AIMessage
from scripted import Parallel, Scripted, by_seat, in_turn

from tachava import InputError, Settings, create_vote

QUESTION = {"task": "What is six times seven?"}
WRONG = json.dumps({"reasoning": "", "actions": ["41"]})


def vote(model, given=QUESTION, **settings):
    return create_vote(model, settings=Settings(seed=1, **settings)).invoke(given)


def one_at_a_time(answers, margin):
    counts = Counter()
    for drawn, answer in enumerate(answers, 1):
        counts[answer] += 1
        first, second = [*sorted(counts.values(), reverse=True), 0][:2]
        if first - second >= margin:
            return answer, drawn
    raise AssertionError("the answers ran out")


def test_unanimous_vote_takes_as_many_samples_as_the_margin():
    result = vote(Scripted(worker="42"), margin=4)
    assert (result["status"], result["answer"], result["votes"]) == ("succeeded", "42", {"42": 4})
    assert result["usage"]["calls"] == 4


@pytest.mark.parametrize("seed", range(12))
def test_waves_draw_exactly_as_many_samples_as_sequential_voting(seed):
    margin = 2 + seed % 3
    answers = random.Random(seed).choices(["42", "41", "40"], [6, 3, 1], k=32)
    model = Scripted(worker=by_seat(*answers))
    result = vote(model.seats(32), margin=margin)
    assert (result["answer"], len(model.calls)) == one_at_a_time(answers, margin)


def test_vote_goes_on_after_a_scattered_start():
    answers = ["1", "2", "3", "4", "5", "42", "42", "42"]
    assert vote(Scripted(worker=in_turn(*answers)), margin=2)["answer"] == "42"


def test_wave_runs_at_once():
    together = threading.Barrier(8, timeout=30)
    model = Parallel(worker=lambda call: (together.wait(), "42")[1])
    assert vote(model, margin=8)["votes"] == {"42": 8}


@pytest.mark.parametrize(
    "spoiled",
    [
        pytest.param(AIMessage("It is 41."), id="prose"),
        pytest.param(AIMessage(WRONG[:-2]), id="malformed"),
        pytest.param(AIMessage(WRONG, response_metadata={"finish_reason": "length"}), id="cut-off"),
        pytest.param({"reasoning": "", "actions": "41"}, id="no list"),
        pytest.param({"reasoning": "", "actions": [41]}, id="no text"),
        pytest.param({"reasoning": "", "actions": [" "]}, id="blank"),
    ],
)
def test_red_flagged_replies_are_paid_for_and_never_counted(spoiled):
    result = vote(Scripted(worker=in_turn(spoiled, spoiled, spoiled, "42")), margin=2)
    assert (result["votes"], result["usage"]["calls"]) == ({"42": 2}, 5)


@pytest.mark.parametrize(("limit", "answer"), [(None, "41"), (750, "42")])
def test_a_long_reply_is_thrown_away_only_under_a_limit_of_the_users(limit, answer):
    model = Scripted(
        worker=in_turn({"reasoning": "and so on " * 700, "actions": ["41"]}, "42", "42", "41")
    )
    assert vote(model, margin=1 if limit is None else 2, max_reply_tokens=limit)["answer"] == answer


def test_vote_without_a_quorum_fails_and_gives_no_answer():
    result = vote(Scripted(worker=lambda call: ["41", "42"][call.number % 2]), margin=3)
    assert (result["status"], result["answer"]) == ("failed", None)
    assert result["votes"] == {"41": 12, "42": 12}
    assert "No quorum" in result["reason"]


def test_sentences_that_all_differ_give_the_most_typical_one_and_say_so():
    said = ["Nobody can ever tell", *(f"The sea is salty from rocks, {n}" for n in "abcdefgh")]
    result = vote(Scripted(worker=in_turn(*said)))
    assert result["status"] == "succeeded" and result["answer"].startswith("The sea")
    assert "unchecked" in result["reason"] and result["usage"]["calls"] <= 6


def test_vote_of_nothing_but_red_flags_says_what_they_were():
    result = vote(Scripted(worker=AIMessage("")))
    assert (result["status"], result["votes"]) == ("failed", {})
    assert "empty" in result["reason"]


def test_spellings_of_one_answer_vote_together():
    result = vote(Scripted(worker=in_turn("1,000", "1000.0", "$1000")), margin=3)
    assert list(result["votes"].values()) == [3]


def test_only_a_listed_choice_can_win():
    model = Scripted(worker=in_turn("maybe", "maybe", "maybe", "YES"))
    result = vote(model, {"task": "Is it so?", "choices": ["Yes", "No"]}, margin=2)
    assert result["votes"] == {"Yes": 2}
    assert model.calls[0].schema["properties"]["actions"]["items"]["enum"] == ["Yes", "No"]


def test_every_sample_has_its_own_seed_and_a_second_run_repeats_them():
    first, second = Scripted(worker="42"), Scripted(worker="42")
    vote(first, margin=5), vote(second, margin=5)
    assert len({call.seed for call in first.calls}) == 5
    assert {call.seed for call in first.calls} == {call.seed for call in second.calls}


def test_spent_budget_ends_the_vote_without_a_guess():
    model = Scripted(worker="42")
    result = vote(model, margin=5, max_calls=3)
    assert (result["answer"], result["votes"], len(model.calls)) == (None, {"42": 3}, 3)
    assert "max_calls" in result["reason"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"task": "  "}, "empty"),
        ({"messages": []}, "empty"),
        ({"task": 7}, "must be text"),
        ({"task": "x" * 10_000_001}, "limit"),
        ({"task": "Which?", "choices": "ab"}, "must be a list"),
        ({"task": "Which?", "choices": ["a", "A"]}, "same"),
    ],
)
def test_bad_question_is_refused_before_any_call(given, message):
    model = Scripted()
    with pytest.raises(InputError, match=message):
        vote(model, given)
    assert not model.calls
