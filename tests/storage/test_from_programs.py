"""The command line reads and reviews runs that Python code began, given their database."""

import csv
from contextlib import ExitStack
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.memory import InMemoryStore
from langgraph.store.postgres import PostgresStore
from langgraph.store.sqlite import SqliteStore
from scripted import Scripted

from tachava import Domain, Rows, Settings, create_solver
from tachava.engine.runtime import listing

THREAD = {"configurable": {"thread_id": "1"}}


@pytest.fixture(params=["one file", "a store alone", "postgres"])
def stored(request, monkeypatch):
    if request.param == "postgres":
        place, kinds = request.getfixturevalue("url"), (PostgresSaver, PostgresStore)
    else:
        monkeypatch.setenv("TACHAVA_DB", place := "mine.db")
        kinds = (SqliteSaver, SqliteStore)
    with ExitStack() as stack:
        saver, store = (stack.enter_context(kind.from_conn_string(place)) for kind in kinds)
        store.setup()
        if request.param == "a store alone":
            saver = InMemorySaver()
        else:
            saver.setup()
        yield {"checkpointer": saver, "store": store}


def test_each_run_of_a_thread_is_listed_and_shown_and_only_its_program_resumes_it(
    stored, cli, data, refused
):
    solver = create_solver("sim:error=0", **stored)
    first, second = (solver.invoke({"steps": [f"Add {n}"]}, THREAD)["run_id"] for n in (1, 2))
    assert [run["run_id"] for run in data("runs")] == [second, first]
    assert (data("show", first)["result"], data("show", second)["status"]) == (
        {"value": 1},
        "succeeded",
    )
    assert "value = 2" in cli("show", second, "--step", 1).stdout
    assert cli("export", first).stdout in ("value = value + 1\n", "value += 1\n")
    assert "begun from Python" in refused("resume", first)
    assert "begun from Python" in refused("rollback", first, "--to-step", 0)


@pytest.mark.parametrize("is_staged", [False, True])
def test_its_rows_are_reviewed_and_exported(stored, cli, data, is_staged):
    job = {"outputs": {"kind": ["odd", "even"]}, "invariants": ["row['n'] != 3"]}
    job = {"stages": [{"task": "Sort it.", **job}]} if is_staged else job
    rows = Rows([{"n": n} for n in (1, 2, 3)], on_unresolved="flag", **job)
    solver = create_solver(Scripted(worker="kind = 'odd'"), domain=rows, **stored)
    run_id = solver.invoke({"task": "Sort it."}, THREAD)["run_id"]
    assert data("show", run_id)["status"] == "failed"
    cli("review", run_id, "-o", "s.csv")
    Path("s.csv").write_text("row,correct kind\n1,ok\n2,even\n3,odd\n")
    told = data("review", run_id, "-f", "s.csv")
    assert (told["status"], told["flagged"]) == ("succeeded", 0)
    checked = csv.DictReader(cli("export", run_id, "--format", "csv").stdout.splitlines())
    assert [row["kind"] for row in checked] == ["odd", "even", "odd"]


class Count(Domain):
    rules, goal = "Say up.", "two"

    def start(self):
        return 0

    def predict(self, belief, action):
        return belief + 1

    def holds(self, check, belief):
        return belief == 2

    def result(self, belief):
        return {"reached": belief}


def test_a_domain_that_only_the_program_has_is_shown_paused_and_done(stored, cli, data):
    solver = create_solver(Scripted(worker="up"), domain=Count(), **stored)
    run_id = solver.invoke({"task": "Count."}, THREAD, context=Settings(max_calls=1))["run_id"]
    assert data("show", run_id)["status"] == "paused"
    run_id = solver.invoke({"task": "Count."}, THREAD)["run_id"]
    assert data("show", run_id)["result"] == {"reached": 2}
    assert "Action     up" in cli("show", run_id, "--step", 1).stdout
    cli("report", run_id, "-o", "page.html")
    assert "Count." in Path("page.html").read_text()


def test_listing_a_run_asks_for_no_result_while_it_is_at_work():
    class Strict(Count):
        def result(self, belief):
            return {2: "done"}[belief]

    solver = create_solver(Scripted(worker="up"), domain=Strict(), store=InMemoryStore())
    assert solver.invoke({"task": "Count."})["result"] == "done"


def test_a_run_that_is_at_work_is_unfinished_and_shows_its_steps(stored, data, monkeypatch):
    monkeypatch.setattr(listing, "EVERY", 0)
    solver = create_solver("sim:error=0", **stored)
    solver.invoke({"steps": ["Add 1", "Add 2"]}, THREAD, interrupt_after=["execute"])
    solver.invoke(None, THREAD, interrupt_after=["work"])
    (run,) = data("runs")
    shown = data("show", run["run_id"])
    assert (run["status"], shown["status"], shown["result"]) == (*["unfinished"] * 2, {"value": 1})
