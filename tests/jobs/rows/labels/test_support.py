"""A correction turns only rows of which its labelled rows could be a sample."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from panels import answering, run, saved

from tachava.jobs.rows.labels.sample_tests import CommonTraits, is_plausible_sample

THINGS = ["kettle", "lamp", "chair", "table", "phone", "clock", "radio", "sofa", "stove", "desk"]


def order(rng, amount="", day="", region="", note="", things=THINGS):
    return "\n".join(
        [
            f"card order from acme shop: {' '.join(rng.sample(things, 2))} {note}".strip(),
            amount or f"{rng.uniform(5, 200):.2f}",
            day or f"2024-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
            region or rng.choice("bcd"),
        ]
    )


BIASES = {
    "large": lambda rng: {"amount": str(rng.randint(2000, 9000))},
    "just larger": lambda rng: {"amount": str(rng.randint(201, 900))},
    "thousands": lambda rng: {"amount": f"{rng.randint(5, 200)},000.00"},
    "negative": lambda rng: {"amount": f"-{rng.randint(5, 200)}"},
    "month": lambda rng: {"day": f"2023-06-{rng.randint(1, 28):02}"},
    "category": lambda rng: {"region": "a"},
    "categories": lambda rng: {"region": rng.choice("xy")},
    "word": lambda rng: {"note": "disputed"},
    "topic": lambda rng: {"things": ["lease", "licence", "patent", "contract"]},
}


def turned(labelled, others, unrelated=25):
    """The places in `others` that change, where the models said tech and the labels say legal."""
    logins = [f"login trouble {n}\n\n\n" for n in range(unrelated)]
    groups = ((others, None), (labelled, "legal"), (logins, "tech"))
    rows = [
        dict(zip(("text", "sum", "day", "region"), text.split("\n"), strict=True), mine=label)
        for texts, label in groups
        for text in texts
    ]
    job = {"outputs": {"team": ["legal", "tech"]}, "labels": {"team": "mine"}}
    run(answering("tech"), rows, {"strategy": "single"}, **job)
    return {place for place, team in enumerate(saved("team")[: len(others)]) if team == "legal"}


@pytest.mark.parametrize("bias", BIASES)
@pytest.mark.parametrize(("count", "unrelated"), [(3, 100), (5, 25), (10, 25), (20, 0), (20, 100)])
def test_labelled_rows_that_differ_as_a_group_turn_nothing(bias, count, unrelated):
    rng = random.Random(count)
    labelled = [order(rng, **BIASES[bias](rng)) for _ in range(count)]
    others = [order(rng) for _ in range(15 if count == 3 or not unrelated else 60)]
    assert not turned(labelled, others, unrelated)


@pytest.mark.parametrize("count", [5, 10, 20])
def test_labels_drawn_at_random_turn_the_rest(count):
    rng = random.Random(count)
    draws = ([order(rng) for _ in range(count + 60)] for _ in range(5))
    assert np.median([len(turned(rows[:count], rows[count:])) for rows in draws]) >= 54


@pytest.mark.parametrize("bias", ["large", "negative", "month", "category"])
def test_one_row_unlike_the_labelled_ones_stays_while_the_rest_turn(bias):
    rng = random.Random(1)
    rows = [order(rng, **BIASES[bias](rng)) for _ in range(50)]
    found = turned(rows[:20], [order(rng), *rows[20:]])
    assert 0 not in found and len(found) >= 27


def test_a_random_sample_is_seldom_taken_for_a_biased_one():
    rng = random.Random(1)
    draws = ([order(rng) for _ in range(30)] for _ in range(100))
    assert sum(is_plausible_sample(rows[:6], rows[6:]) for rows in draws) >= 96


@given(st.lists(st.text("ab 019.,'-$\n٣"), min_size=1), st.lists(st.text("abc 1\n")))
def test_rows_have_what_they_share(texts, others):
    assert all(map(CommonTraits(texts, others).covers, texts))
