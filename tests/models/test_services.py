"""Whole jobs against servers with quirks."""

import csv
import json
import re
from pathlib import Path

import pytest
from loopback import Fault
from typer.testing import CliRunner

from tachava import Rows, Settings, create_solver, create_vote
from tachava.cli.app import app

KINDS = [f"kind{n}" for n in range(200)]


def labelling(messages, schema):
    found = re.findall(r"(?m)^(row_\d+): .*?(kind\d+)", messages[-1]["content"])
    return {key: {"kind": kind} for key, kind in found} or {"objections": []}


def label(model, texts):
    rows = [{"text": text} for text in texts]
    domain = Rows(rows, outputs={"kind": KINDS}, save_as="out.csv", on_unresolved="flag")
    create_solver(model, domain=domain, settings=Settings(seed=1)).invoke({"task": "Label it."})
    return [
        row["kind"] for row in csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines())
    ]


def no_long_lists(seen):
    is_long = KINDS[-1] in json.dumps(seen.schema)
    return Fault("error", "Request contains an invalid argument.", status=400) if is_long else None


def no_schema(seen):
    return seen.schema and Fault("error", "Invalid input: response_format", status=400)


@pytest.mark.parametrize(("wire", "gate"), [("gemini", no_long_lists), ("openai", no_schema)])
def test_rows_still_share_calls_and_their_values_are_still_checked(wire, gate, serve):
    server = serve(labelling, gate=gate)
    assert label(server.model(wire), [*KINDS[:24], "kind999"]) == [*KINDS[:24], ""]
    answered = [seen for seen in server.requests if not gate(seen)]
    assert any("row_4:" in seen.messages[-1]["content"] for seen in answered)


@pytest.mark.parametrize("code", ["data_inspection_failed", "1301"])
def test_a_filtered_row_is_unresolved_and_the_others_are_done(code, serve):
    def gate(seen):
        return Fault("error", "No.", status=400, code=code) if "rude" in str(seen.body) else None

    texts = [*KINDS[:10], "rude kind10", *KINDS[11:20]]
    kinds = label(serve(labelling, gate=gate).model("openai"), texts)
    assert kinds == [*KINDS[:10], "", *KINDS[11:20]]


def test_a_question_with_hundreds_of_choices_takes_only_one_of_them(serve):
    server = serve({"actions": ["other"]}, {"actions": ["kind7"]}, gate=no_long_lists)
    vote = create_vote(server.model("gemini"), settings=Settings(seed=1, strategy="vote", margin=1))
    assert vote.invoke({"task": "Which?", "choices": KINDS})["answer"] == "kind7"


@pytest.mark.parametrize(
    "command",
    [
        ["ask", "Which?", "--thinking-level", "high"],
        ["run", "-f", "steps.txt", "--thinking-level", "high"],
        ["run", "-f", "task.yaml"],
    ],
)
def test_a_flag_or_a_task_file_sets_the_thinking_level(command, serve):
    Path("steps.txt").write_text("Start with 1")
    Path("task.yaml").write_text("steps: [Start with 1]\nsettings: {thinking_level: high}")
    server = serve({"actions": ["value = 1"]})
    options = ["--strategy", "single", "--model", server.model("gemini")]
    done = CliRunner().invoke(app, [*command, *options], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    assert [*server.requests[0].body["generationConfig"]["thinkingConfig"].values()] == ["HIGH"]
