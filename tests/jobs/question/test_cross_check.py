import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import Scripted, in_turn

from tachava import Settings, create_deliberation
from tachava.jobs.question.cross_check import says
from tachava.state.values import to_json


def programs(*codes):
    return in_turn(*({"program": code.splitlines()} for code in codes))


def asked(model, choices=None, **settings):
    graph = create_deliberation(model, settings=Settings(seed=1, **settings))
    return graph.invoke({"task": "How many?", "choices": choices})


def preferring(answer):
    return lambda call: {"better": "A" if answer in call.last.split("Reply B")[0] else "B"}


def test_one_sample_of_each_channel_is_enough_when_they_agree():
    model = Scripted(program=programs("answer = 3 * 4"), worker="$12.00")
    output = asked(model)
    assert (output["answer"], output["usage"]["calls"], output["dissent"]) == ("12", 2, [])
    assert output["channels"]["agreed"]
    assert output["channels"]["program"] == {"answer": "12", "working": "answer = 3 * 4"}


def test_a_program_that_names_its_result_otherwise_still_counts():
    output = asked(Scripted(program=programs("boxes = 3\neggs = boxes * 4"), worker="12"))
    assert (output["channels"]["program"]["answer"], output["usage"]["calls"]) == ("12", 2)


def test_the_answer_is_rounded_as_the_words_are():
    output = asked(Scripted(program=programs("answer = 100 / 3"), worker="$33.33"))
    assert (output["answer"], output["votes"], output["dissent"]) == ("33.33", {"33.33": 2}, [])


def test_neither_channel_sees_the_other():
    model = Scripted(program=programs("answer = 3 * 4111"), worker="777")
    asked(model)
    assert not any("777" in call.text for call in model.asked("program"))
    assert not any("4111" in call.text or "12333" in call.text for call in model.asked("sample"))


def test_agreement_of_the_two_outweighs_more_samples_of_one():
    model = Scripted(program=programs("answer = 3 + 4"), worker=in_turn("9", "9", "7"))
    output = asked(model)
    assert (output["answer"], output["channels"]["agreed"]) == ("7", True)


@pytest.mark.parametrize(("preference", "answer"), [("Answer: 9", "9"), ("gives: 7", "7")])
def test_the_consolidator_reads_both_workings_where_they_never_meet(preference, answer):
    model = Scripted(
        program=programs("answer = 3 + 4"), worker="9", preference=preferring(preference)
    )
    output = asked(model)
    assert (output["answer"], output["decided_by"]) == (answer, {"debate": 1})
    assert not output["channels"]["agreed"]
    assert output["dissent"] == ["The working in words and the program did not agree."]


def test_a_consolidator_that_goes_by_order_leaves_the_plurality():
    model = Scripted(program=programs("answer = 3 + 4", "answer = 1 + 1"), worker="9")
    output = asked(model)
    assert (output["answer"], output["decided_by"], model.count("preference")) == (
        "9",
        {"vote": 1},
        2,
    )


def test_the_expert_settles_a_split_unseen():
    expert = Scripted(worker="8")
    output = asked(
        {"worker": Scripted(program=programs("answer = 3 + 4"), worker="9"), "expert": expert}
    )
    assert (output["answer"], output["decided_by"], len(expert.calls)) == ("8", {"expert": 1}, 1)


def test_a_program_that_only_states_the_answer_is_no_second_channel():
    model = Scripted(program=programs("x = 9\nanswer = x"), worker="9")
    output = asked(model)
    assert (output["answer"], output["channels"], model.count("program")) == ("9", None, 1)


@pytest.mark.parametrize(
    "bad", ["answer = 1 / 0", "answer = (", "print(1 + 1)", "open('f').read()"]
)
def test_a_program_that_fails_is_written_again(bad):
    output = asked(Scripted(program=programs(bad, "answer = 3 + 4"), worker="7"))
    assert (output["answer"], output["usage"]["calls"]) == ("7", 3)


@pytest.mark.parametrize(
    ("code", "choices", "answer"),
    [
        ("answer = 1 < 2", ["yes", "no"], "yes"),
        ("answer = 1 > 2", ["True", "False"], "False"),
        ("answer = ['red', 'blue'][1]", ["a red ball", "a blue ball"], "a blue ball"),
        ("answer = sorted('ba')", None, "a, b"),
    ],
)
def test_a_programs_value_is_put_as_an_answer(code, choices, answer):
    output = asked(Scripted(program=programs(code), worker=answer), choices)
    assert (output["answer"], output["channels"]["agreed"]) == (answer, True)


@pytest.mark.parametrize(
    ("words", "computed", "same"),
    [
        ("1,250 pounds", "1250", True),
        ("3.33", "3.3333333333", True),
        ("3", "3.4", False),
        ("5", "-5", False),
        ("-$5", "5", False),
        ("-$5", "-5", True),
        ("5 or 6", "5", False),
        ("Monday.", "monday", True),
        ("1, -2", "1, 2", False),
    ],
)
def test_what_counts_as_the_same_answer(words, computed, same):
    assert says(words, computed) is same


@given(st.fractions(-(10**9), 10**9, max_denominator=1000), st.integers(1, 10**6))
def test_a_number_states_itself_and_no_other(number, gap):
    assert says(f"about {to_json(number)} km", to_json(number))
    assert not says(to_json(number + gap), to_json(number))
