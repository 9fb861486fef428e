"""A user's own domain, written in the ways that a Python developer would try."""

import asyncio
from dataclasses import dataclass, field, replace

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from pydantic import BaseModel, Field, PrivateAttr
from scripted import Scripted

from tachava import Domain, Illegal, InputError, Instructions, PartlyObserved, create_solver

THREAD = {"configurable": {"thread_id": "1"}}
STEPS = {"steps": ["2", "3"]}


class Counter(Domain):
    rules = "Write a number to add."

    def start(self):
        return 0

    def predict(self, belief, action):
        return belief + int(action)


def counter(**members):
    return type("Counter", (Counter,), members)()


def solve(domain, given=STEPS, model=None):
    return create_solver(model or Scripted(), domain=domain).invoke(given)


@pytest.mark.parametrize("fine", [None, True, "", [], ()])
@pytest.mark.parametrize(
    ("said", "why"),
    [("too big", "too big"), (False, "the verifier refuses it"), (["a", None, "b"], "a; b")],
)
def test_verify_may_return_one_message_none_or_a_bool(fine, said, why):
    domain = counter(verify=lambda self, belief, action, after: said if after > 4 else fine)
    assert solve(domain, {"steps": ["2", "2"]})["result"] == 4
    assert why in solve(domain)["reason"]


class Remote(Counter):
    def __init__(self):
        self.loops, self.performed = set(), 0

    async def start(self):
        return 0

    async def parse(self, text):
        return text.strip()

    async def predict(self, belief, action):
        self.loops.add(asyncio.get_running_loop())
        if not action.isdigit():
            raise Illegal("write digits")
        return belief + int(await self.parse(action))

    async def verify(self, belief, action, predicted):
        return "too big" if predicted > 9 else None

    async def perform(self, belief, action, predicted):
        self.performed += 1
        return predicted

    async def brief(self, belief):
        return f"The count is {belief}."


def test_async_methods_work_and_share_the_domains_attributes():
    domain, model = Remote(), Scripted()
    assert solve(domain, model=model)["result"] == 5
    assert domain.performed == 2
    assert "The count is 2." in "".join(call.last for call in model.calls)
    assert "too big" in solve(domain, {"steps": ["10"]})["reason"]
    assert "write digits" in solve(domain, {"steps": ["x"]})["reason"]


def test_async_methods_run_on_the_callers_loop():
    async def main():
        await create_solver(Scripted(), domain=domain).ainvoke(STEPS)
        return asyncio.get_running_loop()

    domain = Remote()
    assert {asyncio.run(main())} == domain.loops


def test_an_async_method_may_lead_to_an_async_check():
    class Audited(Instructions):
        async def verify(self, belief, action, predicted):
            return super().verify(belief, action, predicted)

    async def never(state):
        return "not today"

    assert "not today" in solve(Audited(invariants=never), {"steps": ["Add 1"]})["reason"]


class Coin(PartlyObserved):
    rules, task, goal, choices = "Write look.", "Look.", "heads", ("look",)

    async def prior(self, rng):
        return {"heads": 1, "tails": 1}

    async def observations(self, action, state):
        return {state: 1.0}

    async def perform(self, belief, action, predicted):
        return "heads"


def test_a_hidden_state_may_have_async_methods():
    assert solve(Coin(), {}, Scripted(worker="look"))["status"] == "succeeded"


def reached(belief):
    return belief == 3 or f"it is {belief}"


async def reached_later(self, belief):
    return reached(belief)


@pytest.mark.parametrize("goal", [reached, staticmethod(reached), reached_later])
@pytest.mark.parametrize("kind", [{}, {"backtracks": True}, {"undoable": False}])
def test_a_goal_may_be_a_function_or_a_method(goal, kind):
    domain = counter(goal=goal, task="Count.", step_budget=5, **kind)
    output = solve(domain, {}, Scripted(worker="1"))
    assert (output["status"], output["result"]) == ("succeeded", 3)
    assert not output["assurance"].get("verified")
    assert "it is 5" in solve(counter(goal=goal))["reason"]


async def yielding(self, belief, action, predicted):
    yield "no"


@pytest.mark.parametrize(
    ("domain", "why"),
    [
        (counter(verify=yielding), "Counter.verify must return"),
        (counter(goal=lambda self: "3"), "Counter.goal must be text"),
        (counter(goal=lambda a, b: True), "takes the state"),
        (type("Coin", (Coin,), {"goal": reached})(), "the observation"),
    ],
)
def test_a_domain_that_cannot_work_is_refused_when_the_graph_is_built(domain, why):
    with pytest.raises(InputError, match=why):
        create_solver(Scripted(), domain=domain)


@dataclass(frozen=True)
class Tally:
    total: float = 0
    moves: tuple[str, ...] = ()
    seen: frozenset[int] = frozenset()

    def plus(self, n):
        moves, seen = (*self.moves, str(n)), self.seen | {n}
        return replace(self, total=self.total + n, moves=moves, seen=seen)


class Account(BaseModel):
    total: int = 0
    tally: Tally = Field(Tally(), alias="Tally")

    def plus(self, n):
        return Account(total=self.total + n, Tally=self.tally.plus(n))


def holding(first):
    return counter(start=lambda _: first, predict=lambda _, belief, a: belief.plus(int(a)))


@pytest.mark.parametrize("first", [Tally(), Account()])
def test_a_belief_comes_back_from_a_checkpoint_as_its_class(first):
    stored, model = {"checkpointer": InMemorySaver(), "store": InMemoryStore()}, Scripted()
    solver = create_solver(model, domain=holding(first), **stored)
    solver.invoke(STEPS, THREAD, interrupt_after=["execute"])
    text = solver.get_state(THREAD).values["belief"]
    assert holding(first).load(text) == first.plus(2)
    output = create_solver(model, domain=holding(first), **stored).invoke(None, THREAD)
    assert (output["status"], output["result"]["total"]) == ("succeeded", 5)
    assert "'total': 0" in model.calls[0].last


def test_objects_inside_a_belief_come_back_if_the_domain_names_its_type():
    class Piles(Domain[dict[str, list[Tally]]]):
        rules, start, predict = "", None, None

    belief = {"left": [Tally().plus(1)]}
    assert Piles().load(Piles().dump(belief)) == belief


def test_a_plain_belief_is_never_taken_for_an_object():
    belief = {"$class": "Tally", "value": {}}
    assert Counter().load(Counter().dump(belief)) == belief


class Secretive(BaseModel):
    _count: int = PrivateAttr(0)


@dataclass
class Loose:
    items: list = field(default_factory=lambda: [Tally()])


@dataclass
class Foreign:
    counter: Counter = field(default_factory=Counter)


def secretive():
    belief = Secretive()
    belief._count = 1
    return belief


@pytest.mark.parametrize("first", [secretive(), Loose(), Foreign(), [Tally()], Tally("many")])
def test_a_belief_that_would_not_come_back_is_refused_before_any_model_call(first):
    model = Scripted()
    with pytest.raises(InputError, match="A belief of Counter cannot be stored"):
        solve(holding(first), model=model)
    assert not model.calls
