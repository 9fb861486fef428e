"""Questions, texts and follow-ups from the terminal."""

import os
import re
import signal
import threading

import pytest

QUESTION = {
    "triage": {"needs": "nothing", "kind": "question"},
    "program": {"program": ["answer = 2 * 2"]},
}


def replying(model, replies):
    model.fault = lambda number, title: replies.get(title)


def test_write_prints_the_text_alone(cli, data):
    assert cli("write", "Rain", "--check", "'draft' in text").stdout == "A draft.\n"
    assert data("write", "Rain")["result"] == {"text": "A draft."}


def test_a_check_that_is_not_met_fails_and_prints_the_best_draft(cli):
    done = cli("write", "Rain", "--check", "'rain' in text", code=1)
    assert done.stdout == "A draft.\n"
    assert "the check `'rain' in text` does not hold" in done.stderr


@pytest.mark.parametrize(
    "arguments", [["Rain", "--check", "short"], [" "], ["Rain", "--after", "x"]]
)
def test_bad_input_to_write_costs_no_call(cli, server, arguments):
    cli("write", *arguments, code=2)
    assert not server.requests


def test_a_question_shows_its_working(cli, model):
    replying(model, QUESTION)
    for command in ("run", "ask"):
        done = cli(command, "Two twos?")
        assert done.stdout == "4\n"
        assert "By program: answer = 2 * 2 -> 4\nChannels: they agreed" in done.stderr


def test_each_run_builds_on_the_one_it_comes_after(cli):
    cli("run", "Start with 21", "--run-id", "a")
    assert cli("run", "Multiply by 2", "--after", "a", "--run-id", "b").stdout == "42\n"
    assert cli("run", "Add 1", "--after", "b").stdout == "43\n"
    assert cli("run", "Add 1", "--after", "a").stdout == "22\n"


def test_only_a_run_that_has_ended_is_followed_and_only_by_words(cli, write):
    cli("run", "Add 1", "--run-id", "a", "--max-calls", 1, code=3)
    assert "has not ended" in cli("run", "Add 1", "--after", "a", code=2).stderr
    assert "in words" in cli("run", "-f", write("s.txt", "Add 1"), "--after", "a", code=2).stderr


@pytest.mark.parametrize(
    ("replies", "flags", "shown"),
    [
        (QUESTION, [], "answer = 2 * 2"),
        (QUESTION, ["--strategy", "debate"], "Plain."),
        (QUESTION, ["--strategy", "vote"], "Plain."),
        ({"triage": {"needs": "nothing", "kind": "writing"}}, [], "A draft."),
    ],
)
def test_every_reader_opens_such_a_run(cli, model, replies, flags, shown):
    replying(model, replies)
    result = cli("run", "Two twos?", "--run-id", "r", *flags).stdout
    assert shown in cli("show", "r").stdout
    assert shown in cli("show", "r", "--step", 1).stdout
    cli("report", "r")
    for name in ("actions", "sft", "preferences", "rewards", "splits"):
        cli("export", "r", "--format", name)
    cli("rollback", "r", "--to-step", 0)
    assert cli("resume", "r").stdout == result


def test_a_long_text_resumes_after_a_kill(cli, spawn, model):
    third, drafted = threading.Event(), []

    def reply(title, asked, schema):
        if title == "draft":
            drafted.append(part := re.search(r"only part (.)", asked)[1])
            if part == "3" and not third.is_set():
                third.set()
                os.kill(process.pid, signal.SIGKILL)
            return {"text": f"Part {part}{' of Rex' * ('Rex is brown' in asked)}."}
        outline = {"facts": [], "parts": ["One", "Two", "Three"]}
        return {
            "words": 40_000,
            "objections": [],
            **outline,
            "facts": ["Rex is brown"] * (title == "notes"),
        }

    model.reply = reply
    process = spawn("write", "A tale", "--run-id", "tale")
    assert process.wait(60) == -signal.SIGKILL
    assert cli("resume", "tale").stdout == "Part 1.\n\nPart 2 of Rex.\n\nPart 3 of Rex.\n"
    assert (drafted.count("1"), drafted.count("2")) == (3, 3)
