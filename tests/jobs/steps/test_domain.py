from fractions import Fraction

import pytest

from tachava import Illegal, InputError, Instructions
from tachava.state.errors import MissingFact, RedFlag

DOMAIN = Instructions()


def key(action, belief):
    return DOMAIN.key(action, DOMAIN.predict(belief, action))


def test_prediction_is_exact_and_leaves_the_belief_as_it_was():
    belief = {"total": Fraction(1, 10), "seen": []}
    predicted = DOMAIN.predict(belief, "total += 0.2\nseen.append(total)")
    assert predicted == {"total": Fraction(3, 10), "seen": [Fraction(3, 10)]}
    assert belief == {"total": Fraction(1, 10), "seen": []}
    assert DOMAIN.load(DOMAIN.dump(predicted)) == predicted


def test_actions_share_a_key_exactly_when_they_share_an_outcome():
    same = ["value = value + 10", "value = 10 + value", "value += 10.0", "value = 30 / 2"]
    assert len({key(action, {"value": 5}) for action in same}) == 1
    assert key("a = 1\nb = 2", {}) == key("b = 2\na = 1", {})
    other = ["value = 1", "value = '1'", "value = True", "value = [1]", "other = 1"]
    assert len({key(action, {"value": 5}) for action in other}) == len(other)


@pytest.mark.parametrize(
    ("text", "results"),
    [
        ("if value % 2: value += 3 else: value -= 1", [-1, 4, 1]),
        ("if value > 1: value = 7; elif value: value = 8; else: value = 9", [9, 8, 7]),
        ("if value: value = 'a else: b' else : value = 1 if value else 2", [2, *["a else: b"] * 2]),
    ],
)
def test_branches_on_one_line_are_read_as_they_are_meant(text, results):
    assert [DOMAIN.predict({"value": n}, DOMAIN.parse(text))["value"] for n in range(3)] == results


@pytest.mark.parametrize(
    "text", ["", "Add ten to it", "value = (1", "if value: a = 1 else: a = 2; b = 3"]
)
def test_text_that_is_not_python_is_a_red_flag(text):
    with pytest.raises(RedFlag):
        DOMAIN.parse(text)


@pytest.mark.parametrize("action", ["value + 10", "15", "value = 1 / 0", "value = double(value)"])
def test_action_that_stores_nothing_or_cannot_run_is_illegal(action):
    with pytest.raises(Illegal):
        DOMAIN.predict({"value": 5}, action)


@pytest.mark.parametrize(
    ("action", "question"),
    [('value += ask("How old?")', "How old"), ("value = value * rate", "rate")],
)
def test_action_that_needs_the_user_says_what_to_ask(action, question):
    with pytest.raises(MissingFact, match=question):
        DOMAIN.predict({"value": 5}, action)


def test_verifier_names_each_invariant_that_fails_or_cannot_be_evaluated():
    domain = Instructions({"a": 1}, ["a >= 0", "a < 10", "b == 1"])
    broken, unknown = domain.verify({"a": 1}, "a = -1", {"a": -1})
    assert "a >= 0" in broken and "b == 1" in unknown


@pytest.mark.parametrize(
    ("check", "pinned"),
    [
        ("a == 5", {"a"}),
        ("-5 == a and b == 'x' and c > 0", {"a", "b"}),
        ("a == b == [1, 2]", {"a", "b"}),
        ("a > 0", set()),
        ("a != 5", set()),
        ("a == b", set()),
        ("a + b == 5", set()),
        ("a == 5 or a == 6", set()),
        ("len(a) == 3", set()),
        ("a[0] == 3", set()),
    ],
)
def test_check_pins_only_the_variables_that_it_leaves_one_value(check, pinned):
    assert DOMAIN.pins(check) == pinned


def test_changed_names_the_new_the_altered_and_the_deleted():
    assert DOMAIN._fields.changed({"a": 1, "b": 2, "c": None}, {"a": 1, "b": 3, "d": None}) == {
        *"bcd"
    }


@pytest.mark.parametrize(
    ("step", "action", "assumed"),
    [
        ("Convert 100 USD to EUR", "value = 100 * 0.92", ["0.92"]),
        ("Add 1,250", "value = value + 1_250", []),
        ("Add 15%", "value = value * 1.15", []),
        ("Add seven", "value = 40 + 7", []),
        ("Add seven", "value = 47", ["47"]),
        ("Add a lot", "value = value + 1e6", ["1e6"]),
        ("Totaal € 4.904,94", "value = 4904.94", []),
        ("Totaal € 4.904,94", "value = 4904.95", ["4904.95"]),
        ("Add 1 234,50 € and CHF 2'500.-", "value = 1234.5 + 2500", []),
        ("Add Rs.1,23,456.00 and RM9.30", "value = 123456 + 9.3", []),
        ("Add 1.500 euros and $2.5 million", "value = 1500 + 2500000", []),
        ("合計１，２３４円", "value = 1234", []),
        (repr("Total\n1\u202f234,50\xa0€"), "value = 1234.5", []),
        (repr("Qty\n3\n150,00"), "value = 3150", ["3150"]),
    ],
)
def test_only_a_number_from_neither_the_step_nor_the_state_is_assumed(step, action, assumed):
    found = DOMAIN._fields.assumed({"value": 40}, action, step)
    assert [assumption.split()[0] for assumption in found] == assumed


def test_brief_stays_short_however_large_the_state():
    assert len(DOMAIN.brief({"rows": list(range(100_000)), "text": "x" * 100_000})) < 1000
    assert len(DOMAIN.brief({f"v{number}": 0 for number in range(5000)})) < 1000


@pytest.mark.parametrize(
    "arguments", [{"goal": "value =="}, {"invariants": ["a = 1"]}, {"state": {"a": object()}}]
)
def test_check_that_does_not_parse_or_an_unusable_state_is_refused(arguments):
    with pytest.raises(InputError):
        Instructions(**arguments)
