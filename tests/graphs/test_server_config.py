"""The operator's configuration, and what a caller can do within it."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import ValidationError

from tachava import InputError
from tachava.graphs.server_config import read_config, server_setup
from tachava.graphs.solver import solver_graph

THREAD = {"configurable": {"thread_id": "one"}}
MODELS = 'models: {sim: "sim:error=0"}\n'


@pytest.fixture
def serve(tmp_path):
    def serve(text, **files):
        for name, content in {"server": text, **files}.items():
            (tmp_path / f"{name}.yaml").write_text(content)
        offer = read_config(str(tmp_path / "server.yaml"))
        return solver_graph(server_setup(offer, solves=True), InMemorySaver())

    return serve


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("modles: {}", r"server.yaml:1: .*models"),
        ("\nmodels: {a: 3}", r"server.yaml:2: A model is a string"),
        ("models: {a: {judge: 'sim:'}}", r"server.yaml:1: Unknown role 'judge'"),
        ("jobs:\n  a: gone.yaml", r"server.yaml:2: .*gone.yaml: there is no such file"),
        ("questions:\n  a: {verifiers: [gone:check]}", r"server.yaml:2: gone:check cannot be"),
        ("questions:\n  a: {response_format: 3}", r"server.yaml:2: `response_format` must be"),
        ("questions:\n  a: {persona: x}", r"server.yaml:2: .*personas"),
        ("caps: {timeout: 3}", r"server.yaml:1: .*timeout"),
        ("caps: {workers: 0}", r"server.yaml:1: the setting workers cannot be 0"),
        ("caps: {workers: 2}\nsettings: {workers: 4}", r"server.yaml:2: workers is 4, above its"),
    ],
)
def test_bad_configuration_names_its_line(serve, text, message):
    with pytest.raises(InputError, match=message):
        serve(text)


@pytest.mark.parametrize("context", [None, {"max_calls": None}])
def test_run_with_no_budget_pauses_at_the_cap(serve, context):
    solver = serve(MODELS + "caps: {max_calls: 7}")
    output = solver.invoke({"steps": ["Add 1"] * 9}, THREAD, context=context)
    assert (output["status"], output["usage"]["calls"]) == ("paused", 7)


def test_cap_holds_against_a_resume_and_against_an_edit_of_the_frozen_settings(serve):
    solver = serve(MODELS + "caps: {max_calls: 7}")
    solver.invoke({"steps": ["Add 1"] * 9}, THREAD)
    with pytest.raises(ValidationError, match="max_calls"):
        solver.invoke(Command(resume=True), THREAD, context={"max_calls": 8})
    header = solver.get_state(THREAD).values["header"]
    edited = {**header, "settings": {**header["settings"], "max_calls": 1000}}
    solver.update_state(THREAD, {"header": edited, "agenda": {"to": "work"}}, as_node="work")
    output = solver.invoke(None, THREAD)
    assert (output["status"], output["usage"]["calls"]) == ("paused", 7)


@pytest.mark.parametrize("key", ["model", "job"])
def test_edited_state_cannot_name_what_is_not_on_offer(serve, key):
    solver = serve(MODELS)
    solver.invoke({"steps": ["Add 1"]}, THREAD)
    header = solver.get_state(THREAD).values["header"]
    edited = {**header, "picks": {**header["picks"], key: "sim:error=0.1"}}
    solver.update_state(THREAD, {"header": edited, "agenda": {"to": "work"}}, as_node="work")
    with pytest.raises(InputError, match=f"This server has no {key}"):
        solver.invoke(None, THREAD)


def test_keys_of_a_task_file_are_refused_in_the_input_and_idle_in_the_context(serve, tmp_path):
    (tmp_path / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    keys = {
        "domain": "planted:x",
        "tools": {"python": ["planted:x"]},
        "for_each": str(tmp_path / "server.yaml"),
        "state": {"value": 50},
    }
    solver = serve(MODELS)
    for name, value in keys.items():
        with pytest.raises(InputError, match=f"`{name}` is a key of task files"):
            solver.invoke({"steps": ["Add 1"], name: value}, THREAD)
    output = solver.invoke({"steps": ["Add 1"]}, THREAD, context=keys)
    assert (output["result"], (tmp_path / "ran").exists()) == ({"value": 1}, False)


def test_job_with_steps_runs_them_under_its_own_settings_and_takes_no_others(serve):
    job = "steps: [Add 2, Multiply by 3]\nsettings: {strategy: single}"
    solver = serve(MODELS + "jobs: {fixed: job.yaml}", job=job)
    output = solver.invoke({"messages": [("user", "Go")]}, THREAD)
    assert (output["result"], output["usage"]["calls"]) == ({"value": 6}, 2)
    with pytest.raises(InputError, match="steps of its own"):
        solver.invoke({"steps": ["Add 1"]}, THREAD)


def test_a_job_over_rows_returns_them(serve, tmp_path):
    (tmp_path / "rows.csv").write_text("cents\n250\n")
    job = "task: \"`euros = row['cents'] / 100`\"\nfor_each: rows.csv\noutputs: {euros: float}"
    output = serve(MODELS + "jobs: {rows: job.yaml}", job=job).invoke({}, THREAD)
    (row,) = output["result"]["rows"]
    assert (row["outputs"], row["assurance"]) == ({"euros": 2.5}, "agreed")
    assert output["messages"][-1].text == "Rows done: 1."


def test_a_served_job_takes_a_panel_an_expert_and_labels(serve, tmp_path):
    (tmp_path / "rows.csv").write_text("text,mine\na,billing\nb,\n")
    job = "task: \"Do `team = 'tech'`\"\nfor_each: rows.csv\noutputs: {team: [tech, billing]}\n"
    models = 'models: {m: {worker: ["sim:seed=1", "sim:seed=2"], expert: "sim:seed=3"}}\n'
    solver = serve(models + "jobs: {j: j.yaml}", j=job + "labels: {team: mine}")
    output = solver.invoke({}, THREAD)
    assert [row["decided_by"] for row in output["result"]["rows"]] == ["user", "vote"]
    assert (output["quality"]["team"]["wrong"], output["usage"]["calls"]) == (1, 4)
