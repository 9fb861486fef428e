"""The exported output types describe what the graphs return, and type checkers learn them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import TypeAdapter
from scripted import Scripted, objecting

import tachava
from tachava import (
    DeliberationOutput,
    Rows,
    Settings,
    SolverOutput,
    VoteOutput,
    create_deliberation,
    create_solver,
    create_vote,
)

QUESTION = {"task": "Which city?", "choices": ["Oslo", "Rome"]}


def fitting(kind, output):
    """Validation drops keys that a type lacks, so equality shows that there are none."""
    assert TypeAdapter(kind).validate_python(output, strict=True) == output
    return output


@pytest.mark.parametrize(("max_calls", "status"), [(None, "succeeded"), (1, "paused")])
def test_a_list_of_steps_gives_a_solver_output(max_calls, status):
    solver = create_solver(Scripted(), settings=Settings(max_calls=max_calls))
    output = solver.invoke({"steps": ["Start with 1", "Add 2"]}, version="v2").value
    assert fitting(SolverOutput, output)["status"] == status
    assert output["usage"]["by_role"]


def test_labelled_rows_give_a_solver_output_with_their_quality():
    records = [{"text": f"row {n}", "checked": "a"} for n in range(3)] + [{"text": "new"}]
    rows = Rows(records, outputs={"team": ["a", "b"]}, labels={"team": "checked"})
    model = Scripted(sample=lambda call: {"row_1": {"team": "a"}})
    output = create_solver(model, domain=rows).invoke({"task": "Pick the team."})
    assert fitting(SolverOutput, output)["quality"]["team"]["audited"]


@pytest.mark.parametrize(("answer", "status"), [("Oslo", "succeeded"), ("Bern", "failed")])
def test_a_vote_gives_a_vote_output(answer, status):
    output = create_vote(Scripted(worker=answer)).invoke(QUESTION)
    assert fitting(VoteOutput, output)["status"] == status


def test_a_debate_gives_a_deliberation_output_with_its_objections():
    model = Scripted(worker="Oslo", critique=objecting(alternative="Rome"))
    output = create_deliberation(model, settings=Settings(strategy="debate")).invoke(QUESTION)
    assert fitting(DeliberationOutput, output)["objections"]


PROGRAM = """\
from typing import assert_type
from tachava import Settings, SolverOutput, create_deliberation, create_solver, create_vote

solver = create_solver(settings=Settings(workers=2))
solved = solver.invoke({"messages": [("user", "Add 1")]}, version="v2").value
assert_type(solved, SolverOutput)
assert_type(solved["usage"]["by_role"]["worker"]["cost_usd"], float | None)
assert_type(solved["assurance"]["verified"], int)
assert_type(solved["quality"]["team"]["error_at_most"], float)
debated = create_deliberation().invoke({"task": "Why?"}, version="v2").value
assert_type(debated["objections"][0]["flaw"], str)
voted = create_vote().invoke({"task": "Why?"}, version="v2").value
assert_type(voted["answer"], str | None)
voted["objections"]  # wrong
create_vote(setings=None)  # wrong
Settings(workers="3")  # wrong
"""


def test_pyright_learns_the_outputs_from_the_factories(tmp_path):
    pytest.importorskip("pyright")
    (tmp_path / "tachava").symlink_to(Path(tachava.__file__).parent, target_is_directory=True)
    (tmp_path / "program.py").write_text(PROGRAM)
    flags = ["--outputjson", "--pythonpath", sys.executable]
    done = subprocess.run(
        [sys.executable, "-m", "pyright", *flags, "program.py"], capture_output=True, text=True
    )
    faults = json.loads(done.stdout)["generalDiagnostics"]
    wrong = [n for n, line in enumerate(PROGRAM.splitlines()) if line.endswith("# wrong")]
    assert [fault["range"]["start"]["line"] for fault in faults] == wrong, faults
