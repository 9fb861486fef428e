"""A user's own prompts and examples reach the role that they are for, and no other."""

import pytest
from langgraph.types import Command
from scripted import ADVOCATES, CONSOLIDATOR, WORKERS, Scripted, asking, in_turn

from tachava import Example, InputError, Instructions, Settings, create_solver, create_vote
from tachava.jobs.taskfile.reader import read_task_file

EXAMPLE = {"situation": "Step: Halve it", "action": "value = value / 2"}
MISTAKE = {**EXAMPLE, "mistake": "value = value / 3", "flaw": "That is a third."}


def calls_by_role(prompts):
    """Those of a job in which every role speaks on every occasion."""
    model = Scripted(interrogation=in_turn(asking("W1", "D1"), None))
    solver = create_solver(model, settings=Settings(prompts=prompts))
    solver.invoke({"task": "Add 1"})
    solver.invoke({"steps": [{"do": "Add 1", "critical": True}]})
    assert {call.title for call in model.calls} == {"triage", *WORKERS, *ADVOCATES, *CONSOLIDATOR}
    return {
        "planner": [call for call in model.calls if call.plans],
        "worker": [call for call in model.asked(*WORKERS) if not call.plans],
        "advocate": model.asked(*ADVOCATES),
        "consolidator": model.asked(*CONSOLIDATOR),
    }


@pytest.mark.parametrize("role", ["planner", "worker", "advocate", "consolidator"])
def test_a_prompt_replaces_that_roles_own_in_every_call(role):
    for name, calls in calls_by_role({role: 'Be a clerk. {"a": 1} {{kept}} {rules}'}).items():
        begins = {call.contents[0].startswith('Be a clerk. {"a": 1} {kept} ') for call in calls}
        assert begins == {name == role}
        assert not any("{rules}" in call.text for call in calls)
        if name == role:
            assert not any("You are" in call.contents[0][:80] for call in calls)
    rules = Instructions().planning if role == "planner" else Instructions().rules
    assert any(rules in call.contents[0] for call in calls_by_role({role: "{rules}"})[role])


@pytest.mark.parametrize(
    ("role", "titles"),
    [
        ("planner", {"proposal"}),
        ("worker", {"sample", "proposal"}),
        ("advocate", {"critique", "review"}),
        ("consolidator", {"ruling"}),
    ],
)
def test_examples_come_before_the_case_for_that_role_alone(role, titles):
    for name, calls in calls_by_role({role: {"examples": [MISTAKE, Example(**EXAMPLE)]}}).items():
        taught = {call.title for call in calls if "value / 2" in "".join(call.contents[:-1])}
        assert taught == (titles if name == role else set())
        is_critic = name == role and role in ("advocate", "consolidator")
        assert any("That is a third." in call.text for call in calls) is is_critic


def test_a_resumed_run_keeps_its_prompts(sqlite, thread):
    model, own = Scripted(), Settings(prompts={"worker": "Be a clerk. {rules}"}, max_calls=1)
    create_solver(model, settings=own, **sqlite).invoke({"steps": ["Add 1"]}, thread)
    done = create_solver(model, **sqlite).invoke(Command(resume=True), thread)
    assert done["status"] == "succeeded"
    assert all(call.text.startswith("Be a clerk.") for call in model.asked("sample"))


def test_a_question_takes_prompts_from_its_context():
    model = Scripted(worker="4")
    context = Settings(prompts={"worker": "Be brief. {rules}"})
    create_vote(model).invoke({"task": "Two twos?"}, context=context)
    assert model.calls[0].text.startswith("Be brief.")


@pytest.mark.parametrize(
    ("prompts", "cause"),
    [
        ({"worker": "Be good."}, "lacks the placeholder {rules}"),
        ({"advocate": "{rules} {task}"}, "has {task}"),
        ({"judge": "{rules}"}, "no role 'judge'"),
        ({"worker": {"examples": [{"situation": "a"}]}}, "action"),
        ({"advocate": {"examples": [{**EXAMPLE, "mistake": "a"}]}}, "give both"),
    ],
)
def test_a_faulty_prompt_is_refused_with_its_cause(prompts, cause):
    with pytest.raises(ValueError, match=cause):
        Settings(prompts=prompts)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("  planner: '{rules}'\n  worker: Be good.", ":4: the worker's prompt lacks"),
        ("  wroker: '{rules}'", ":3: .*did you mean 'worker'"),
        ("  worker:\n    examples:\n      - situation: a", ":5: this example has no action"),
        ("  worker:\n    example: []", ":4: .*did you mean 'examples'"),
    ],
)
def test_a_task_file_names_the_line_of_a_faulty_prompt(tmp_path, text, cause):
    (file := tmp_path / "t.yaml").write_text(f"task: Add 1\nprompts:\n{text}\n")
    with pytest.raises(InputError, match=cause):
        read_task_file(file)


def test_a_task_file_gives_prompts_beside_its_settings(tmp_path):
    (file := tmp_path / "t.yaml").write_text(
        "task: Add 1\nsettings: {workers: 5}\n"
        "prompts:\n  worker:\n    system: Be a clerk. {rules}\n"
        "    examples:\n      - {situation: 'Question: Two twos?', action: 4}\n"
    )
    examples = [{"situation": "Question: Two twos?", "action": "4"}]
    prompts = {"worker": {"system": "Be a clerk. {rules}", "examples": examples}}
    assert read_task_file(file).settings == Settings(workers=5, prompts=prompts)
