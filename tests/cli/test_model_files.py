import os
import random
import re
import shutil

import planbench
import pytest
from public_data import ROOT
from scripted import Call, reply_to

from tachava import Pddl

PLAN = ["(board van north)", "(sail north south)", "(land van south)"]
PLAN += ["(board taxi south)", "(sail south north)", "(land taxi north)"]
FERRY = ("ferry-domain.pddl", "ferry-problem.pddl")


@pytest.fixture
def model(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    plan = planbench.replaying(Pddl(*(tmp_path / name for name in FERRY)), [PLAN])

    def worker(call):
        if fits := re.search(r"Some codes that fit: (.{7})", call.last):
            return fits[1]
        return plan(call.last, random.Random())[0] if "State:" in call.last else "listen"

    return lambda messages, schema: reply_to(
        Call(tuple(message["content"] for message in messages), schema), {"worker": worker}
    )


def test_a_pddl_run_exports_a_plan_that_another_validator_accepts(cli, tmp_path):
    cli("run", "-f", FERRY[0], "-f", FERRY[1], "--run-id", "r", "--max-calls", 3, code=3)
    for name in FERRY:
        os.remove(name)
    cli("resume", "r", "--max-calls", 99)
    plan = cli("export", "r", "--format", "actions").stdout.splitlines()
    assert plan == PLAN
    assert planbench.is_valid(*(ROOT / "examples" / name for name in FERRY), plan)


def test_a_pomdp_runs_alone_or_from_a_task_file(data, write):
    assert data("run", "-f", "doors.pomdp", "--limit", 2)["result"]["reward"] == -2
    options = {"file": "doors.pomdp", "steps": 1, "risks": {"reward < 0": 0.05}}
    file = write("t.json", {"domain": "pomdp", "options": options})
    assert (
        "100% risk of reward < 0" in data("run", "-f", file, "--strategy", "vote", code=1)["reason"]
    )


def test_a_task_file_names_a_domain_of_the_user(data):
    assert data("run", "-f", "mastermind.yaml")["result"][-1][1] == "4 black, 0 white"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"file": "doors.pomdp", "step": 3}, "Did you mean steps"),
        ({"file": "doors.pomdp", "steps": 0}, "steps must be a whole number from 1"),
        ({"file": "doors.pomdp", "risks": {"rewrd < 0": 0.1}}, "Did you mean reward"),
        ({"file": "doors.pomdp", "risks": {"reward < 0": 5}}, "must be a probability"),
        ({"file": "none.pomdp"}, "none.pomdp"),
        ({"file": "ledger.yaml"}, "ledger.yaml:"),
        ({}, "needs a file's name"),
    ],
)
def test_a_bad_option_is_refused(cli, write, options, message):
    file = write("t.json", {"domain": "pomdp", "options": options})
    assert message in cli("run", "-f", file, code=2).stderr


def test_pddl_needs_both_files(cli):
    assert "two files" in cli("run", "-f", FERRY[0], code=2).stderr


def test_only_a_simulated_world_is_rolled_back_where_steps_cannot_be_undone(cli):
    cli("run", "-f", "mastermind.yaml", "--run-id", "real")
    assert "cannot be undone" in cli("rollback", "real", "--to-step", 1, code=2).stderr
    cli("run", "-f", "doors.pomdp", "--limit", 2, "--run-id", "played")
    assert "back at step 1" in cli("rollback", "played", "--to-step", 1).stderr
