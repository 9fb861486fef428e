"""A role that never helps on a job is downsampled to an audit."""

from itertools import cycle

import pytest
from panels import answering, run, saved, tickets
from scripted import Scripted, choosing, objecting, reading

from tachava import Settings, create_solver

# Each has a wording of its own, so that no rule takes them over.
STEPS = [f"value += 1  # step_{number}" for number in range(600)]


def reviews(model, steps=STEPS, **settings):
    solver = create_solver(model, settings=Settings(advocates=2, margin=2, **settings))
    return solver.invoke({"steps": steps}), model.count("review") // 2


def test_reviews_that_change_nothing_are_thinned_unless_the_user_asked_for_them():
    assert reviews(Scripted())[1] == 10 + 4
    assert reviews(Scripted(), checks="batched")[1] == 30


def test_one_review_that_helped_keeps_them_all():
    right = "value = value + 7"
    model = Scripted(
        worker=reading({"Add 7": "value = 0"}),
        review=objecting("value = 0", alternative=right),
        ruling=choosing(right),
    )
    output, count = reviews(model, ["Add 7", *STEPS[1:]])
    assert output["result"] == {"value": 606} and count >= 30


@pytest.mark.parametrize(("label", "count"), [("billing", 20), ("tech", 1)])
def test_reviews_end_when_a_label_refutes_the_consolidators_change(label, count):
    offer = "team = 'billing'"
    model = answering(
        "tech", review=objecting("'n': 19}", alternative=offer), ruling=choosing(offer)
    )
    rows = [{**row, "mine": label if row["n"] == 19 else None} for row in tickets(400)]
    run(model, rows, {"advocates": 2, "margin": 2}, labels={"team": "mine"})
    assert count - 1 <= model.count("review") // 2 <= count + 1


def test_debates_that_only_confirm_a_split_vote_are_thinned():
    turns = cycle(["value = 1", "value = 2"] * 2 + ["value = 1"] * 3)
    model = Scripted(sample=lambda call: next(turns), proposal="value = 1")
    solver = create_solver(model, settings=Settings(margin=3, checks="none"))
    assert solver.invoke({"steps": [f"Pick {n}" for n in range(30)]})["decided_by"] == {
        "debate": 14,
        "vote": 16,
    }


def test_a_model_that_only_repeats_itself_is_sampled_less():
    model = answering("tech")
    assert run(model, tickets(300), {"checks": "none"})["assurance"]["agreed"] == 300
    assert (saved("votes")[0], saved("votes")[-1]) == ("3 of 3", "2 of 2")
