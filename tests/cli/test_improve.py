"""`improve`, over the wire."""

import difflib
import json
import re
import signal
import threading
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from loopback import DAILY_QUOTA, HANG
from scipy.stats import binomtest

from tachava.jobs.rows.improve.search import split
from tachava.jobs.rows.improve.wording import Wording
from tachava.jobs.rows.paired import Comparison
from tachava.jobs.taskfile import rewording
from tachava.jobs.taskfile.reader import read_task_file

TASK = """# Our tickets.
task: Route the ticket.
for_each: tickets.csv    # exported daily

# The teams.
outputs:
  team: [billing, returns]

labels: {team: Checked}
independent: true
"""
CONVENTION = "Refunds go to returns."
IMPROVE = ("improve", "-f", "task.yaml", "-o", "new.yaml")


def tickets(numbers, labelled=True):
    kinds = [("invoice", "billing"), ("refund", "returns"), ("parcel", "returns")]
    rows = (f"{kinds[n % 3][0]} number {n},{kinds[n % 3][1] * labelled}" for n in numbers)
    return "\n".join(["text,Checked", *rows])


def each_row(answer):
    def reply(messages, schema):
        text = "\n".join(message["content"] for message in messages)
        rows = re.findall(r"(?m)^(row_\d+): (.*)", messages[-1]["content"])
        return {key: {"team": answer(row, text)} for key, row in rows}

    return reply


@pytest.fixture
def model():
    """It sends refunds to billing, unless its prompt holds the convention in the way `learns`."""

    def answer(row, text):
        knows = {
            "instructions": f"\n{CONVENTION}" in text,
            "descriptions": f"'returns': {CONVENTION}" in text,
            "examples": re.search(
                r"\n\{'text': 'refund.*\n.*returns|'returns'\} for .*refund", text
            ),
        }[model.learns]
        return "returns" if "parcel" in row or ("refund" in row and knows) else "billing"

    def model(messages, schema):
        if fault := model.fault():
            return fault
        if schema["title"] == "sample":
            return each_row(model.answer)(messages, schema)
        if "objections" in schema["properties"]:
            return {"objections": []}
        is_shown = re.search(r"refund.*\n.*\nRight: team = 'returns'", messages[-1]["content"])
        return dict.fromkeys(schema["properties"], CONVENTION if is_shown else "Take care.")

    model.learns, model.fault, model.answer = "instructions", lambda: None, answer
    return model


@pytest.fixture(autouse=True)
def job(isolated, write):
    write("task.yaml", TASK)
    write("tickets.csv", tickets(range(60)))


@pytest.mark.parametrize("learns", ["instructions", "examples", "descriptions"])
def test_the_new_task_is_right_on_new_rows_that_have_no_labels(data, model, server, write, learns):
    model.learns = learns
    found = data(*IMPROVE, "--max-calls", 250)
    assert found["improved"] and found["held_out"]["after"] == found["held_out"]["rows"] == 30
    assert found["usage"]["calls"] == len(server.requests) <= 250
    lost = {
        line[2:]
        for line in difflib.ndiff(TASK.split("\n"), Path("new.yaml").read_text().split("\n"))
        if line[0] == "-"
    }
    assert lost <= {"task: Route the ticket.", "  team: [billing, returns]"}
    write("tickets.csv", tickets(range(100, 106), labelled=False))
    data("run", "-f", "new.yaml", "--run-id", "new")
    teams = [row["outputs"]["team"] for row in data("export", "new", "--format", "csv")]
    assert teams == ["returns", "returns", "billing"] * 2


def test_the_search_never_sees_a_held_out_row(cli, server):
    cli(*IMPROVE)
    seen = {n for r in server.requests[:-60] for n in re.findall(r"number \d+", str(r.messages))}
    held = {re.findall(r"number \d+", r.messages[-1]["content"])[-1] for r in server.requests[-60:]}
    assert len(held) == 30 and not held & seen


def test_a_gain_on_the_searchs_own_rows_alone_is_not_claimed(cli, model):
    def by_heart(row, text):
        is_right = "refund" not in row or text.count(row) > 1
        return "returns" if "invoice" not in row and is_right else "billing"

    model.answer = by_heart
    assert "No gain is shown" in cli(*IMPROVE, "--max-calls", 400).stdout
    assert Path("new.yaml").read_text() == TASK


def test_checks_stand_in_for_labels(data, model, write):
    check = "invariants: [\"(team == 'billing') == ('invoice' in row['text'])\"]\nuse: [text]"
    write("task.yaml", TASK.replace("labels: {team: Checked}", check))
    model.answer = lambda row, text: (
        "returns" if "Take care" in text and "invoice" not in row else "billing"
    )
    assert data(*IMPROVE)["improved"]


def test_ctrl_c_loses_no_reply(spawn, model, server, data):
    whole, waits = data(*IMPROVE[:-1], "whole.yaml"), threading.Event()
    server.requests.clear()
    model.fault = lambda: len(server.requests) > 40 and not waits.is_set() and (waits.set() or HANG)
    Path("task.yaml").write_text(TASK + "settings: {concurrency: 1}\n")
    process = spawn(*IMPROVE)
    assert waits.wait(60)
    process.send_signal(signal.SIGINT)
    assert (process.wait(30), Path("new.yaml").exists()) == (130, False)
    again = json.loads(spawn(*IMPROVE, "--json").communicate()[0])
    assert again["usage"]["calls"] == whole["usage"]["calls"] - 40
    assert again["improved"] and not Path("new.yaml.replies").exists()


def test_a_spent_quota_pauses(cli, model, server):
    model.fault = lambda: len(server.requests) > 35 and DAILY_QUOTA
    assert "same command" in cli(*IMPROVE, code=3).stderr and not Path("new.yaml").exists()


@pytest.mark.parametrize(
    ("task", "flags", "said"),
    [
        (TASK.replace("labels", "#"), IMPROVE, "labels or invariants"),
        ("task: Add 1", IMPROVE, "for_each"),
        (TASK.replace("tickets.csv", "few.csv"), IMPROVE, "3 different labelled rows"),
        (TASK, (*IMPROVE[:-1], "task.yaml"), "is an input"),
        (TASK, (*IMPROVE[:-1], "no/new.yaml"), "there is no folder"),
        (TASK, (*IMPROVE, "--max-calls", 5), "at least 60"),
    ],
)
def test_what_cannot_be_improved_is_refused_before_any_call(cli, server, write, task, flags, said):
    write("task.yaml", task)
    write("few.csv", tickets([0, 1, 2] * 20))
    assert said in cli(*flags, code=2).stderr and server.requests == []
    assert not list(Path().glob("new.*"))


@pytest.mark.parametrize("name", ["new.yaml", "sub/new.yaml", "new.json"])
@pytest.mark.parametrize("source", ["task.yaml", "task.json"])
@pytest.mark.parametrize("text", ["a: #1 'x'", "yes", "1e3", "- é\u2028b", "12:30"])
def test_any_wording_is_read_back_as_it_was_tried(write, name, source, text):
    write("task.json", yaml.safe_load(TASK))
    Path("sub").mkdir()
    old, example = read_task_file(source), {"situation": text, "action": "team = 'billing'"}
    new = rewording.reworded(old, Wording(text, {"team": {"returns": text}}, [example]))
    read = read_task_file(write(name, rewording.text_of(source, old, new, name)))
    assert (read.task, read.settings.prompts) == (new.task, new.settings.prompts)
    assert read.rows == {**new.rows, "for_each": "../" * ("/" in name) + "tickets.csv"}


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=80))
def test_the_paired_test_is_the_exact_binomial(pairs):
    found = Comparison.of(*zip(*pairs, strict=True))
    differing = found.fixed + found.broken
    assert found.p_value == pytest.approx(
        binomtest(found.fixed, differing).pvalue if differing else 1
    )


@given(st.integers(16, 2000), st.integers(60, 5000))
def test_the_held_out_rows_are_apart_and_affordable(rows, calls):
    parts = split(range(rows), calls, 1)
    assert not {*parts.held_out} & {*parts.taught, *parts.ranking}
    assert 2 * len(parts.held_out) + 2 * len(parts.ranking) + 17 <= calls
