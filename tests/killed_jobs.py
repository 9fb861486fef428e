"""The jobs that were killed, how each must end, and the user who sees them through."""

import json
from dataclasses import dataclass, field

from typer.testing import CliRunner

from tachava.cli.app import app
from tachava.models.simulated.answers import read_puzzle

RUN = "killed"
# It makes no mistake, and its advocates miss none.
FLAWLESS = "sim:recall=1"
ROWS = "name,amount\nrent,9\nfood,2\nfare,3\nbook,7\n"


@dataclass
class Job:
    file: dict
    result: dict | None  # None where it depends on the mistakes that came before the kill
    effects: list = field(default_factory=list)
    status: str = "succeeded"
    slips: dict = field(default_factory=dict)  # what the first samples wrote for a right action
    reply: tuple = ("--approve",)  # to a request for approval


def tools(*steps, policy=None, **more):
    rules = {"pack": {"undo": "unpack(item=item)"}, "standing": {"effect": "read"}}
    for tool, rule in (policy or {}).items():
        rules[tool] = rules.get(tool, {}) | rule
    listed = {"steps": [f"Call `{step}`" for step in steps]} if steps else {}
    return {**listed, "tools": {"python": ["killed_tools:TOOLS"], "policy": rules}, **more}


def budget(calls, **more):
    return {"settings": {"max_calls": calls, "margin": 2, **more}}


SUMS = ["Add 1", "Add 2", {"do": "Add 3", "critical": True}]
SLIP = {"value += 2": "value += 20"}
COUNT = [{"do": "Add 1", "check": f"value == {n}"} for n in range(1, 31)]
ADD = "total = total + row['amount']; large = row['amount'] > 5"
TABLE = {"task": f"Add it up: `{ADD}`", "for_each": "rows.csv", "outputs": {"large": "bool"}}
TABLE |= {"state": {"total": 0}}
PACK, POST, MISPACK = "a = pack(item='lamp')", "b = post(label=a)", "a = pack(item='vase')"
PACKED, SENT = {"a": "packed lamp"}, {"a": "packed lamp", "b": "posted packed lamp"}
BOTH = [*SENT.values()]
PARCELS = {"task": "Pack each: `label = pack(item=row['name'])`", "for_each": "rows.csv"}
PARCELS |= {"outputs": {"label": "str"}}
NAMES = ("rent", "food", "fare", "book")

JOBS = {
    "steps": Job({"steps": SUMS}, {"value": 6}, slips=SLIP),
    "checked_steps": Job({"steps": SUMS, "goal": "value == 6"}, {"value": 6}, slips=SLIP),
    "light_steps": Job(
        {"steps": [*COUNT, "Add 2", "Add 3"], "goal": "value == 35"}, {"value": 35}, slips=SLIP
    ),
    "budget_in_vote": Job({"steps": SUMS, **budget(3)}, {"value": 6}),
    "budget_in_debate": Job({"steps": SUMS, **budget(6)}, {"value": 6}),
    "budget_in_review": Job({"steps": SUMS[:2], **budget(5)}, {"value": 3}),
    "repairs_used_up": Job(
        {"steps": [*SUMS, "Add 4"], "goal": "value == 10", "settings": {"max_repairs": 1}},
        {"value": 10},
        slips=SLIP | {"value += 4": "value += 40"},
    ),
    "no_repair_allowed": Job(
        {"steps": SUMS[:2], "goal": "value == 4", "settings": {"max_repairs": 0}},
        None,
        status="failed",
        slips=SLIP,
    ),
    "overruled": Job(
        {"steps": SUMS[:2], "goal": "value < 0", "settings": {"max_repairs": 0}},
        None,
        status="failed",
        slips=SLIP,
    ),
    "broken_invariant": Job(
        {"steps": ["Add 5", "Subtract 8"], "invariants": ["value >= 0"]},
        {"value": 5},
        status="failed",
    ),
    "question": Job(
        {"steps": ["Add 1", {"do": "Write `ask('How old?')`", "critical": True}]}, {"value": 42}
    ),
    "planned": Job({"task": "Start with 10, add 2, then multiply by 3"}, {"value": 36}),
    "hanoi": Job(
        {"domain": "hanoi", "options": {"disks": 4}},
        {"A": [], "B": [], "C": [4, 3, 2, 1]},
        slips={"2 A C": "1 B C"},
    ),
    "rows": Job({**TABLE, "goal": "total == 21"}, {"total": 21}, slips={ADD: f"{ADD}; total = 1"}),
    "budget_in_rows": Job({**TABLE, **budget(5)}, {"total": 21}),
    "tool_steps": Job(tools(PACK, POST), SENT, BOTH),
    "clean_review": Job(tools(PACK, POST, settings={"advocates": 1}), SENT, BOTH),
    "too_late": Job(tools("b = post(label='lamp')"), {"b": "posted vase"}, ["posted vase"]),
    "approval": Job(tools(PACK, POST, policy={"post": {"approve": True}}), SENT, BOTH),
    "replaced_call": Job(
        tools(PACK, policy={"pack": {"approve": True}}),
        {"a": "packed desk"},
        ["packed desk"],
        reply=("--action", "a = pack(item='desk')"),
    ),
    "undone_call": Job(
        tools(PACK, POST, policy={"unpack": {"approve": True}}), SENT, BOTH, slips={PACK: MISPACK}
    ),
    "corrected_code": Job(tools(PACK), PACKED, BOTH[:1], slips={PACK: "a = 'lamp'"}),
    "failed_ensure": Job(
        tools(PACK, policy={"pack": {"ensure": "'lamp' in result"}}),
        PACKED,
        BOTH[:1],
        slips={PACK: MISPACK},
    ),
    "redone_calls": Job(tools(PACK, goal="a == 'other'"), PACKED, BOTH[:1], status="failed"),
    "mended_call": Job(
        tools(PACK, goal="standing() == ['packed lamp']", settings={"checks": "none"}),
        PACKED,
        BOTH[:1],
        slips={PACK: MISPACK},
    ),
    "tool_goal": Job(
        tools(task=f"Pack it: `{PACK}`", goal="standing() == ['packed lamp']"), PACKED, BOTH[:1]
    ),
    "tool_rows": Job(tools(**PARCELS), {}, [f"packed {name}" for name in NAMES]),
    "flagged_tool_row": Job(
        tools(
            **PARCELS,
            policy={"pack": {"require": "item != 'food' or standing() == []"}},
            on_unresolved="flag",
        ),
        {},
        [f"packed {name}" for name in NAMES if name != "food"],
        status="failed",
    ),
}


def answer_key(prompt, plan):
    """The simulated model's own, with the few actions that no step can spell out."""
    for cue, action in (
        ("Did: label =", "done(label=label)"),
        ("A check then failed", "done()"),
        ("The user answered: 41", "value += 41" if "How old?')`" in prompt else None),
    ):
        if action and cue in prompt:
            return read_puzzle(f"Step: `{action}`", False)
    return read_puzzle(prompt, plan)


def command(*words):
    done = CliRunner().invoke(app, [*words, "--db", "runs.db", "--json"], catch_exceptions=False)
    assert done.stdout, done.output
    return json.loads(done.stdout)


def resume(*reply):
    return command("resume", RUN, "--model", FLAWLESS, "--max-calls", "9999", *reply)


def see_through(job, output):
    """Approve, answer and allow more, until the run ends. A call in doubt is left so."""
    for _ in range(6):
        kind = output.get("request", {}).get("kind")
        if output["status"] != "paused" or kind == "outcome":
            break
        answer = ("--answer", "41") if "How old?" in output["reason"] else ()
        output = resume(*(job.reply if kind else answer))
    return output
