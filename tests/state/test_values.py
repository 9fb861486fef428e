import datetime
import json
import sys
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from tachava.state.values import canonical, dump, load, normalise, plain, show, to_json

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
keys = st.text(max_size=3) | st.integers(-9, 9) | st.just("$")
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.fractions() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=8,
).map(normalise)


@pytest.mark.parametrize(
    ("data", "value"),
    [
        (0.1, Fraction(1, 10)),
        (2.0, 2),
        (1e22, 10**22),
        (Decimal("1.50"), Fraction(3, 2)),
        (Fraction(4, 2), 2),
        (True, True),
        ((1, (0.5,)), [1, [Fraction(1, 2)]]),
        ({1: datetime.date(2024, 1, 31)}, {1: "2024-01-31"}),
    ],
)
def test_python_data_becomes_an_exact_value(data, value):
    assert repr(normalise(data)) == repr(value)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (float("nan"), "finite"),
        (float("inf"), "finite"),
        (Decimal("1e999999999"), "digits"),
        (b"x", "bytes"),
        ({0.5: 1}, "key"),
        ("\ud800", "surrogate"),
        (["x" * 1_000_000] * 51, "characters"),
        ([[None] * 1001] * 1000, "items"),
    ],
    ids=lambda _: "",
)
def test_what_cannot_be_a_value_is_refused_with_its_cause(data, cause):
    with pytest.raises(ValueError, match=cause):
        normalise(data)


def test_data_that_contains_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(ValueError, match="nested"):
        normalise(loop)


@seeded
@given(values)
def test_dump_is_lossless_ascii_json(value):
    text = dump(value)
    json.loads(text)
    assert text.isascii() and "\0" not in text
    assert repr(load(text)) == repr(value)


def test_long_integers_need_no_change_to_the_interpreters_limit():
    limit, number = sys.get_int_max_str_digits(), 10**5000
    assert load(dump([number, Fraction(1, number)])) == [number, Fraction(1, number)]
    assert to_json(number) == "1" + "0" * 5000
    assert show(number, 5) == "10000... (5,001 digits)"
    assert plain(number) == number
    assert sys.get_int_max_str_digits() == limit


def test_canonical_text_ignores_key_order_and_nothing_else():
    assert canonical({"a": {1: 1, "b": 2}, "c": 3}) == canonical({"c": 3, "a": {"b": 2, 1: 1}})
    different = [1, True, "1", [1], {1: 1}, {"1": 1}, Fraction(1, 3), {"$": "1/3"}]
    assert len({canonical(value) for value in different}) == len(different)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (Fraction(1, 10), "0.1"),
        (0.1, "0.1"),
        (1e-7, "0.0000001"),
        (Decimal("1E+3"), "1000"),
        (Fraction(-2, 3), "-0." + "6" * 29 + "7"),
        (10**60 + Fraction(1, 10), "1" + "0" * 60 + ".1"),
        (10**40 + Fraction(1, 3), "1" + "0" * 40 + ".3333333333"),
    ],
)
def test_json_prints_numbers_in_full(value, text):
    assert to_json(value) == text


@pytest.mark.parametrize("indent", [None, 2])
def test_json_is_laid_out_as_usual(indent):
    data = {"a": [1, {"b": None}, []], "é": {}, 3: True}
    assert to_json(data, indent) == json.dumps(data, indent=indent, ensure_ascii=False)


@seeded
@given(values)
def test_plain_values_survive_the_checkpointer(value):
    serializer = JsonPlusSerializer()
    assert serializer.loads_typed(serializer.dumps_typed(plain(value))) == plain(value)


def test_plain_uses_a_float_only_where_it_prints_exactly():
    given_values = [Fraction(1, 10), Fraction(1, 3), 2**63 - 1, 2**63, 10**400 + Fraction(1, 2)]
    assert [type(x) for x in plain(given_values)] == [float, Decimal, int, Decimal, Decimal]


def test_show_writes_literals_and_says_the_size_of_what_it_cuts():
    assert show({"a": [Fraction(1, 2), Fraction(1, 3), None]}) == "{'a': [0.5, 1/3, None]}"
    assert show([12345] * 1000, 18) == "[12345, 12345, ...] (1,000 items)"
    assert show("x" * 500, 4) == "'xxx...' (500 characters)"
    assert show(Fraction(3**500 + 1, 3**501)) == "about 0.333333333333333"
