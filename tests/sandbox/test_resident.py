"""A function that stays loaded is as exact, and as confined, as any other code."""

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tachava.sandbox import python, sessions


def test_it_computes_exactly_on_fresh_inputs_through_a_change_of_session(monkeypatch):
    monkeypatch.setattr(sessions, "CALLS_PER_SESSION", 3)
    code = "import math\ndef f(x):\n    return [x + 0.1, math.floor(x)]"
    found = [python.evaluate_resident(code, "f(x)", {"x": Fraction(n, 5)}) for n in range(8)]
    assert found == [[Fraction(2 * n + 1, 10), n // 5] for n in range(8)]


@pytest.mark.parametrize("fault", ["open('f').read()", "1 // 0", "f(x)", "[0] * 10**10"])
def test_a_fault_costs_one_call(fault):
    code = f"def f(x):\n    return {fault} if x else 7"
    with pytest.raises(python.CodeError):
        python.evaluate_resident(code, "f(x)", {"x": 1})
    assert python.evaluate_resident(code, "f(x)", {"x": 0}) == 7


NAMES = st.sampled_from(["a", "b", "sum", "_c"])
TERMS = st.recursive(
    NAMES | st.sampled_from(["0", "3", "0.1", "'x'", "[1, 2]", "a[0]"]),
    lambda terms: st.builds(
        "({} {} {})".format, terms, st.sampled_from([*"+-*/%<", "//", "==", "and"]), terms
    ),
    max_leaves=3,
)
FORMS = ["{0} = {1}", "{0} += {1}", "if {1}: {0} = 1", "{0}[0] = {1}", "a, {0} = {1}, 2"]
LINES = st.builds(str.format, st.sampled_from(FORMS), NAMES, TERMS)
VALUES = st.sampled_from([0, 7, Fraction(1, 3), "y", [4, 5]])


@given(st.lists(LINES, min_size=1, max_size=2), st.dictionaries(NAMES, VALUES, min_size=2))
def test_code_in_the_shared_session_does_what_it_would_do_alone(lines, variables):
    def outcome(execute):
        try:
            return list(execute("\n".join(lines), variables).items())
        except python.CodeError as error:
            return type(error), str(error)

    assert outcome(python.execute_resident) == outcome(python.execute)


def test_a_variable_of_earlier_code_cannot_be_read():
    assert python.execute_resident("secret = 1", {}) == {"secret": 1}
    assert python.execute_resident("if a: secret = 2", {"a": 0}) == {"a": 0}
    with pytest.raises(python.UnknownName):
        python.execute_resident("a = secret", {"a": 0})
