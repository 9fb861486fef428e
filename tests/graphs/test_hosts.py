"""The graphs inside other people's programs."""

import asyncio
import subprocess
import sys
import threading

import pytest
from embedded import bookkeeper, careful_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from scripted import Parallel, Scripted, reading

from tachava import Settings, create_solver

ENTRIES = {"entries": ["Add 10", "Multiply by 2"]}


@pytest.mark.parametrize("asynchronous", [False, True])
def test_solver_is_a_node_of_a_parent_with_no_saver_and_no_store(asynchronous):
    parent = bookkeeper(Scripted())
    books = asyncio.run(parent.ainvoke(ENTRIES)) if asynchronous else parent.invoke(ENTRIES)
    assert books["summary"] == "succeeded: {'value': 20}"
    assert books.keys() == {"entries", "summary", "steps", "status", "result"}


def test_another_parent_object_resumes_from_the_parents_saver_and_store(sqlite, thread):
    def worker(call):
        return reading({"Add my age": "value = value + 37" if "37" in call.last else 'ask("Age?")'})

    first, second = Scripted(worker=worker), Scripted(worker=worker)
    paused = bookkeeper(first, **sqlite).invoke({"entries": ["Add 10", "Add my age"]}, thread)
    assert paused["__interrupt__"][0].value["question"] == "Age?"
    books = bookkeeper(second, **sqlite).invoke(Command(resume="37"), thread)
    assert books["summary"] == "succeeded: {'value': 47}"
    assert {step for call in second.asked("sample") for step in call.steps} == {"Add my age"}


def test_parent_gives_a_second_task_on_its_thread(sqlite, thread):
    parent = bookkeeper(Scripted(), **sqlite)
    parent.invoke(ENTRIES, thread)
    assert parent.invoke({"entries": ["Add 3"]}, thread)["result"] == {"value": 3}


class Agent(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize("saved", [False, True])
def test_deliberation_is_a_tool_that_an_agent_calls_twice_at_once(thread, asynchronous, saved):
    calls = [{"name": "deliberate", "args": {"question": f"{n} + {n}?"}, "id": n} for n in "23"]
    caller = Agent(messages=iter([AIMessage("", tool_calls=calls), AIMessage("Done.")]))
    panel = Scripted(worker=lambda call: "4" if "2 + 2" in call.last else "6")
    agent = careful_agent(caller, panel, InMemorySaver() if saved else None)
    asked = {"messages": [("user", "Work them out.")]}
    done = (
        asyncio.run(agent.ainvoke(asked, thread)) if asynchronous else agent.invoke(asked, thread)
    )
    assert [message.text.partition("\n")[0] for message in done["messages"][2:]] == [
        "4",
        "6",
        "Done.",
    ]


def test_host_keeps_its_own_modules_named_state_nodes_and_graphs(tmp_path):
    names = ("state", "nodes", "graphs", "models", "domains", "journal", "analysis", "cli")
    for name in names:
        (tmp_path / f"{name}.py").write_text(f"OWN = {name!r}")
    (tmp_path / "main.py").write_text(
        "import state, nodes, graphs\n"
        "from tachava import create_solver\n"
        "print(create_solver('sim:error=0').invoke({'steps': ['Add 7']})['result'])\n"
        f"print(*(__import__(name).OWN for name in {names}))\n"
    )
    done = subprocess.run([sys.executable, "main.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["{'value': 7}", " ".join(names)], done.stderr


@pytest.mark.parametrize("asynchronous", [False, True])
def test_50_runs_are_under_way_at_once_and_do_not_mix(sqlite, memory, asynchronous):
    everyone = threading.Barrier(50, timeout=120)

    def worker(call):
        if call.steps == ["Start with 0"]:
            everyone.wait()

    kept = memory if asynchronous else sqlite
    solver = create_solver(Parallel(worker=worker), settings=Settings(margin=1), **kept)
    jobs = [{"steps": ["Start with 0", f"Add {n}"]} for n in range(50)]
    configs = [{"configurable": {"thread_id": str(n)}, "max_concurrency": 50} for n in range(50)]
    done = (
        asyncio.run(solver.abatch(jobs, configs)) if asynchronous else solver.batch(jobs, configs)
    )
    assert [run["result"]["value"] for run in done] == list(range(50))
    assert {run["usage"]["calls"] for run in done} == {5}


def test_invoke_works_inside_a_running_event_loop_with_an_async_tool():
    async def stock(item: str) -> int:
        """How many there are."""
        await asyncio.sleep(0)
        return 7

    async def notebook_cell():
        solver = create_solver(Scripted(), tools=[stock], policy={"stock": {"effect": "read"}})
        return solver.invoke({"steps": ["left = stock(item='bolt')"]})

    assert asyncio.run(notebook_cell())["result"] == {"left": 7}
