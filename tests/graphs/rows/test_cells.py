"""A cell that runs again goes on with its run, and only with its own."""

import asyncio
import json
from pathlib import Path

import pandas
import pytest
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from pydantic import BaseModel, field_validator
from typer.testing import CliRunner

from tachava import InputError, Rows, create_solver
from tachava.cli.app import app
from tachava.graphs.rows import kept
from tachava.jobs.rows.workflow import RowList

STAGES = [
    {"task": "Route it", "outputs": {"team": ["billing", "tech"]}},
    {"task": "Again", "outputs": {"next": ["billing", "tech"]}, "where": "row['team'] == 'tech'"},
]


def tachava(*words):
    done = CliRunner().invoke(app, [*words], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def test_a_script_pays_again_shows_nothing_and_writes_nothing(desk, capsys):
    assert desk.cell()[2] == desk.cell()[2] > 0
    assert (capsys.readouterr(), [*Path().iterdir()]) == (("", ""), [])


@pytest.mark.parametrize(
    "keys", [{}, {"settings": {"strategy": "vote"}}, {"outputs": None, "stages": STAGES}]
)
def test_a_cell_that_runs_again_makes_no_call(desk, kernel, keys):
    rows, first, paid = desk.cell(**keys)
    again, second, calls = desk.cell(**keys)
    assert (paid > 0, calls, second["run_id"]) == (True, 0, first["run_id"])
    assert (second["status"], again.records()) == ("succeeded", rows.records())
    assert kernel[-1][0].startswith(f"Succeeded: 6 of 6 rows, {paid} calls, cost unknown")
    assert "new calls: 0" in kernel[-1][0]
    assert [*Path().iterdir()] == []


def test_two_calls_at_once_do_not_share_a_run(desk, kernel):
    first = desk.cell()[1]["run_id"]
    waiting = desk.build()[1].stream({"task": "Route it"}, stream_mode="updates")
    assert next(waiting)["begin"]["run_id"] == first != desk.cell()[1]["run_id"]
    list(waiting)
    assert desk.cell()[1]["run_id"] == first


def test_only_new_rows_are_paid_for(desk, kernel):
    desk.cell()
    assert desk.cell(desk.tickets(8))[1]["decided_by"] == {"memory": 6, "vote": 2}


def test_another_task_model_or_output_is_asked_anew(desk, kernel):
    paid = desk.cell()[2]
    assert desk.cell(task="Sort it")[2] == paid
    assert desk.cell(outputs={"team": ["billing", "tech", "legal"]})[2] == paid
    assert desk.cell(settings={"reuse": False})[2] == paid
    for name in ("two", None, None):
        desk.model = desk.scripted(name)
        assert desk.cell()[2] == paid


def test_a_changed_check_or_validator_is_applied(desk, kernel):
    def cell(banned):
        return desk.cell(invariants=[lambda state: state["team"] != banned], on_unresolved="flag")

    first, again = cell("legal")[1], cell("legal")[1]
    assert (first["run_id"], first["flagged"]) == (again["run_id"], 0)
    assert cell("tech")[1]["flagged"] == 3

    def model(change):
        class Ticket(BaseModel):
            team: str
            _changed = field_validator("team")(lambda value: change(value))

        return desk.cell(outputs=Ticket)

    assert model(str.upper)[1]["run_id"] == model(str.upper)[1]["run_id"]
    assert model(str.title)[0].records()[0]["team"] == "Tech"


@pytest.mark.parametrize("is_parallel", [False, True])
def test_an_interrupt_loses_no_reply(desk, kernel, monkeypatch, is_parallel):
    if is_parallel:
        desk.in_parallel()
    table, settings = desk.tickets(40), {"rows_per_call": 1}
    rows, solver = desk.build(table, settings)

    def interrupt(self, working, seen):
        if working.step == 25:
            raise KeyboardInterrupt
        return completes(self, working, seen)

    completes = RowList.completes
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RowList, "completes", interrupt)
        solver.invoke({"task": "Route it"})
    assert kernel[-1][0].startswith("Stopped: ")
    assert rows.records()[-1]["assurance"] == "pending"
    assert desk.cell(table, settings=settings)[1]["status"] == "succeeded"
    requests = [(call.contents, call.seed) for call in desk.model.calls]
    assert len(requests) == len({*requests})


def test_a_raised_budget_goes_on_and_a_lowered_one_holds(desk, kernel):
    def cell(most):
        return desk.cell(desk.tickets(12), settings={"rows_per_call": 1, "max_calls": most})

    assert [cell(most)[2] for most in (5, 5, 10, 5)] == [5, 0, 5, 0]
    assert cell(None)[1]["status"] == "succeeded"


def test_a_question_waits_for_an_answer_at_no_cost(desk, kernel):
    table = pandas.DataFrame({"text": ["No login", "Lost card", "odd <b>one</b>", "No mail"]})
    assert desk.cell(table)[1]["status"] == "paused"
    assert "&lt;b&gt;" in kernel[-1][1] and "<b>" not in kernel[-1][1]
    (rows, solver), before = desk.build(table), len(desk.model.calls)
    with pytest.raises(InputError, match="no paused run"):
        solver.invoke(Command(resume="tech"))
    assert (solver.invoke({"task": "Route it"})["status"], len(desk.model.calls)) == (
        "paused",
        before,
    )
    desk.answer = lambda call: f"team = {'tech' if 'It is tech' in call.text else 'legal'!r}"
    assert solver.invoke(Command(resume="It is tech"))["status"] == "succeeded"
    assert desk.cell(table)[0].records() == rows.records()


@pytest.mark.parametrize("keys", [{}, {"run_id": "jan"}])
def test_a_running_event_loop_is_no_obstacle(desk, kernel, keys):
    async def cells():
        first = await desk.build(**keys)[1].ainvoke({"task": "Route it"})
        return first, desk.cell(**keys)

    first, (_, second, calls) = asyncio.run(cells())
    assert (first["run_id"], second["status"], calls) == (second["run_id"], "succeeded", 0)


def test_a_store_of_your_own_keeps_the_run_and_progress_still_shows(desk, kernel):
    rows = Rows(desk.tickets(), outputs={"team": ["billing", "tech"]})
    create_solver(desk.model, domain=rows, store=InMemoryStore()).invoke({"task": "Route it"})
    assert kernel[-1][0].startswith("Succeeded: 6 of 6 rows")
    assert kept.IN_KERNEL.store.list_namespaces() == []


def test_a_named_run_is_one_of_the_command_line(desk):
    rows = desk.cell(run_id="jan")[0]
    rows.correct({0: {"team": "billing"}})
    listed = json.loads(tachava("runs", "--json"))
    assert [(run["run_id"], run["status"]) for run in listed] == [("jan", "succeeded")]
    tachava("review", "jan", "-o", "sheet.csv")
    lines = Path("sheet.csv").read_text("utf-8").replace("2,tech,,", "2,tech,billing,")
    Path("sheet.csv").write_text(lines, "utf-8")
    tachava("review", "jan", "-f", "sheet.csv")
    again, _, calls = desk.cell(run_id="jan")
    assert (calls, [*again.frame()["team"]][:3]) == (0, ["billing"] * 3)
    later = desk.cell(task="Sort it", run_id="jan2", labels_from=["run:jan"])[0]
    assert later.records()[0]["team"] == "billing"
    assert desk.cell(run_id="jan")[2] == 0
    assert "jan2" in tachava("compare", "jan", "jan2", "--json")
    said = CliRunner().invoke(app, ["forget", "jan"]).output
    assert "borrowed them: jan2." in said and "delete_thread" not in said
    later, _, calls = desk.cell(task="Sort it", run_id="jan2", labels_from=["run:jan"])
    assert (calls, later.records()[0]["team"]) == (0, "billing")
    with pytest.raises(InputError, match="no job over rows named jan"):
        desk.cell(task="Sort it", run_id="jan3", labels_from=["run:jan"])
    with pytest.raises(InputError, match="has been deleted"):
        rows.correct({1: {"team": "tech"}})
    assert desk.cell(run_id="jan")[2] > 0


def test_a_name_is_not_given_to_another_job(desk):
    rows = desk.cell(run_id="jan", db=Path("own.db"))[0]
    with pytest.raises(InputError, match="already a run jan, with other rows, or another task"):
        desk.cell(task="Sort it", run_id="jan", db="own.db")
    assert desk.cell(run_id="jan", db="own.db")[0].records() == rows.records()


@pytest.mark.parametrize("keys", [{}, {"outputs": None, "stages": STAGES}])
def test_a_run_that_is_named_later_is_not_paid_for_again(desk, kernel, keys):
    desk.cell(**keys)[0].correct({0: {"team": "billing"}})
    rows, output, calls = desk.cell(run_id="jan", **keys)
    assert (output["run_id"], calls, rows.records()[0]["team"]) == ("jan", 0, "billing")
    assert "No login 0,billing" in tachava("export", "jan", "--format", "csv")


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"db": "x.db"}, "needs a name"), ({"run_id": "a b"}, "cannot be a run id")],
)
def test_a_bad_address_is_refused(desk, keys, message):
    with pytest.raises(InputError, match=message):
        desk.build(**keys)


def test_a_name_and_a_store_of_your_own_exclude_each_other(desk):
    solver = create_solver(desk.model, domain=desk.build(run_id="jan")[0], store=InMemoryStore())
    with pytest.raises(InputError, match="Leave out run_id"):
        solver.invoke({"task": "Route it"})
