"""Exports for learning teach what is in the result, and nothing that was rolled back."""

import json
import re

import datasets
import pytest
from tasks import solution

from tachava.engine.deciders import ballot
from tachava.jobs.planning.hanoi import Hanoi

DISKS = 7


@pytest.fixture
def lines(cli):
    def lines(format):
        return list(map(json.loads, cli("export", "r", "--format", format).stdout.splitlines()))

    return lines


@pytest.fixture
def hanoi(data, write):
    def hanoi(model="sim:error=0.05,traps=0.05,seed=3", **settings):
        job = {"domain": "hanoi", "options": {"disks": DISKS}, "settings": {"seed": 1, **settings}}
        return data("run", "-f", write("t.json", job), "--model", model, "--run-id", "r")

    return hanoi


def action(reply):
    (said,) = json.loads(reply[-1]["content"])["actions"]
    return said


def right_moves():
    """By the first line of a prompt."""
    game, moves = Hanoi(DISKS), {}
    belief = game.start()
    for move in solution(DISKS):
        moves[game.brief(belief)], belief = move, game.predict(belief, move)
    return moves


@pytest.mark.parametrize("reach", [1, 8])
def test_no_rolled_back_move_is_taught_as_right(hanoi, lines, reach):
    assert hanoi(actions_per_call=reach)["rollbacks"] > 5
    moves = right_moves()

    def right(prompt):
        assert "Give the next" not in prompt[-1]["content"]
        return moves[prompt[-1]["content"].splitlines()[1]]

    taught = [line["messages"] for line in lines("sft")]
    assert [action(chat) for chat in taught] == [right(chat[:-1]) for chat in taught]
    assert len(taught) == len(moves)
    pairs = lines("preferences")
    assert pairs
    assert all(action(p["chosen"]) == right(p["prompt"]) != action(p["rejected"]) for p in pairs)
    best = {}
    for line in lines("rewards"):
        assert line["label"] is (action(line["completion"]) == right(line["prompt"]))
        best.setdefault(line["step"], []).append((line["reward"], line["label"], line["share"]))
    assert all(max(answers)[1] for answers in best.values())
    assert all(sum(a[2] for a in answers) == pytest.approx(1) for answers in best.values())


def test_steps_that_fooled_every_sample_are_found_and_no_others(hanoi, lines, cli):
    hanoi("sim:error=0,traps=0.05,seed=3")
    blind = [line for line in lines("splits") if line["kind"] == "overturned"]
    assert 2 <= len(blind) <= 15
    assert all([line["action"]] != [vote["action"] for vote in line["votes"]] for line in blind)
    fooled = {(line["step"], line["votes"][0]["action"]) for line in blind}
    rewards = {(r["step"], action(r["completion"])): r for r in lines("rewards")}
    assert {(rewards[key]["share"], rewards[key]["reward"]) for key in fooled} == {(1, 0)}


def test_each_file_loads_in_the_datasets_library(hanoi, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    hanoi()
    columns = {
        "sft": ["messages"],
        "preferences": ["prompt", "chosen", "rejected"],
        "rewards": ["step", "prompt", "completion", "label", "share", "reward"],
        "splits": ["step", "kind", "prompt", "action", "votes"],
    }
    for format, names in columns.items():
        text = cli("export", "r", "--format", format).stdout
        (tmp_path / f"{format}.jsonl").write_text(text, "utf-8")
        loaded = datasets.Dataset.from_json(f"{format}.jsonl", cache_dir=str(tmp_path / "cache"))
        assert loaded.column_names == names
        assert loaded.to_list() == list(map(json.loads, text.splitlines())) != []


def test_the_prompt_is_the_one_that_the_worker_was_sent(cli, lines, write, server):
    cli("run", "Keep a tally", "-f", write("s.txt", "Add 7"), "--run-id", "r", "--strategy", "vote")
    (line,) = lines("sft")
    sent = server.requests[0].messages
    assert [message["content"] for message in line["messages"][:-1]] == [m["content"] for m in sent]
    assert re.fullmatch("s(ua)+", "".join(message["role"][0] for message in line["messages"]))


def test_a_vote_that_a_failed_check_overturned_is_a_blind_spot(cli, lines, write, model):
    job = {"steps": ["Add 7"], "goal": "value > 0", "settings": {"margin": 3, "workers": 7}}
    model.fault = lambda number, title: title == "sample" and {"actions": ["value = value - 7"]}
    cli("run", "-f", write("t.json", job), "--run-id", "r")
    (line,) = lines("splits")
    assert (line["kind"], line["action"]) == ("overturned", "value = value + 7")
    assert line["votes"] == [{"action": "value = value - 7", "count": 3}]


def test_steps_that_the_user_rolled_back_are_not_taught(cli, lines, write):
    cli("run", "-f", write("s.txt", "Add 1\nAdd 2\nAdd 3"), "--run-id", "r")
    cli("rollback", "r", "--to-step", 1)
    assert [action(line["messages"]) for line in lines("sft")] == ["value = value + 1"]
    assert "has not succeeded" in cli("export", "r", "--format", "sft").stderr


@pytest.mark.parametrize(("strategy", "goal", "code"), [("tac", "< 0", 1), ("single", "> 0", 0)])
def test_refuted_and_unchecked_steps_are_not_taught(cli, lines, write, strategy, goal, code):
    steps = [{"do": "Add 1", "check": "value == 1"}, "Add 2"]
    file = write("t.json", {"steps": steps, "goal": f"value {goal}"})
    cli("run", "-f", file, "--run-id", "r", "--strategy", strategy, code=code)
    assert [action(line["messages"]) for line in lines("sft")] == ["value = value + 1"]
    assert "doubtful: 1 step" in cli("export", "r", "--format", "sft").stderr
    assert [type(line["share"]) for line in lines("rewards")] == [float]


@pytest.mark.parametrize("keep", [False, True])
def test_late_light_steps_keep_their_prompts_only_on_request(hanoi, cli, monkeypatch, keep):
    monkeypatch.setattr(ballot, "KEPT_LIGHT_STEPS", 10)
    steps = hanoi("sim:error=0", keep_samples=keep)["step_count"]
    done = cli("export", "r", "--format", "sft")
    assert (len(done.stdout.splitlines()) == steps) is keep
    assert ("keep_samples" in done.stderr) is not keep
