import pytest

from tachava.engine.loop import steps
from tachava.engine.runtime import working_state


def checked(*numbers):
    """Each step is debated, so that it has checkpoints of its own."""
    return {"steps": [{"do": f"Add {number}", "critical": True} for number in numbers]}


def adding(number):
    reply = {"actions": [f"value = value + {number}"]}
    return lambda _, title: title in ("sample", "proposal") and reply


def test_the_later_steps_are_decided_anew_and_the_spend_stays(cli, data, write, model, server):
    first = data("run", "-f", write("t.json", checked(1, 2, 3)), "--run-id", "r", "--seed", 7)
    seeds = {seen.body["generationConfig"]["seed"] for seen in server.requests}
    assert data("rollback", "r", "--to-step", 1) == {"run_id": "r", "step_count": 1, "undone": 2}
    shown = data("show", "r")
    assert (shown["status"], shown["result"]) == ("interrupted", {"value": 1})
    assert shown["usage"] == first["usage"]
    server.requests.clear()
    model.fault = adding(100)
    assert cli("resume", "r").stdout == "201\n"
    assert not seeds & {seen.body["generationConfig"]["seed"] for seen in server.requests}


def test_an_abandoned_branch_is_never_returned_to(cli, data, write, model, monkeypatch):
    file = write("t.json", {"steps": ["Add 1", "Add 2", "Add 3"]})
    cli("run", "-f", file, "--run-id", "r", "--strategy", "vote")
    assert data("rollback", "r", "--to-step", 2)["step_count"] == 2
    cli("rollback", "r", "--to-step", 0)
    model.fault = adding(100)
    # As in a long run, the second attempt has no checkpoint of its own at step 2.
    monkeypatch.setattr(working_state, "SLICE", 600)
    monkeypatch.setattr(steps, "SHORT_RUN", 0)
    assert cli("resume", "r").stdout == "300\n"
    assert "back at step 0, the last" in cli("rollback", "r", "--to-step", 2).stderr


def test_a_paused_run_forgets_its_question(cli, write):
    steps = {"steps": [*checked(1, 2)["steps"], "Add my age"]}
    cli("run", "-f", write("t.json", steps), "--run-id", "r", code=3)
    cli("rollback", "r", "--to-step", 1)
    cli("resume", "r", "--answer", "41", code=2)
    cli("resume", "r", code=3)
    assert cli("resume", "r", "--answer", "41").stdout == "44\n"


@pytest.mark.parametrize("strategy", ["vote", "tac"])
def test_a_failed_check_is_not_skipped_by_a_rollback(cli, write, model, strategy):
    steps = {"steps": [{"do": "Add 1", "check": "value == 1"}, "Add 2"]}
    model.fault = adding(5)
    cli("run", "-f", write("t.json", steps), "--run-id", "r", "--strategy", strategy, code=1)
    cli("rollback", "r", "--to-step", 1)
    cli("resume", "r", code=1)
    cli("rollback", "r", "--to-step", 0)
    model.fault = lambda number, title: None
    assert cli("resume", "r").stdout == "3\n"


@pytest.mark.parametrize("step", [-1, 2])
def test_a_step_that_was_not_taken_is_refused(cli, step):
    cli("run", "Add 1", "--run-id", "r")
    assert "from 0 to 1" in cli("rollback", "r", "--to-step", step, code=2).stderr
