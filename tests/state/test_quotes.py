import pytest
from hypothesis import given
from hypothesis import strategies as st

from tachava.state.quotes import find_quote

TEXT = """9.2 The Customer shall indem-
nify the Provider’s staff against all claims, **without  limit**.
9.3 The ﬁrst fee is €1,000.50 – and the Provider shall not be liable for third-party loss of −5."""


@pytest.mark.parametrize(
    "quote",
    [
        "indemnify ... without limit",
        "indemnify…without limit",
        "indemnify . . . without limit",
        "indemnify [...] without limit",
        "... shall indemnify ...",
        "[t]he Customer shall indemnify [them] against all claims",
        "THE PROVIDER'S STAFF",
        "“against all claims, without limit.”",
        "the first fee is €1,000.50 - and",
        "third party loss of -5",
        'Clause 9.2 says "without limit", and 9.3 "shall not be liable"',
    ],
)
def test_a_quotation_is_found_however_it_is_typed(quote):
    assert find_quote(quote, TEXT)


@pytest.mark.parametrize(
    "quote",
    [
        "",
        "...",
        "shall be liable",
        "without limit ... indemnify",
        "indemnify ... up to the fees",
        "fee is €1,000",
        "000.50",
        "fee is $1,000.50",
        "the fee of -1,000.50",
        'It says "without limit" and "free of charge"',
    ],
)
def test_what_the_text_does_not_say_is_not_found(quote):
    assert find_quote(quote, TEXT) is None


def test_the_passage_has_the_words_that_an_ellipsis_hid():
    assert find_quote("Provider shall ... be liable", TEXT) == "Provider shall not be liable"


def test_the_nearest_parts_are_taken_and_far_ones_stay_apart():
    filler = " and so on" * 100
    assert find_quote("pay ... now", f"pay{filler} pay me now") == "pay me now"
    assert find_quote("pay ... now", f"pay{filler} now") == "pay … now"


def test_a_script_without_spaces_and_brackets_that_are_in_the_text():
    assert find_quote("无限……责任", "客户承担无限赔偿责任。") == "无限赔偿责任"
    assert find_quote("[urgent]", "Subject: [URGENT] refund")


@given(st.lists(st.text("abcé", min_size=1, max_size=6), min_size=2, max_size=30), st.data())
def test_any_words_in_their_order_are_found(words, data):
    places = sorted(data.draw(st.sets(st.integers(0, len(words) - 1), min_size=1)))
    assert find_quote(" ... ".join(words[n].upper() for n in places), "\n".join(words))


@given(st.text(), st.text())
def test_no_text_raises(quote, text):
    assert find_quote(quote, text) != ""
