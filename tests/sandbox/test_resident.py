"""A function that stays loaded is as exact, and as confined, as any other code."""

from fractions import Fraction

import pytest

from tachava.sandbox import python, resident


def test_it_computes_exactly_on_fresh_inputs_through_a_change_of_session(monkeypatch):
    monkeypatch.setattr(resident, "CALLS_A_SESSION", 3)
    code = "import math\ndef f(x):\n    return [x + 0.1, math.floor(x)]"
    found = [resident.evaluate(code, "f(x)", {"x": Fraction(n, 5)}) for n in range(8)]
    assert found == [[Fraction(2 * n + 1, 10), n // 5] for n in range(8)]


@pytest.mark.parametrize("fault", ["open('f').read()", "1 // 0", "f(x)", "[0] * 10**10"])
def test_a_fault_costs_one_call(fault):
    code = f"def f(x):\n    return {fault} if x else 7"
    with pytest.raises(python.CodeError):
        resident.evaluate(code, "f(x)", {"x": 1})
    assert resident.evaluate(code, "f(x)", {"x": 0}) == 7
