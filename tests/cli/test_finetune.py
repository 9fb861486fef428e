"""What is exported to be taught, and what `finetune` takes. Training needs its extra."""

import json
from pathlib import Path

import pytest

from tachava.models.local import finetune

STEPS = [{"do": "Add 2", "check": "value == 2"}, "Add 3"]
PLANNED = {"task": "Add 2, then multiply by 4", "state": {"value": 1}}


def exported(cli, write, task, format):
    cli("run", "-f", write("task.json", task), "--run-id", "own")
    write("own.jsonl", text := cli("export", "own", "--format", format).stdout)
    return [*map(json.loads, text.splitlines())]


def test_only_verified_steps_are_taught(cli, write, monkeypatch):
    taught = []
    monkeypatch.setattr(finetune, "require_extra", lambda: None)
    monkeypatch.setattr(finetune, "train", lambda chats, *_: taught.extend(chats) or 0)
    exported(cli, write, {"steps": STEPS}, "verified")
    assert (
        cli("finetune", "own.jsonl", "-o", "tuned").stdout == f"local:{Path('tuned').resolve()}\n"
    )
    assert [chat[-1]["content"] for chat in taught] == ['{"actions": ["value = value + 2"]}']


@pytest.mark.parametrize(("goal", "count"), [("value == 12", 1), ("value > 0", 0), (None, 0)])
def test_a_plan_is_exported_as_it_was_asked_if_a_goal_verified_it(cli, write, server, goal, count):
    lines = exported(cli, write, {**PLANNED, "goal": goal}, "plans")
    assert len(lines) == count
    for *asked, reply in (line["messages"] for line in lines):
        assert asked in [request.messages for request in server.requests]
        assert json.loads(reply["content"])["steps"] == ["Add 2", "multiply by 4"]


def test_what_cannot_be_taught_is_refused(cli, write, monkeypatch):
    def refusal(name, folder="tuned"):
        return cli("finetune", name, "-o", folder, code=2).stderr

    exported(cli, write, {"steps": STEPS}, "sft")
    assert "own.jsonl:1: this may only have been agreed on" in refusal("own.jsonl")
    assert "bad.jsonl:2: this is not a prompt" in refusal(write("bad.jsonl", "\n[1"))
    assert "nothing to teach" in refusal(write("none.jsonl", ""))
    cli("export", "own", "--format", "verified", "-o", "good.jsonl")
    assert "is in use" in refusal("good.jsonl", ".")
    monkeypatch.setattr(finetune, "find_spec", lambda name: None)
    assert "[finetune]" in refusal("good.jsonl")


def test_chats_are_joined_only_under_their_own_opening_and_none_is_lost():
    chats = [
        [{"content": text} for text in (f"rules {n % 2}", f"q{n}", f"a{n}")] for n in range(20)
    ]
    groups = [*finetune.joined(chats, 1)]
    apart = [[*head, *turns[n : n + 2]] for head, turns in groups for n in range(0, len(turns), 2)]
    assert len(groups) == 4 and sorted(apart, key=str) == sorted(chats, key=str)
