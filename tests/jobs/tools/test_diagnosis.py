import re
from pathlib import Path

import pytest
import yaml
from outage_tools import TOOLS
from public_data import ROOT
from scripted import Scripted

from tachava import InputError, Settings, Tools, create_solver
from tachava.jobs.taskfile.reader import read_task_file
from tachava.jobs.tools.diagnosis import OTHER, Diagnosis, no_evidence

JOB = yaml.safe_load((ROOT / "examples" / "outage.yaml").read_text())
COIN = {"hypotheses": ["a", "b"], "probes": {"p": {"result": {"a": 0.9, "b": 0.2}}}}


def hasty(call):
    """Applies the remedy for the likeliest cause at once, and probes only when told to."""
    if probe := re.search(r"probe first, with (\w+)", call.last):
        return f"{probe[1]}()"
    cause = re.search(r"Cause: (\w+)", call.last)[1]
    return next(f"{tool}()" for tool, h in JOB["beliefs"]["remedies"].items() if h == cause)


def test_a_diagnosis_probes_before_it_acts_and_marks_what_a_model_estimated():
    model = Scripted(worker=hasty, likelihood={"likelihood": "unlikely"})
    domain = Tools(TOOLS, policy=JOB["tools"]["policy"], goal=JOB["goal"], beliefs=JOB["beliefs"])
    output = create_solver(model, domain=domain, settings=Settings(seed=1)).invoke(
        {"task": JOB["task"]}
    )
    assert output["status"] == "succeeded"
    assert Path("outage.log").read_text() == "restart_database\n"
    weights = [0.5 * 0.98 * 0.02, 0.3 * 0.02 * 0.25, 0.2 * 0.98 * 0.98]
    believed = output["result"]["belief"]["database_down"]
    assert believed == pytest.approx(weights[2] / sum(weights), abs=1e-4)
    assert output["assumptions"] == [
        "A model estimated that under disk_full, ping_database gives `result == 'timeout'` with a "
        "chance of 25%"
    ]
    assert "(likelihoods estimated by a model)" in model.asked("sample")[-1].last


def test_asking_twice_is_not_twice_the_evidence():
    diagnosis = Diagnosis(COIN)
    once = diagnosis.observed(no_evidence(), "p", lambda _: True)
    twice = diagnosis.observed(once, "p", lambda _: True)
    assert diagnosis.chances(twice) == pytest.approx({"a": 9 / 11, "b": 2 / 11})
    assert diagnosis.forecast(once, "p").information == 0


def test_a_result_that_no_hypothesis_allows_widens_the_belief():
    diagnosis = Diagnosis({**COIN, "probes": {"p": {"result": {"otherwise": 1}}}})
    evidence = diagnosis.observed(no_evidence(), "p", lambda _: False)
    assert evidence["seen"] == {"p": OTHER} and evidence["surprised"]
    assert diagnosis.is_widened(evidence)
    assert diagnosis.chances(evidence) == {"a": 0.5, "b": 0.5}


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("hypotheses: {a: 0.5, b: 0.7}", ":4: The priors of the hypotheses sum to 1.2"),
        ("hypotheses: [a, b]\n  remedies:\n    fix: c", ":6: There is no hypothesis c"),
        ("hypotheses: [a, b]\n  probes:\n    p: {result: {a: 1}}", ":6: .* no chance for b"),
        ("hypotheses: [a, b]\n  probes:\n    p: {result: {otherwise: 7}}", ":6: .* a probability"),
        (
            "hypotheses: [a, b]\n  probes:\n    p: {x: {otherwise: .6}, z: {otherwise: .6}}",
            "sum to 1.2",
        ),
        ("hypothesis: [a, b]", ":4: .*hypotheses"),
    ],
)
def test_a_fault_in_the_beliefs_is_named_with_its_line(section, message):
    Path("t.yaml").write_text(f"task: Fix it\ntools: {{python: ['m:T']}}\nbeliefs:\n  {section}\n")
    with pytest.raises(InputError, match=message):
        read_task_file("t.yaml")


def test_a_probe_must_be_a_tool():
    with pytest.raises(InputError, match="beliefs name p, and there is no such tool"):
        Tools(TOOLS, beliefs=COIN)


def test_a_cause_stands_until_each_of_its_remedies_has_failed():
    diagnosis = Diagnosis({"hypotheses": ["a", "b"], "remedies": {"first": "a", "second": "a"}})
    once = diagnosis.missed(diagnosis.observed(no_evidence(), "first", bool))
    twice = diagnosis.missed(diagnosis.observed(once, "second", bool))
    assert [diagnosis.chances(e) for e in (once, twice)] == [{"a": 0.5, "b": 0.5}, {"b": 1}]
