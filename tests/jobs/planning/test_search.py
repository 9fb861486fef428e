"""A goal with many ways to it, in domains that are not PDDL."""

import random
import re

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from scripted import Scripted, in_turn

from tachava import Domain, Illegal, Settings, create_solver
from tachava.jobs.planning.whole_plan import MOST_JOINED, MOST_PLANS, Move, Routes
from tachava.storage.journal import Journal

DOORS = {
    "hall": ["cellar", "stairs", "lift"],
    "cellar": ["vault", "hall"],
    "vault": ["tunnel"],
    "tunnel": ["exit"],
    "stairs": ["attic", "hall"],
    "lift": ["attic"],
    "attic": ["roof"],
    "roof": ["exit"],
    "exit": ["hall"],
}
WAY = ["stairs", "attic", "roof", "exit"]


class Maze(Domain[str]):
    rules, task, goal, backtracks = "Name the next room.", "Find the exit.", "exit", True

    def __init__(self, doors=DOORS, steps=10, unsafe=()):
        self.doors, self.step_budget, self.unsafe = doors, steps, unsafe

    def start(self):
        return "hall"

    def brief(self, belief):
        return f"In: {belief}"

    def predict(self, belief, action):
        if action not in self.doors[belief]:
            raise Illegal("no door leads there")
        return action

    def verify(self, belief, action, predicted):
        return ["it is unsafe"] if predicted in self.unsafe else []

    def holds(self, check, belief):
        return belief == check


def corridor(length):
    rooms = ["hall", *(f"r{n}" for n in range(1, length)), "exit"]
    return rooms, Maze({a: [b] for a, b in zip(rooms, [*rooms[1:], "hall"], strict=True)}, length)


def room(call):
    return re.search(r"^In: (\w+)", call.last, re.MULTILINE)[1]


def most(call):
    return call.schema["properties"]["actions"]["maxItems"]


class Solved:
    def __init__(self, worker, domain=None, **settings):
        self.model, self.config = Scripted(worker=worker), {"configurable": {"thread_id": "t"}}
        self.store = InMemoryStore()
        self.solver = create_solver(
            self.model,
            domain=domain or Maze(),
            settings=Settings(seed=1, **settings),
            checkpointer=InMemorySaver(),
            store=self.store,
        )
        self.output = self.solver.invoke({}, self.config)
        self.calls = self.model.calls

    @property
    def steps(self):
        head = self.solver.get_state(self.config).values["head"]
        return list(Journal(self.store, self.output["run_id"]).steps(head))

    @property
    def way(self):
        assert self.output["status"] == "succeeded"
        return [step.action for step in self.steps]


def test_a_valid_plan_costs_one_call_and_is_verified():
    run = Solved(WAY)
    assert (run.way, len(run.calls), run.output["assurance"]["verified"]) == (WAY, 1, 4)
    assert "whole plan" in run.calls[0].last and most(run.calls[0]) == 10


@pytest.mark.parametrize(
    "plan",
    [
        ["cellar", "hall", *WAY],
        [*WAY, "hall", "nowhere"],
        ["stairs", "vault", "attic", "roof", "exit"],
        [*WAY, ""],
    ],
    ids=["a loop", "past the goal", "a refused action", "an unreadable one"],
)
def test_what_a_plan_does_not_need_is_left_out(plan):
    run = Solved(plan)
    assert (run.way, len(run.calls)) == (WAY, 1)


def test_the_next_plan_starts_where_one_failed_and_is_told_why():
    run = Solved(in_turn(["stairs", "attic", "exit"], ["roof", "exit"]))
    assert (run.way, room(run.calls[1])) == (WAY, "attic")
    assert run.calls[1].last.endswith("Refused: `exit`: no door leads there")


def test_the_end_of_one_failed_plan_completes_another():
    run = Solved(in_turn(["roof", "exit"], ["lift", "attic"]))
    assert (run.way, len(run.calls)) == (["lift", "attic", "roof", "exit"], 2)


def test_a_plan_that_leads_nowhere_is_left_without_a_rollback():
    run = Solved(in_turn(["cellar", "vault"], ["nowhere"], WAY))
    assert (run.way, run.output["rollbacks"], len(run.calls)) == (WAY, 0, 3)
    assert "`cellar, vault`: it does not reach the goal" in run.calls[2].last


@pytest.mark.parametrize("domain", [Maze(unsafe=["roof"]), Maze(steps=3)])
def test_a_plan_is_not_taken_against_the_verifier_or_the_limit_of_steps(domain):
    run = Solved(lambda call: WAY[["hall", *WAY].index(room(call)) :], domain)
    assert run.output["status"] == "failed"


def test_a_valid_plan_is_taken_through_a_dead_end():
    def worker(call):
        if "`cellar`: it leads to a dead end" in call.last:
            return ["cellar", "vault", "tunnel", "exit"]
        return "cellar" if room(call) == "hall" else "nowhere"

    run = Solved(worker)
    assert (run.way, run.output["rollbacks"]) == (["cellar", "vault", "tunnel", "exit"], 1)
    assert sum("dead end" in call.last for call in run.calls) == 1


def test_a_valid_plan_is_taken_through_a_visited_state():
    def worker(call):
        if room(call) == "hall":
            return "cellar" if most(call) == 1 else "nowhere"
        return ["hall", *WAY]

    assert Solved(worker).way == ["cellar", "hall", *WAY]


def test_workers_who_can_only_give_one_step_are_searched_with():
    def worker(call):
        return ["nowhere"] if most(call) > 1 else WAY[["hall", *WAY].index(room(call))]

    run = Solved(worker)
    assert run.way == WAY
    assert len(run.calls) < 20  # they repeat themselves, so few whole plans are asked for


def test_plans_that_are_all_different_and_all_wrong_come_to_an_end():
    run = Solved(lambda call: f"room {call.number}")
    assert run.output["status"] == "failed"
    assert MOST_PLANS < len(run.calls) < 2 * MOST_PLANS


def test_a_long_plan_is_built_from_workers_who_almost_never_get_all_of_it_right():
    rooms, domain = corridor(150)

    def worker(call):
        rng, ahead = random.Random(call.seed), rooms[rooms.index(room(call)) + 1 :]
        return [name if rng.random() > 0.05 else "wall" for name in ahead[: most(call)]]

    run = Solved(worker, domain)
    assert run.way == rooms[1:]
    assert len(run.calls) < 15  # one whole plan in 2,000 is valid


def test_fewer_actions_are_asked_for_after_a_reply_that_is_cut_off():
    rooms, domain = corridor(40)

    def worker(call):
        if most(call) > 10:
            return AIMessage('{"actions": ["r', response_metadata={"finish_reason": "length"})
        return rooms[rooms.index(room(call)) + 1 :][: most(call)]

    run = Solved(worker, domain)
    # Each plan that is cut off is first asked for twice more, with more room.
    assert (run.way, [most(call) for call in run.calls]) == (
        rooms[1:],
        [*[40] * 3, *[20] * 3, *[10] * 4],
    )


def test_a_pause_among_the_plans_pays_for_none_twice():
    run = Solved(in_turn(["stairs"], ["attic"], ["roof"], ["exit"]), max_calls=2, keep_samples=True)
    assert run.output["status"] == "paused"
    run.output = run.solver.invoke(Command(resume=True), run.config, context=Settings(max_calls=9))
    assert (run.way, len(run.calls)) == (WAY, 4)
    assert run.steps[0].ballot["samples"] == [{"actions": [action]} for action in WAY]


@pytest.mark.parametrize("strategy", ["single", "vote", "debate"])
def test_the_other_strategies_go_step_by_step(strategy):
    run = Solved(lambda call: WAY[["hall", *WAY].index(room(call)) :], strategy=strategy)
    assert run.way == WAY
    assert not any("whole plan" in call.last for call in run.calls)


def test_joining_is_bounded_where_every_action_is_legal():
    tried = []
    routes = Routes("", lambda state, action: tried.append(action) or Move(f"{state} {action}"))
    routes.add("", tuple(map(str, range(200))))
    assert 200 < len(tried) <= 200 + MOST_JOINED
