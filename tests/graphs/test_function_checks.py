"""Invariants, goals and policies that are Python functions, through the solver."""

import asyncio

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from scripted import Scripted

from tachava import InputError, Instructions, Rows, Settings, Tools, create_solver
from tachava.cli.domain_spec import domain_from
from tachava.storage.catalog import FROM_PROGRAM

THREAD = {"configurable": {"thread_id": "1"}}
SETTINGS = Settings(seed=1)
STEPS = {"steps": ["Add 2.5", "Subtract 10"]}
PEOPLE = [{"name": "Ann", "age": 30}, {"name": "Bob", "age": 7}]


def solve(domain, given, model=None, **options):
    return create_solver(model or Scripted(), domain=domain, settings=SETTINGS, **options).invoke(
        given, THREAD
    )


def solvent(state):
    return None if state["value"] >= 0 else f"{state['value']} is overdrawn"


async def solvent_later(state):
    return solvent(state)


@pytest.mark.parametrize("check", [solvent, solvent_later])
@pytest.mark.parametrize("key", ["invariants", "goal"])
@pytest.mark.parametrize("build", [Instructions, lambda **keys: Tools([lookup], **keys)])
def test_a_function_passes_a_right_state_and_fails_a_wrong_one_with_its_reason(build, key, check):
    right = solve(build(state={"value": 10}, **{key: check}), STEPS)
    assert (right["status"], right["result"]) == ("succeeded", {"value": 2.5})
    assert not right["assurance"].get("verified")
    wrong = solve(build(state={"value": 1}, **{key: check}), STEPS)
    assert wrong["status"] == "failed"
    assert f"`{check.__name__}(...)`" in wrong["reason"] and "-6.5 is overdrawn" in wrong["reason"]


def test_a_function_that_raises_fails_with_the_error():
    output = solve(Instructions(goal=lambda state: state["total"] > 0), STEPS)
    assert output["status"] == "failed"
    assert "`goal(...)`, cannot be evaluated (KeyError: 'total')" in output["reason"]


def test_functions_with_one_name_are_told_apart_and_cannot_change_the_state():
    checks = [lambda state: state["seen"].append(1), "value > -99", lambda state: not state["seen"]]
    domain = Instructions({"value": 0, "seen": []}, checks)
    assert domain.invariants == ("invariant(...)", "value > -99", "invariant_2(...)")
    assert solve(domain, STEPS)["result"] == {"value": -7.5, "seen": []}


@pytest.mark.parametrize("keys", [{"goal": lambda: True}, {"invariants": [lambda a, b: True]}])
def test_a_function_that_cannot_take_the_state_is_refused_at_once(keys):
    with pytest.raises(InputError, match="takes the state"):
        Instructions(**keys)


@pytest.mark.parametrize("build", [Instructions, lambda **keys: Tools([lookup], **keys)])
def test_an_async_function_runs_on_the_callers_loop(build):
    loops = set()

    async def note(state):
        loops.add(asyncio.get_running_loop())

    async def main():
        domain = build(state={"value": 0}, invariants=note, goal=note)
        await create_solver(Scripted(), domain=domain).ainvoke(STEPS)
        return asyncio.get_running_loop()

    assert {asyncio.run(main())} == loops


@pytest.mark.parametrize(("goal", "status"), [(solvent, "succeeded"), (solvent_later, "failed")])
def test_a_resumed_run_finds_its_goal_by_name_and_fails_without_it(goal, status):
    stored = {"checkpointer": InMemorySaver(), "store": InMemoryStore()}
    asking = Scripted(worker="value = ask('How much?')")
    assert solve(Instructions(goal=solvent), {"steps": ["Pay"]}, asking, **stored)["__interrupt__"]
    output = solve(
        Instructions(goal=goal), Command(resume="5"), Scripted(worker="value = 5"), **stored
    )
    assert output["status"] == status


def lookup(order: str) -> dict:
    """Find an order."""
    return {"id": order, "total": 12.5}


def prompts_of(model):
    return "\n".join(call.text for call in model.calls)


@pytest.mark.parametrize("key", ["invariants", "goal"])
def test_workers_who_choose_their_calls_see_nothing_of_a_function(key):
    def is_4711(state):
        return state["x"] == 4711 or "x must be 4711"

    model = Scripted(worker=lambda call: "done()" if "Did: x = 1" in call.last else "x = 1")
    output = solve(Tools([lookup], state={"x": 0}, **{key: is_4711}), {"task": "Set x."}, model)
    assert output["status"] == "failed" and "x must be 4711" in output["reason"]
    assert "gone wrong once" in prompts_of(model) or key == "invariants"
    assert "4711" not in prompts_of(model)


def test_a_goal_may_have_the_name_of_a_tool_and_sees_large_variables_whole():
    def goal(state):
        return len(state.get("text", "")) == 5000

    goal.__name__ = "lookup"
    model = Scripted(worker="text = 'a' * 5000")
    output = solve(Tools([lookup], goal=goal), {"task": "Write."}, model)
    assert output["status"] == "succeeded"


def grown_up(state):
    limit = state["limits"][0]["age"]
    return state["adult"] == (state["row"]["age"] >= limit) or "4711 says otherwise"


def people(**keys):
    limits = {"limits": [{"age": 17.5}]}
    return Rows(PEOPLE, outputs={"adult": bool}, data=limits, on_unresolved="flag", **keys)


def test_a_function_over_rows_sees_the_whole_row_and_the_tables():
    rows = people(invariants=[grown_up, "adult in (True, False)"], use=["name"])
    output = solve(rows, {"task": "Is it an adult?"}, Scripted(worker="adult = True"))
    assert output["flagged"] == 1
    assert [record["adult"] for record in rows.records()] == [True, None]


def test_a_function_is_the_goal_of_rows_and_of_a_stage():
    keys = {"state": {"total": 0}, "goal": lambda state: f"the total is {state['total']}"}
    model = Scripted(worker="total = total + row['age']")
    for rows in (Rows(PEOPLE, **keys), Rows(PEOPLE, stages=[{"task": "Sum.", **keys}])):
        assert "the total is 37" in solve(rows, {"task": "Sum."}, model)["reason"]


def test_a_function_checks_a_row_that_calls_tools():
    rows = people(invariants=grown_up, tools=Tools([lookup]))
    output = solve(rows, {"task": "Is it an adult?"}, Scripted(worker="done(adult=True)"))
    assert output["flagged"] == 1
    assert [record["adult"] for record in rows.records()] == [True, None]


def test_the_command_line_reads_a_programs_rows_without_their_functions():
    rows = people(invariants=[grown_up, "adult != None"], goal=lambda state: True)
    stand_in = domain_from({FROM_PROGRAM: True, **rows._spec()})
    assert (stand_in.dataset.invariants, stand_in.goal) == (["adult != None"], None)


def test_require_gets_the_jobs_chat_once_for_each_decided_call():
    chats, paid = [], []

    def refund(order: str, amount: float) -> str:
        """Pay money back."""
        paid.append(amount)
        return "paid"

    async def confirmed(args, messages):
        chats.append(messages)

    def worker(call):
        if "Did: refund" in call.last:
            return "done()"
        if "Did: total" not in call.last:
            return "total = lookup(order='A-17')['total']"
        return (
            "refund(order='A-17', amount=total)" if "answered: yes" in call.text else "ask('Sure?')"
        )

    policy = {"lookup": {"effect": "read"}, "refund": {"require": confirmed}}
    solver = create_solver(
        Scripted(worker=worker),
        system_prompt="Be kind.",
        tools=[lookup, refund],
        policy=policy,
        checkpointer=InMemorySaver(),
        store=InMemoryStore(),
    )
    turns = [HumanMessage("Hello."), AIMessage("Hi."), HumanMessage("Refund A-17.")]
    solver.invoke({"messages": turns}, THREAD)
    assert solver.invoke(Command(resume="yes"), THREAD)["status"] == "succeeded"
    (chat,) = chats
    assert paid == [12.5]
    assert [type(message) for message in chat] == [
        *(SystemMessage, HumanMessage, AIMessage, HumanMessage),
        *(AIMessage, HumanMessage, AIMessage, ToolMessage),
    ]
    assert [chat[n].text for n in (0, 3, 5)] == ["Be kind.", "Refund A-17.", "yes"]
    assert chat[6].tool_calls[0]["args"] == {"order": "A-17"}
    assert (chat[7].name, chat[7].text) == ("lookup", '{"id": "A-17", "total": 12.5}')


def test_a_require_that_raises_keeps_the_solver_from_the_call():
    made = []

    def wipe() -> str:
        """Delete everything."""
        made.append(1)
        return "gone"

    domain = Tools([wipe], policy={"wipe": {"require": lambda args: 1 / 0}})
    output = solve(domain, {"steps": ["wipe()"]})
    assert not made and "ZeroDivisionError" in output["reason"]
