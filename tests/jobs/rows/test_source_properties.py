"""What holds for every value and every text, by generated cases."""

import datetime
import re
import unicodedata
from fractions import Fraction

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tachava.jobs.rows.source_text import SourceText
from tachava.jobs.steps.number_spellings import NumberReader

seeded = settings(derandomize=True, deadline=None, max_examples=200)
CENTS = st.integers(0, 10**13)
MARKS = st.sampled_from([",.", ".,", " ,", "'.", "\u202f,", "\u00a0.", ".", ","])
FRAMES = st.sampled_from(
    ["{}", "Total: {}.", "€ {}\n7", "RM{}", "7\t{}\t7", "7  {} EUR", "({})", "合計{}円", "|{}|"]
)
ZEROS = st.sampled_from("0٠۰०０")
DATES = st.dates(datetime.date(1950, 1, 1), datetime.date(2049, 12, 31))
DATE_FORMS = st.sampled_from(
    [
        *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y", "%m/%d/%y", "%Y-%m-%d", "%Y%m%d"),
        *("%d %B %Y", "%b %d, %Y", "%d-%b-%y", "%Y年%m月%d日"),
    ]
)
WORDS = st.lists(st.text("abcxyzéüßжя", min_size=1, max_size=8), min_size=1, max_size=6)
NOISE = st.text("0123456789012  ..,,-/:()%'$\nxeRMmay年ﬁß\u0301\u00ad", max_size=40) | st.text()


def amount(cents, marks, zero="0"):
    spelling = f"{cents // 100:,}".replace(",", marks[:-1]) + f"{marks[-1]}{cents % 100:02}"
    return spelling.translate({ord("0") + digit: ord(zero) + digit for digit in range(10)})


@seeded
@given(CENTS, MARKS, FRAMES, ZEROS)
def test_an_amount_is_found_whole_in_every_convention(cents, marks, frame, zero):
    spelling = amount(cents, marks, zero)
    assume(cents != 700)
    assert SourceText(frame.format(spelling)).find(Fraction(cents, 100))["text"] == spelling


@seeded
@given(CENTS, MARKS, FRAMES, st.integers(0, 14), st.integers(1, 9))
def test_an_amount_with_one_digit_changed_is_not_found(cents, marks, frame, place, step):
    digit = cents // 10**place % 10
    other = cents + ((digit + step) % 10 - digit) * 10**place
    assume(other != 700)
    source = SourceText(frame.format(amount(cents, marks)))
    assert source.find(Fraction(other, 100)) is None
    assert source.find(amount(other, marks)) is None


@seeded
@given(st.lists(CENTS, min_size=2, max_size=5), MARKS, st.sampled_from(["\t", "  ", "\n", " | "]))
def test_cells_of_a_table_are_read_as_they_are_and_as_nothing_else(cells, marks, gap):
    text = gap.join(amount(cents, marks) for cents in cells)
    assert [number.value * 100 for number in NumberReader(text)] == cells


@seeded
@given(NOISE)
def test_search_for_a_number_agrees_with_reading_all_of_them(text):
    reader = NumberReader(text)
    read = {number.value for number in reader if abs(number.value) < 10**30}
    read = {number for number in read if number.denominator < 10**30}
    assert all(any(reader.places(number)) for number in read)
    pieces = {
        Fraction(piece) for size in "123" for piece in re.findall(f"(?=([0-9]{{{size}}}))", text)
    }
    assert not any(any(reader.places(number)) for number in pieces - read)


@seeded
@given(st.text("019", min_size=2, max_size=6), st.sampled_from(["", ".09", ".50"]))
def test_no_run_of_a_numbers_digits_passes_for_a_number(whole, cents):
    spelling = f"1{whole}{cents}"
    source, ends = SourceText(f"Total {spelling}"), range(len(spelling) + 1)
    pieces = {Fraction(spelling[a:b]) for a in ends for b in ends if spelling[a:b].strip(".")}
    assert {piece for piece in pieces if source.find(piece)} == {Fraction(spelling)}


@seeded
@given(DATES, DATE_FORMS, st.integers(-400, 400))
def test_a_date_is_found_and_only_a_reordering_passes_for_it(date, form, days):
    spelling = date.strftime(form)
    source, other = SourceText(f"Date: {spelling} 10:15"), date + datetime.timedelta(days)
    assert source.find(date)["text"] == spelling
    parts = [sorted((own.year % 100, own.month, own.day)) for own in (date, other)]
    assert parts[0] == parts[1] or source.find(other) is None


@seeded
@given(WORDS, st.sampled_from([" ", "\n", ",\r\n", "\u00a0 "]), st.integers(0, 700), st.booleans())
def test_words_are_found_at_their_offset_in_the_original(words, gap, lead, is_decomposed):
    spelling = unicodedata.normalize("NFD" if is_decomposed else "NFC", gap.join(words).upper())
    before = "ﬃ\u200b½" * lead + " "
    source = SourceText(f"{before}{spelling}.").find(" ".join(words))
    assert (source["start"], source["text"]) == (len(before), spelling)


@seeded
@given(st.text("ab12 -.,\n", max_size=30), st.text("ab12 -.", min_size=1, max_size=5))
def test_a_text_is_only_found_with_its_own_letters_and_digits(text, value):
    if source := SourceText(text).find(value):
        assert re.sub(r"\W", "", source["text"]) == re.sub(r"\W", "", value) != ""


@seeded
@given(NOISE, NOISE | st.integers() | st.fractions() | st.dates(), NOISE)
def test_any_value_can_be_looked_up_in_any_text(text, value, near):
    if source := SourceText(text).find(value, near):
        assert text[source["start"] : source["end"]] == source["text"] != ""


@seeded
@given(NOISE)
def test_a_text_with_a_letter_or_digit_is_found_in_itself(text):
    assume(re.search("[a-z0-9]", text))
    assert SourceText(text).find(text)
