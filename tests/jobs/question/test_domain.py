import pytest

from tachava import Illegal, InputError
from tachava.jobs.question.domain import QuestionDomain
from tachava.state.errors import RedFlag


def key(answer):
    question = QuestionDomain()
    action = question.parse(answer)
    return question.key(action, question.predict(question.start(), action))


@pytest.mark.parametrize(
    "spellings",
    [
        ["Paris", " paris. ", "**Paris**", '"Paris".', "Paris!"],
        ["a horse", "The  Horse", "horse"],
        ["1000", "1,000", "$1,000.00", "1000.", "**1,000**"],
    ],
)
def test_spellings_of_one_answer_share_a_key(spellings):
    assert len({key(spelling) for spelling in spellings}) == 1


def test_different_answers_have_different_keys():
    answers = [
        "5",
        "-5",
        ".5",
        "1.5",
        "15",
        "1,5",
        "€5",
        "£5",
        "5%",
        "A",
        "C",
        "C++",
        "yes",
        "not yes",
    ]
    assert len({key(answer) for answer in answers}) == len(answers)


def test_answer_is_given_the_spelling_of_its_choice():
    question = QuestionDomain(["The Hague", "1", "1.0"])
    assert [question.parse(text) for text in ("hague.", "1.0", "1")] == ["The Hague", "1.0", "1"]


@pytest.mark.parametrize(("choices", "answer"), [((), " "), (("Yes", "No"), "Yes and no")])
def test_blank_or_unlisted_answer_is_a_red_flag(choices, answer):
    with pytest.raises(RedFlag):
        QuestionDomain(choices).parse(answer)


@pytest.mark.parametrize("choices", [["Yes", " "], ["Yes", "yes "]])
def test_empty_or_repeated_choice_is_refused(choices):
    with pytest.raises(InputError):
        QuestionDomain(choices)


def test_check_sees_a_number_as_an_exact_number_and_anything_else_as_text():
    question = QuestionDomain()
    assert question.holds("answer == 0.1 + 0.2", "$0.30")
    assert not question.holds("answer == 4 * 6", "10")
    assert question.holds("answer.startswith('Par')", "Paris")
    with pytest.raises(Illegal):
        question.holds("answer > 3", "Paris")


@pytest.mark.parametrize("answer", ["02134", "3.10", "1.000", "€12.50", "$3"])
def test_an_answer_stays_text_where_a_number_would_lose_something(answer):
    assert QuestionDomain().result(answer) == answer


def test_a_bare_number_is_a_number():
    assert [QuestionDomain().result(answer) for answer in ("0", "1,250", "-2.5")] == [0, 1250, -2.5]
