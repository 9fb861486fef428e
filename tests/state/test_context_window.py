import pytest
from hypothesis import given
from hypothesis import strategies as st

from tachava.state.context_window import ContextWindow, excerpt, tokens_in
from tachava.state.profile import SMALL_MODEL, Profile, common, profile_from

TEXTS = st.builds(str.__mul__, st.text("ab 1,é語\n", min_size=1, max_size=12), st.integers(1, 900))
SIZES = st.integers(256, 4000)


def window_of(tokens, system=""):
    return ContextWindow(lambda: Profile(max_input_tokens=tokens), system=system)


@given(TEXTS, st.integers(40, 2000))
def test_an_excerpt_fits_and_says_how_much_is_missing(text, tokens):
    short = excerpt(text, tokens)
    assert tokens_in(short) <= tokens
    if short != text:
        start, rest = short.split("[… ")
        count, end = rest.split(" characters left out …]")
        assert text.startswith(start) and text.endswith(end)
        assert len(start) + int(count.replace(",", "")) + len(end) == len(text)


@given(st.lists(TEXTS, max_size=30), SIZES)
def test_texts_are_whole_if_they_fit_and_otherwise_fit_and_are_listed(texts, tokens):
    window = window_of(tokens)
    shown = window.fit_all([(text, f"text {n}") for n, text in enumerate(texts)])
    if sum(map(tokens_in, texts)) <= window.profile.prompt_tokens:
        assert (shown, window.shortened) == (texts, [])
    else:
        assert sum(map(tokens_in, shown)) <= window.profile.prompt_tokens
        assert window.shortened and "left out" in "".join(shown)


def test_the_longest_text_is_shortened_and_short_ones_stay():
    window = window_of(1000)
    shown = window.fit_all([("A fact.", "first"), ("word " * 2000, "second"), ("Hi.", "third")])
    assert (shown[0], shown[2], window.shortened) == ("A fact.", "Hi.", ["second"])


def test_the_system_prompt_takes_its_share_of_the_window():
    text = "word " * 400
    assert window_of(1000).fits(text) and not window_of(1000, system=text).fits(text)


@pytest.mark.parametrize("size", [3, 500, 5000])
def test_a_value_is_listed_only_if_it_was_cut(size):
    window, value = window_of(4000), [*range(size)]
    shown = window.show(value, "the list")
    assert (shown == str(value)) == (size < 5000) == (window.shortened == [])


def test_later_layers_of_a_profile_win_and_unknown_limits_keep_the_default():
    own = {"max_input_tokens": 9000, "max_output_tokens": 0, "image_inputs": False, "name": "m"}
    assert profile_from(own, None, {"max_input_tokens": 500}) == Profile(500, image_inputs=False)


def test_a_prompt_for_several_models_suits_the_least_able():
    small = profile_from({"max_input_tokens": 8000}, SMALL_MODEL)
    assert common([Profile(), small]) == small
