from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tachava.jobs.steps import numerals

UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
TENS = "twenty thirty forty fifty sixty seventy eighty ninety"


def in_words(number):
    for size, name in [
        (10**9, "billion"),
        (10**6, "million"),
        (1000, "thousand"),
        (100, "hundred"),
    ]:
        if number >= size:
            count, rest = divmod(number, size)
            joint = " and " if rest < 100 else " "
            return f"{in_words(count)} {name}" + (joint + in_words(rest) if rest else "")
    if number < 20:
        return UNITS.split()[number]
    return TENS.split()[number // 10 - 2] + (f"-{in_words(number % 10)}" if number % 10 else "")


@given(st.integers(0, 10**30), st.sampled_from(["Add {}.", "({:,})", "pay ${:,}, then", "-{}kg"]))
def test_integer_is_found_however_it_is_punctuated(number, wording):
    assert number in numerals.written(wording.format(number))


@given(st.decimals(0, 10**9, places=4))
def test_decimal_is_read_exactly(number):
    for spelling in (f"{number:f}", f"{number:,f}", f"{number:f}".replace(".", ",")):
        assert Fraction(number) in numerals.written(f"Add {spelling}.")


@given(st.integers(0, 10**12 - 1))
def test_number_in_words_is_found(number):
    assert number in numerals.written(f"Add {in_words(number).capitalize()} to it")


@given(st.text("0123456789٣²½.,%- ahundredtwo") | st.text())
def test_any_text_can_be_read_and_gives_all_that_it_writes(text):
    assert numerals.written(text) <= numerals.given(text)


@given(st.integers(3, 10**6), st.integers(3, 10**6))
def test_number_that_is_not_in_the_text_is_not_given(number, other):
    assert (other in numerals.given(f"Add {number}")) == (other == number)


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("Take 3,4,5", "4"),
        ("Add .5", "1/2"),
        ("two dozen eggs", "24"),
        ("Tripled", "3"),
        ("a tenfold rise", "10"),
        ("three quarters", "4"),
        ("Divide by 8", "0.125"),
        ("Add 15%", "1.15"),
        ("15 per cent off", "0.85"),
        ("Halve it", "0.5"),
    ],
)
def test_number_that_only_restates_the_text_is_given(text, number):
    assert Fraction(number) in numerals.given(text)


def test_digits_in_a_name_are_no_number():
    assert numerals.numerals("Copy x1 to row_22") == {}


def test_numeral_too_long_to_convert_is_passed_over():
    assert numerals.written(f"Add {'9' * 5000} and 7") == {7}


@pytest.mark.parametrize("spelling", ["4.904,94", "4 904,94", "4'904.94", "4,904.94"])
def test_plan_that_spells_a_number_otherwise_has_not_left_it_out(spelling):
    assert numerals.left_out(f"Add € {spelling}", "Add 4904.94") == []
    assert numerals.left_out(f"Add € {spelling}", "Add 17") != []
