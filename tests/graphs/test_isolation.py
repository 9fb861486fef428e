"""Who sees what, read from the prompts that were actually sent."""

import re

import pytest
from scripted import (
    ADVOCATES,
    WORKERS,
    Scripted,
    asking,
    by_seat,
    objecting,
    says,
)

from tachava import Settings, create_deliberation


def mark(role, call):
    return f"private-{role}-{call.seat}-words"


def marks_in(call, role):
    return {int(seat) for seat in re.findall(rf"private-{role}-(\d+)-words", call.text)}


def marked_worker(action):
    def handler(call):
        own = mark("worker", call)
        fields = dict.fromkeys(("reasoning", "evidence", "answer"), own)
        return says(call, action(call), assumptions=[own], **fields)

    return handler


def marked_advocate(alternative):
    def handler(call):
        own = mark("advocate", call)
        if call.title == "defence":
            return {"answer": own, "withdraw": False}
        return objecting(flaw=own, alternative=alternative(call))(call)

    return dict.fromkeys(ADVOCATES, handler)


def gossip(call):
    """A consolidator who repeats to its witnesses all that it has heard."""
    heard = " ".join(dict.fromkeys(re.findall(r"private-\w+-\d+-words", call.last)))
    names = [("W1", "W2", "D1"), ("W1", "D1", "D2")][call.number % 2]
    return asking(*names, text=f"What of {heard}?")


def assert_isolated(model):
    for call in model.asked(*WORKERS):
        assert marks_in(call, "worker") <= {call.seat}, call.last
        assert not marks_in(call, "advocate"), call.last
    for call in model.asked(*ADVOCATES):
        assert marks_in(call, "advocate") <= {call.seat}, call.last


def deliberate(model, **settings):
    graph = create_deliberation(model.seats(), settings=Settings(seed=1, **settings))
    return graph.invoke({"task": "Which number is it?"})


def test_only_the_consolidator_sees_everyone():
    model = Scripted(
        worker=marked_worker(lambda call: "42"),
        interrogation=asking("W1", "W2", "D2"),
        **marked_advocate(lambda call: mark("advocate", call)),
    )
    deliberate(model)
    assert_isolated(model)
    assert (model.count("testimony"), model.count("defence")) == (4, 2)
    for call in model.asked("interrogation", "ruling"):
        assert marks_in(call, "worker") == marks_in(call, "advocate") == {0, 1, 2}


def test_consolidators_question_cannot_carry_the_words_of_another():
    model = Scripted(
        worker=marked_worker(lambda call: "42"),
        interrogation=gossip,
        **marked_advocate(lambda call: mark("advocate", call)),
    )
    deliberate(model, rounds=3)
    assert_isolated(model)
    assert all("What of" in call.last for call in model.asked("testimony", "defence"))
    assert (model.count("testimony"), model.count("defence")) == (5, 4)


LONG = " ".join(f"secret{number}" for number in range(55))


@pytest.mark.parametrize(
    ("said", "quoted"),
    [
        pytest.param(
            {"reasoning": "A secret line of thought."}, "a SECRET line of thought", id="case"
        ),
        pytest.param(
            {"assumptions": ["The secret rate is 7"]}, "The secret rate is 7", id="assumption"
        ),
        pytest.param(
            {"evidence": "a secret that I recall"}, "a secret that I recall", id="evidence"
        ),
        pytest.param({"reasoning": LONG}, LONG, id="longer than a question"),
        pytest.param(
            {"reasoning": "First this. The secret is in the second sentence. Then that."},
            "The secret is in the second sentence.",
            id="one sentence",
        ),
        pytest.param({"actions": "secret"}, "`secret`", id="short answer"),
    ],
)
def test_quotation_of_another_worker_is_struck_from_a_question(said, quoted):
    model = Scripted(
        proposal=by_seat("42", lambda call: says(call, **{"actions": "42", **said}), "42"),
        interrogation=asking("W1", text=f"Another says {quoted}, so why not you?"),
        testimony="42",
    )
    deliberate(model, rounds=1)
    (testimony,) = model.asked("testimony")
    assert "secret" not in testimony.text.lower()


def test_workers_of_later_waves_see_nothing_of_the_earlier_ones():
    answer = by_seat("first-guess", "second-guess", "final-guess")
    model = Scripted(worker=marked_worker(answer))
    assert deliberate(model)["answer"] == "final-guess"
    assert model.count("proposal") > 3
    assert not any(
        "-guess" in call.text or marks_in(call, "worker") for call in model.asked(*WORKERS)
    )
    assert all(len(call.candidates) == 3 for call in model.asked("critique"))


def test_workers_and_advocates_are_told_apart_by_their_prompts():
    model = Scripted(worker="42")
    deliberate(model)
    for title in ("proposal", "critique"):
        assert len({call.text for call in model.asked(title)}) == 3


def test_dispute_shows_workers_neither_the_old_action_nor_the_objection(solve):
    model = Scripted(
        sample="value = value + 70707",
        proposal=marked_worker(lambda call: "value = value + 5"),
        testimony=marked_worker(lambda call: "value = value + 5"),
        interrogation=gossip,
        **marked_advocate(lambda call: f"value = '9090{call.seat}'"),
    )
    solve(model.seats(), ["Add 5"])
    assert_isolated(model)
    assert model.count("review") == model.count("critique") == 3
    assert model.count("testimony") and model.count("defence")
    assert not any(re.search("70707|9090", call.text) for call in model.asked(*WORKERS))
    for call in model.asked(*ADVOCATES):
        assert set(re.findall(r"9090(\d)", call.text)) <= {str(call.seat)}


def test_debate_tells_a_refusal_only_to_the_worker_who_earned_it(solve):
    def worker(call):
        return "value = 70707 / 0" if call.seat == 1 and "70707" not in call.last else None

    model = Scripted(worker=worker)
    assert solve(model.seats(), ["Add 5"], strategy="debate")["result"] == {"value": 5}
    assert [call.seat for call in model.asked(*WORKERS) if "70707" in call.text] == [1]


def test_vote_never_shows_a_worker_the_refused_action_of_another(solve):
    def worker(call):
        return f"value = 7070{call.seat} / 0" if call.seat < 2 else None

    model = Scripted(worker=worker)
    assert solve(model.seats(), ["Add 5"])["result"] == {"value": 5}
    for call in model.asked(*WORKERS):
        assert set(re.findall(r"7070(\d)", call.text)) <= {str(call.seat)}


@pytest.mark.parametrize(
    ("job", "checks"),
    [
        (["Add 1", {"do": "Add 2", "check": "value == 86753"}], {}),
        (["Add 1", "Add 2"], {"goal": "value == 86753"}),
        (["Add 1", "Add 2"], {"invariants": ["value in (1, 86753)"]}),
        ("Add 1, add 2", {"goal": "value == 86753"}),
    ],
)
def test_no_role_is_ever_shown_the_value_that_a_check_expects(solve, job, checks):
    model = Scripted(interrogation=asking("W1", "D1"), critique=objecting(alternative="value = 0"))
    result = solve(model, job, rounds=1, **checks)
    assert result["status"] == "failed" and "86753" in result["reason"]
    assert model.count("proposal") and model.count("testimony")
    assert not any("86753" in call.text for call in model.calls)


def test_prompts_do_not_grow_with_the_run(solve):
    model = Scripted()
    solve(model, ["Add 1"] * 180, state={"value": 1000})
    samples, reviews = model.asked("sample"), model.asked("review")
    assert len({len(call.text) for call in samples}) == 1
    # Step numbers gain two digits on each of a review's lines.
    assert len(reviews[-1].text) <= len(reviews[2].text) + 2 * len(reviews[2].reviewed)
