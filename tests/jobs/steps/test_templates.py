"""Wordings, their templates, and the tracing of branches."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tachava.jobs.steps.templates import filled, is_numbered, masked, templates, wording
from tachava.sandbox import branches, python
from tachava.state.rules import LEAST_RATE, audit_rate, is_drawn


def carried_over(action, step, other):
    assert wording(step)[0] == wording(other)[0]
    return [filled(template, wording(other)[1]) for template in templates(action, step)]


@pytest.mark.parametrize(
    ("action", "step", "other", "expected"),
    [
        ("value += 5", "Add 5", "Add 1,250.5", "value += 1250.5"),
        ("value += 5", "Day 4: Add 5", "Day 6: Add  7", "value += 7"),
        ("value *= 1.15", "Add 15%", "Add 8%", "value *= (1 + 8 / 100)"),
        ("é = 'é'; n -= 3", "Lose 3 now.", "Lose 40 now.", "é = 'é'; n -= 40"),
        ("names.append('Al')", 'Put "Al" in', 'Put "O\'Neil" in', 'names.append("O\'Neil")'),
        ("kg += 5", "Load 5kg", "Load 6kg", "kg += 6"),
        ("x1 += 2", "Raise x1 by 2", "Raise x1 by 9", "x1 += 9"),
    ],
)
def test_a_template_takes_another_steps_numbers_and_texts(action, step, other, expected):
    assert carried_over(action, step, other)[0] == expected


@pytest.mark.parametrize(
    ("one", "other"),
    [("Add 5", "Add -5"), ("Add 1,5", "Add 2,5"), ("Raise x1", "Raise x2"), ("Add 5", 'Add "5"')],
)
def test_steps_that_differ_in_more_than_a_plain_number_have_their_own_wordings(one, other):
    assert wording(one)[0] != wording(other)[0]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Till 1: add 5", "Till 2: add 5"),
        ("Withdraw 9000. Then add 5", "Deposit 9000. Then add 5"),
        ("3) Add 5", "4) Add 5"),
        ("Append a b", "Append a  b"),
    ],
)
def test_no_word_or_number_of_a_step_is_dropped(one, other):
    assert wording(one) != wording(other)


def test_only_a_steps_own_place_in_the_list_is_numbering():
    assert all(is_numbered(f"{label} Add 5", 16) for label in ("17.", "17)", "Step 17:", "#17:"))
    assert not any(is_numbered(f"{label} Add 5", 16) for label in ("18.", "Day 17:", "17.5:"))


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ("kg += n2 * (3 if n2 > 5 else 4)", ["kg += 8.5 * (3 if 8.5 > 5 else 4)"]),
        ("kg += n2.real", ["kg += (8.5).real"]),
        ("n2 = 1; kg += n2", []),
        ("label = f'{n2}'", []),
    ],
)
def test_a_number_that_the_writer_saw_as_a_name_is_filled_in_only_there(action, expected):
    step, names = "In bay 7 load 5kg", {1: "n2"}
    assert masked(step, names) == "In bay 7 load n2 kg"
    assert [filled(code, ("7", "8.5")) for code in templates(action, step, names)] == expected


def test_a_literal_that_may_be_there_by_chance_is_read_both_ways():
    found = carried_over("v += 2 if v % 2 else 0", "Add 2 if odd", "Add 7 if odd")
    assert "v += 7 if v % 2 else 0" in found and "v += 7 if v % 7 else 0" in found
    assert "v += 2 if v % 2 else 0" not in found


@given(st.text(st.characters(codec="utf-8", exclude_characters='"\u27e8'), max_size=30))
def test_a_quoted_text_stays_text(text):
    (action,) = carried_over("value = 'a'", 'Set it to "a"', f'Set it to "{text}"')
    assert eval(action.removeprefix("value = ")) == text


@given(st.text(max_size=60))
def test_any_step_has_a_wording_that_its_own_slots_fill(step):
    for template in templates("value += 1", step):
        assert filled(template, wording(step)[1]).startswith("value += ")


@given(st.integers(-20, 20), st.integers(-20, 20))
def test_traced_code_does_the_same_and_tells_its_branches(a, b):
    code = "é = [n for n in range(3) if n > a]\nif(a > 0 and b > 0 or not a):\n    b = b or 0.1"
    program, tests = branches.traced(code)
    after = python.execute(program, {"a": a, "b": b})
    taken = after.pop(branches.TAKEN)
    assert after == python.execute(code, {"a": a, "b": b}) and tests == 5
    assert (2 in taken) == ((a > 0 and b > 0) or not a) != (-2 in taken)


def test_audits_are_drawn_at_their_rate_which_falls_to_a_floor():
    assert 400 < sum(is_drawn("seed", step, 0.01) for step in range(50_000)) < 600
    assert audit_rate(0) > audit_rate(100) > audit_rate(10**6) == LEAST_RATE
