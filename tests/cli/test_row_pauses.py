"""What the command line advises when rows fail, and that following the advice works."""

import ast
import csv
import re
import shlex

import pytest
from loopback import cut_off

LETTER = "A sentence of the letter. " * 300


def shouting(messages, schema):
    if "row_1" not in schema["properties"]:
        return {"objections": []}
    rows = re.findall(r"(?m)^(row_\d+): (.*)$", messages[-1]["content"])
    return {key: {"out": ast.literal_eval(row)["text"][:8].upper()} for key, row in rows}


@pytest.fixture
def model():
    return shouting


@pytest.fixture
def start(cli, write, server):
    def start(texts, *flags, code=3, **keys):
        write("in.csv", "text\n" + "".join(f"{text}\n" for text in texts))
        job = {"task": "Shout.", "for_each": "in.csv", "outputs": {"out": "str"}, **keys}
        flags = ("--run-id", "r", "--model", server.model("openai"), *flags)
        return cli("run", "-f", write("job.json", job), *flags, code=code).stderr

    return start


def advised(said):
    return shlex.split(re.search(r"Go on with: tachava (.*)", said)[1])


def answers(cli):
    cli("export", "r", "-o", "out.csv")
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        return [row["out"] for row in csv.DictReader(file)]


@pytest.mark.parametrize(
    ("texts", "keys"),
    [
        ([LETTER], {}),
        (["short", *(f"{name} {LETTER}" for name in "abc")], {"on_unresolved": "flag"}),
    ],
)
def test_rows_that_are_too_long_pause_and_the_advised_window_gets_them_done(
    texts, keys, start, cli
):
    said = start(texts, "--max-input-tokens", 1000, **keys)
    assert "--max-input-tokens" in advised(said) and "--answer" not in said
    cli(*advised(said))
    assert answers(cli) == [text[:8].upper() for text in texts]


@pytest.mark.parametrize("policy", ["stop", "flag"])
def test_a_pause_for_cut_off_replies_advises_the_limit_that_works(policy, start, cli, server):
    server.gate = lambda seen: cut_off('{"a') if seen.limit < 2000 else None
    said = start([LETTER], "--max-reply-tokens", 300, on_unresolved=policy)
    assert "--max-reply-tokens" in advised(said) and "--answer" not in said
    assert "A sentence" not in said
    said = cli(*advised(said)).stderr
    assert "Trying 1 unresolved row again" in said and "Rolled back" not in said
    assert answers(cli) == ["A SENTEN"]


def test_flags_for_a_run_that_has_ended_are_said_to_change_nothing(start, cli):
    start([LETTER], "--max-input-tokens", 1000)
    assert "nothing" not in cli("resume", "r", code=1).stderr
    said = cli("resume", "r", "--max-input-tokens", 50_000, "--model", "sim", code=1).stderr
    assert "--max-input-tokens and --model change nothing" in said and "start a new run" in said
    assert "--answer changes nothing" in cli("resume", "r", "--answer", "Shout", code=2).stderr
