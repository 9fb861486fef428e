"""Lists, records and numbers that are right each time, and seldom written alike."""

import itertools
import random
from fractions import Fraction
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from panels import THREAD, answering, tickets
from pydantic import BaseModel
from scripted import Parallel, Scripted

from tachava import Rows, Settings, create_solver
from tachava.jobs.rows.comparison import strict_key, unordered_key

TAGS = ["red", "big", "old", "car"]


class Verdict(BaseModel):
    team: Literal["billing", "tech"]
    why: str


def decide(models, kind, count=1, **outputs):
    rows = Rows(tickets(count), outputs={"out": kind, **outputs}, on_unresolved="flag")
    solver = create_solver(models, domain=rows, settings=Settings(seed=1))
    return solver.invoke({"task": "Do it."}, THREAD), rows.records()


def saying(answer, kind=Scripted, **more):
    """`answer` is given the row's number, and a generator that differs from call to call."""

    def worker(call):
        outputs = {"out": answer(call.row["n"], random.Random(f"{call.seed} {call.row}")), **more}
        return "; ".join(f"{name} = {value!r}" for name, value in outputs.items())

    def sample(call):
        if "actions" in call.schema["properties"]["row_1"]["properties"]:
            return worker(call)
        rng = random.Random(f"{call.seed} {call.row}")
        return {"row_1": {"out": answer(call.row["n"], rng), **more}}

    return kind(worker=worker, sample=sample)


def in_turn(*answers):
    turns = itertools.cycle(answers)
    return saying(lambda n, rng: next(turns))


def shuffled(n, rng):
    return rng.sample([*TAGS, f"tag{n}"], 5)


def reason(n, rng):
    return f"Ticket {n} is about the app, on reading {rng.randrange(10**6)}"


@pytest.mark.parametrize(
    ("kind", "answer", "gist"),
    [
        (list, shuffled, sorted),
        (list[str], shuffled, sorted),
        (list[int], lambda n, rng: rng.sample(range(n, n + 5), 5), sorted),
        (dict[str, list[str]], lambda n, rng: {"a": shuffled(n, rng)}, lambda v: sorted(v["a"])),
        (
            list[str],
            lambda n, rng: [reason(n, rng) for _ in range(rng.randint(2, 4))],
            lambda points: points[0].partition(",")[0],
        ),
        (list[str], lambda n, rng: [f"tag{n}", f"word{rng.randrange(10**6)}"], lambda v: v[0]),
        (
            Verdict,
            lambda n, rng: {"team": "tech", "why": reason(n, rng)},
            lambda v: (v["team"], v["why"].partition(",")[0]),
        ),
    ],
)
def test_answers_that_vary_in_order_or_wording_get_every_row_through(kind, answer, gist):
    output, rows = decide(model := saying(answer, Parallel), kind, 24)
    assert output["status"] == "succeeded" and output["assurance"]["unchecked"] == 24
    assert [gist(r["out"]) for r in rows] == [gist(answer(n, random.Random(0))) for n in range(24)]
    assert len(model.calls) <= 6 * 24 and not model.count("proposal")


def test_a_varying_list_leaves_the_vote_on_the_output_beside_it():
    _, (row,) = decide(saying(shuffled, urgent=True), list[str], urgent=bool)
    assert (sorted(row["out"]), row["urgent"]) == (sorted([*TAGS, "tag0"]), True)


def test_an_order_on_which_the_samples_agree_wins_over_a_slip():
    _, (row,) = decide(in_turn(TAGS[::-1], *[TAGS] * 9), list[str])
    assert (row["out"], row["assurance"]) == (TAGS, "agreed")


def test_the_commonest_order_is_taken_and_never_a_sample_with_other_items():
    wrong, other = ["red", "big", "old", "cat"], TAGS[::-1]
    _, (row,) = decide(in_turn(wrong, other, TAGS, TAGS, sorted(TAGS)), list[str])
    assert (row["out"], row["assurance"]) == (TAGS, "unchecked")


def test_the_firm_fields_of_a_record_are_still_voted_on():
    teams = itertools.chain(["billing"], itertools.repeat("tech"))
    model = saying(lambda n, rng: {"team": next(teams), "why": reason(n, rng)})
    assert decide(model, Verdict)[1][0]["out"]["team"] == "tech"


def test_lists_of_numbers_that_differ_are_not_settled():
    _, (row,) = decide(saying(lambda n, rng: [rng.randrange(10**6)]), list[int])
    assert row["assurance"] == "flagged"


def test_a_panel_whose_members_each_have_their_own_order_decides_the_row():
    panel = [answering({"out": order}) for order in (TAGS, TAGS[::-1], sorted(TAGS))]
    _, (row,) = decide({"default": panel[0], "worker": panel}, list[str])
    assert (sorted(row["out"]), row["assurance"]) == (sorted(TAGS), "unchecked")


@pytest.mark.parametrize(
    ("answers", "assurance"),
    [
        ((0.3, 0.1 + 0.2, 0.29999999999999993), "agreed"),
        ((0.333333333333, 0.33333333333, 1 / 3), "unchecked"),
    ],
)
def test_numbers_that_differ_in_their_last_digits_are_one_answer(answers, assurance):
    _, (row,) = decide(model := in_turn(*answers), float)
    assert row["out"] in answers and row["assurance"] == assurance and model.count("sample") <= 5


@given(st.integers(-(10**30), 10**30))
def test_amounts_that_differ_by_a_cent_are_never_alike(cents):
    first, second = (Fraction(n, 100) for n in (cents, cents + 1))
    assert strict_key(first) != strict_key(second)
    assert unordered_key(first, ()) != unordered_key(second, ())


@given(st.lists(st.integers() | st.text() | st.lists(st.integers())), st.randoms())
def test_only_the_strict_key_sees_order(items, rng):
    other = rng.sample(items, len(items))
    assert unordered_key(items, ()) == unordered_key(other, ())
    assert (strict_key(items) == strict_key(other)) == (items == other)
