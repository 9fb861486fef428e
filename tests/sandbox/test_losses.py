import pytest
from hypothesis import given
from hypothesis import strategies as st

from tachava.sandbox import python
from tachava.sandbox.losses import lost


@pytest.mark.parametrize(
    ("action", "names"),
    [
        ("x = x + 5; y -= x", ""),
        ("x = (x - 32) * 5 / 9", ""),
        ("x += row['amount']", ""),
        ("x['a'] *= 2", ""),
        ("x = 'a' + x", ""),
        ("x.append(y)", ""),
        ("x = x - x + 3", "x"),
        ("x = x * y", "x"),
        ("x = x ** 2", "x"),
        ("x = abs(x)", "x"),
        ("x //= 2", "x"),
        ("x = x + 3 if x % 2 else x - 1", "x"),
        ("x['a'] = 2", "x"),
        ("x.sort()", "x"),
        ("y = x.pop()", "xy"),
        ("y += x.pop()", "x"),
        ("if y > 1: x += 1", "x"),
    ],
)
def test_a_variable_is_lost_unless_its_change_can_be_undone(action, names):
    assert lost(action) == set(names)


formulas = st.recursive(
    st.sampled_from(["x", "x", "y", "0", "1", "2", "0.5"]),
    lambda part: st.builds("({} {} {})".format, part, st.sampled_from("+-*/%"), part),
    max_leaves=6,
)


@given(formulas, st.integers(-3, 3))
def test_what_is_not_lost_takes_different_values_to_different_values(formula, y):
    if not lost(action := f"x = {formula}"):
        try:
            outcomes = {python.execute(action, {"x": x, "y": y})["x"] for x in range(-3, 4)}
        except python.CodeError:
            return
        assert len(outcomes) == 7
