"""On a split vote the critics weigh the votes, and on a long job their weights are learned."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from scripted import Scripted, by_seat, choosing, objecting

from tachava import Settings, create_deliberation, create_solver

SIX_TO_THREE = "121211211"
FIVE_TO_FOUR = "121212121"


def decided(votes, critique, *, is_other=True, **profile):
    workers = Scripted(
        worker=by_seat(*votes), critique=critique, ruling=choosing("1", uphold=False)
    )
    critics = Scripted(critique=critique).profiled(**profile) if is_other else workers
    models = {
        "default": workers.seats(),
        "advocate": critics.seats() if is_other else workers.seats(),
    }
    if is_other:
        models["advocate"] = [m.model_copy(update={"model_name": "two"}) for m in critics.seats()]
    return create_deliberation(models).invoke({"task": "Which is it?"})


@pytest.mark.parametrize(
    ("votes", "is_other", "answer"),
    [
        (FIVE_TO_FOUR, True, "2"),
        (FIVE_TO_FOUR, False, "2"),
        (SIX_TO_THREE, True, "2"),
        (SIX_TO_THREE, False, "1"),
        ("21111", True, "1"),
    ],
)
def test_objections_cost_votes_and_another_models_cost_more(votes, is_other, answer):
    output = decided(votes, objecting("1"), is_other=is_other)
    assert output["answer"] == answer
    assert output["assurance"] == ("agreed" if answer == "1" else "unchecked")


@pytest.mark.parametrize("critique", [None, objecting(), objecting("1", quote="never said")])
def test_critics_who_tell_nothing_apart_or_invent_their_evidence_change_nothing(critique):
    assert decided(FIVE_TO_FOUR, critique)["answer"] == "1"


def test_an_untrusted_critic_has_no_weight():
    assert decided(FIVE_TO_FOUR, objecting("1"), trusted_critic=False)["answer"] == "1"


def test_a_vote_that_critics_will_weigh_stops_at_nine_samples():
    assert sum(decided("12" * 6, None)["votes"].values()) == 9


def job(critique, steps):
    """Each step splits: the right action wins easily, except in the last, where it is behind."""

    def worker(call):
        step = int(call.steps[0].split()[1])
        turn = turns[step] = turns.get(step, -1) + 1
        votes = "wrwrwrwwwwww" if step == steps else "rwrwrrrrrrrr"
        return f"value = value + {step}" if votes[turn % len(votes)] == "r" else "value = -1"

    turns = {}
    model = Scripted(worker=worker, critique=critique, ruling={"choice": "none"})
    settings = Settings(seed=1, margin=3, checks="none", max_repairs=0, rounds=0)
    solver = create_solver(model.seats(), settings=settings, checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    output = solver.invoke({"steps": [f"Add {n}" for n in range(1, steps + 1)]}, thread)
    return output["result"]["value"], solver.get_state(thread).values["memory"].get("critics")


def test_a_critic_who_has_told_winners_from_losers_comes_to_turn_a_split_vote():
    assert job(objecting("-1"), 1)[0] == -1
    value, records = job(objecting("-1"), 9)
    assert value == 45 and [record[:2] for record in records] == [[9, 8]] * 3


def test_each_critic_has_a_record_of_its_own():
    _, records = job(by_seat(objecting("-1"), objecting("+"), None), 4)
    assert sorted(records) == [[4, 1, 4, 3], [4, 3, 4, 1], [4, 4, 4, 4]]
