import os
import shlex
from functools import wraps
from pathlib import Path

import loopback
import pytest

from tachava.cli.commands import solve
from tachava.graphs import solver

TASK = "Start with 0, add 10, multiply by 2, then subtract 5"


def suggested(done):
    return shlex.split(done.stderr.rpartition("Go on with: tachava ")[2])


def test_a_spent_budget_pauses_and_no_call_is_paid_twice(cli, data, server):
    whole = data("run", TASK)["usage"]["calls"]
    server.requests.clear()
    done = cli("run", TASK, "--run-id", "r", "--max-calls", whole // 2 + 1, "--db", "o.db", code=3)
    assert done.stdout == ""
    assert data("resume", "r", "--db", "o.db", code=3)["status"] == "paused"
    assert len(server.requests) == whole // 2 + 1
    assert cli(*suggested(done)).stdout == "15\n"
    assert len(server.requests) == whole


def test_a_spent_cost_budget_suggests_a_larger_one(cli):
    done = cli("run", TASK, "--max-cost", 0.0008, code=3)
    assert cli(*suggested(done)).stdout == "15\n"


def test_a_spent_quota_pauses_and_no_reply_is_asked_for_twice(cli, data, server, model):
    whole = data("run", TASK)["usage"]["calls"]
    refusals = []

    def quota(number, title):
        if number > whole + 10:
            refusals.append(number)
            return loopback.DAILY_QUOTA

    model.fault = quota
    done = cli("run", TASK, code=3)
    assert "quota" in done.stderr
    model.fault = lambda number, title: None
    assert cli(*suggested(done)).stdout == "15\n"
    assert len(server.requests) == 2 * whole + len(refusals)


def test_an_answer_lets_a_run_go_on_without_its_file(cli, data, write):
    file = write("t.yaml", "state: 0.5\nsteps: [Add 1, Add my age]\ninvariants: [value > 0]")
    assert "What is your age?" in cli("run", "-f", file, "--run-id", "r", code=3).stderr
    Path(file).unlink()
    assert data("show", "r")["question"] == "What is your age?"
    assert "empty" in cli("resume", "r", "--answer", " ", code=2).stderr
    assert cli("resume", "r", "--answer", "41").stdout == "42.5\n"


def test_an_answer_to_no_question_is_refused(cli):
    cli("run", TASK, "--run-id", "r", "--max-calls", 1, code=3)
    assert "asked nothing" in cli("resume", "r", "--answer", "41", code=2).stderr


def test_a_finished_run_prints_its_result_without_a_model(cli, server):
    cli("run", TASK, "--run-id", "r")
    server.requests.clear()
    assert cli("resume", "r", "--model", "local:x").stdout == "15\n"
    assert not server.requests


def test_another_model_lasts_for_the_rest_of_the_run(cli, server):
    cli("run", TASK, "--run-id", "r", "--max-calls", 1, code=3)
    cli("resume", "r", "--max-calls", 5, "--model", server.model("ollama", "other"), code=3)
    os.environ["TACHAVA_MODEL"] = "local:ignored"
    assert cli("resume", "r", "--max-calls", 100).stdout == "15\n"
    assert {seen.model for seen in server.requests[1:]} == {"other"}


def interrupt(*arguments):
    raise KeyboardInterrupt


@pytest.mark.parametrize(("module", "name"), [(solve, "_drive"), (solver, "begin")])
def test_a_run_stopped_before_its_first_state_can_be_resumed(cli, data, write, module, name):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, name, interrupt)
        cli("run", "-f", write("s.txt", "Add 1\nAdd 2"), "--run-id", "r", code=130)
    Path("s.txt").unlink()
    assert data("show", "r")["status"] == "interrupted"
    assert "not begun" in cli("rollback", "r", "--to-step", 0, code=2).stderr
    assert cli("resume", "r").stdout == "3\n"


@pytest.mark.parametrize("name", ["pause", "wait"])
def test_a_run_stopped_on_its_way_to_a_pause_takes_its_answer(cli, name):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(solver, name, wraps(getattr(solver, name))(lambda *_: interrupt()))
        cli("run", "Add my age", "--run-id", "r", code=130)
    assert cli("resume", "r", "--answer", "41").stdout == "41\n"
