import math
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tachava.sandbox.python import execute, holds
from tachava.state.values import normalise, to_json

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=80)
numbers = (st.fractions() | st.integers(-(10**300), 10**300) | st.integers(-9, 9)).map(normalise)


def value_of(expression, **variables):
    return execute(f"result = {expression}", variables)["result"]


def test_a_tenth_added_a_thousand_times_is_a_hundred():
    state = execute("for i in range(1000): value += 0.1", {"value": 0})
    assert repr(state) == "{'value': 100}"


def test_a_third_survives_from_one_step_to_the_next():
    assert execute("value = value * 3", execute("value /= 3", {"value": 10})) == {"value": 10}


@pytest.mark.parametrize(
    "claim",
    [
        "1/3*3 == 1 and int(10/3*3) == 10 and 0.1 + 0.2 == 0.3",
        "10**60 + 0.1 - 10**60 == 0.1",
        "0.100000000000000000000000000001 > 0.1 and 1e-400 > 0",
        "2 ** -1 == 0.5 and pow(2, -2) == 0.25 and pow(2, 5, 7) == 4",
        "float('0.1') == 1/10 and float('-1.5e2') == -150",
        "[1, 2, 3][4 / 2] == 3 and len(range(10 / 2)) == 5",
        "[round(2.5), round(-2.5), round(2.675, 2), round(1250, -2)] == [3, -3, 2.68, 1300]",
        "f'{2.675:.2f} {0.5:.0f} {1234.5:,} {1/8:.0%} {0.5!r:>4}' == '2.68 1 1,234.5 13%  0.5'",
        "f'{10**30 + 1:.1f}' == '1000000000000000000000000000001.0'",
        "f'{1/3:.40f}' == '0.' + '3' * 40",
        "'{:.1f} {x}'.format(0.25, x=1/8) == '0.3 0.125' and '%.2f' % 0.5 == '0.50'",
        "str(0.1 + 0.2) == '0.3' and str([0.5]) == '[0.5]'",
        "sqrt(1/4) == 0.5 and 8 ** (1/3) == 2 and math.sqrt(10**400) == 10**200",
        "0 < abs(sqrt(2) ** 2 - 2) < 1e-28",
        "math.log(1000, 10) == 3 and 3.14 < math.pi < 3.15",
        "floor(-0.5) == -1 and ceil(0.5) == 1 and math.factorial(5) == 120",
        "0.5 in [1/2] and {0.5: 'x'}[1/2] == 'x' and len({0.5, 1/2}) == 1",
        "not 1 < 0.5 < 1/0",
        "min(float('inf'), 0.5) == 0.5 and max([], default=0) == 0",
        "isinstance(0.5, float) and isinstance(1, (int, float))",
        "list(map(float, ['0.1'])) == [0.1]",
        "len(str(10**5000)) == 5001 and int('-1' + '0' * 5000) == -(10**5000)",
    ],
)
def test_arithmetic_is_as_on_paper(claim):
    assert holds(claim, {})


@seeded
@given(numbers, numbers.filter(bool), st.integers(-3, 3))
def test_operators_agree_with_fractions(a, b, n):
    expression = (
        "[a + b, a - b, a * b, a / b, a // b, a % b, divmod(a, b), b ** n, -a, abs(a), int(a / b),"
        " math.floor(a / 2), math.ceil(a), a < b, a <= a, a == b, a != b, a >= b, bool(a)]"
    )
    expected = eval(expression, {"a": Fraction(a), "b": Fraction(b), "n": n, "math": math})
    assert repr(value_of(expression, a=a, b=b, n=n)) == repr(normalise(expected))


@seeded
@given(st.lists(numbers, min_size=1, max_size=6))
def test_ordering_agrees_with_fractions(xs):
    xs = [*xs, xs[0] + Fraction(1, 10**90)]
    expression = (
        "[sum(xs), min(xs), max(*xs), sorted(xs), max(xs, key=abs),"
        " sorted(enumerate(xs), key=lambda p: (-p[1], p[0]), reverse=True)]"
    )
    assert value_of(expression, xs=xs) == normalise(eval(expression, {"xs": xs}))


@seeded
@given(numbers, st.integers(-2, 4))
def test_round_takes_halves_away_from_zero(x, places):
    unit = Fraction(10) ** -places
    expected = math.floor(abs(x) / unit + Fraction(1, 2)) * unit * (-1 if x < 0 else 1)
    assert value_of("round(x, places)", x=x, places=places) == expected


@seeded
@given(numbers)
def test_a_number_reads_the_same_in_text_as_in_the_result(x):
    assert Fraction(value_of("str(x)", x=x)) == Fraction(to_json(x))


@seeded
@given(numbers, st.integers(2, 5))
def test_roots_of_perfect_powers_are_exact(x, n):
    assert value_of("(x ** n) ** (1 / n)", x=abs(x), n=n) == abs(x)


def test_division_in_place_evaluates_its_target_once():
    state = execute("xs[order.pop()] /= 2; xs.sort()", {"xs": [1, 1], "order": [0, 1]})
    assert state == {"xs": [Fraction(1, 2), 1], "order": [0]}


def test_imported_number_types_are_the_same_exact_numbers():
    code = (
        "from decimal import Decimal\nfrom fractions import Fraction\n"
        "import json, statistics as s\nfrom math import sqrt as root\n"
        "x = [Decimal('0.1') + Fraction(2, 5), s.mean([0, 1]), s.median([0, 1]), root(0.25)]\n"
        "x += json.loads(json.dumps([0.5]))"
    )
    assert execute(code, {}) == {"x": [Fraction(1, 2)] * 5}
