import contextlib
import json
import re
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tachava.cli.jobs import read_job
from tachava.files.source import TableSource
from tachava.jobs.taskfile import reader
from tachava.jobs.taskfile.reader import TaskFile, read_task_file
from tachava.state.errors import InputError
from tachava.state.settings import Settings
from tachava.state.steps import Step
from tachava.state.values import normalise

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
LEDGER = {
    "task": "Apply each entry.",
    "state": {"balance": 0},
    "steps": ["Add 10", {"do": "Halve it", "check": "balance == 5", "critical": True}],
    "invariants": ["balance >= 0"],
    "goal": "balance == 5",
    "settings": {"workers": 5, "target": 0.9, "rounds": None, "timeout": 30},
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tasks")

    def read(text, suffix=".yaml"):
        path = folder / f"task{suffix}"
        path.write_text(text, encoding="utf-8")
        return read_task_file(path)

    return read


@pytest.mark.parametrize("suffix", [".yaml", ".YML", ".json"])
def test_every_key_is_read(read, suffix):
    found = read(json.dumps(LEDGER, indent=2), suffix)
    assert found == TaskFile(
        task="Apply each entry.",
        state={"balance": 0},
        steps=(Step(do="Add 10"), Step(do="Halve it", check="balance == 5", critical=True)),
        invariants=("balance >= 0",),
        goal="balance == 5",
        settings=Settings(**LEDGER["settings"]),
    )
    assert found.settings.model_fields_set == set(LEDGER["settings"])


def test_the_manuals_example_is_a_valid_task_file(read):
    manual = (Path(__file__).parents[3] / "docs" / "task-files.md").read_text("utf-8")
    assert read(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1]).steps


@pytest.mark.parametrize(
    ("text", "suffix"), [("1. Add 1\n", ".txt"), ("- Add 1", ".md"), ('["Add 1"]', ".json")]
)
def test_a_bare_list_gives_steps(read, text, suffix):
    assert read(text, suffix) == TaskFile(steps=(Step(do="Add 1"),))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0.1", Fraction(1, 10)),
        ("1e3", 1000),
        ("1_000", 1000),
        ("0." + "1" * 30, Fraction(int("1" * 30), 10**30)),
        ("1" + "0" * 5000, 10**5000),
        ("007", "007"),
        ("1:30", "1:30"),
        ("'NO'", "NO"),
        ("!!str 5", "5"),
        ("2024-01-31", "2024-01-31"),
        ("5 #five", 5),
        ("[true, null, {1: a}]", [True, None, {1: "a"}]),
        ("[&a {x: 1, y: 1}, {<<: *a, y: 2}]", [{"x": 1, "y": 1}, {"x": 1, "y": 2}]),
    ],
    ids=lambda _: "",
)
def test_values_are_read_as_written(read, text, value):
    assert read(f"task: t\nstate: {text}").state == {"value": value}


@pytest.mark.parametrize(
    "step", ["Add 5: the fee", "42", "007", "no", "Café 😀: add 'é'", "Set it to: [1, 2]", "Then:"]
)
def test_a_step_is_its_text_whatever_yaml_makes_of_it(read, step):
    found = read(f"task: Café 😀\nsteps:\n  - {step}  # a comment\n  - {step}")
    assert found.steps == (Step(do=step),) * 2


def test_another_domains_conditions_are_passed_through(read):
    found = read("domain: hanoi\noptions: {disks: 3}\ngoal: all disks on C")
    assert (found.domain, found.options, found.goal) == ("hanoi", {"disks": 3}, "all disks on C")


def test_later_steps_may_create_the_variables_of_checks_and_goals(read):
    assert read("state: {a: 1}\nsteps: [{do: Set b, check: b > 0}]\ngoal: b == 2").goal


ALIAS_BOMB = "state: [&a0 [x, x], " + "".join(f"&a{i + 1} [*a{i}, *a{i}], " for i in range(40))


@pytest.mark.parametrize(
    ("second_line", "message"),
    [
        ("task: again", "on line 1 already"),
        ("invariant: x > 0", "did you mean 'invariants'"),
        ("settings: {worker: 3}", "did you mean 'workers'"),
        ("settings: {workers: 0}", "workers cannot be 0; .* 1"),
        ("settings: {workers: true}", "integer"),
        ("settings: {strategy: best}", "'tac'"),
        ("settings: 3", "mapping"),
        ("steps: [{do: x, chek: y}]", "did you mean 'check'"),
        ("steps: [{check: x > 0}]", "no instruction"),
        ("steps: [{do: x, critical: 3}]", "true or false"),
        ("steps: [{do: x, check: x >}]", "not a Python expression"),
        ("steps: Add 1", "must be a list"),
        ("steps: [[Add 1]]", "must be text"),
        ("steps: ['']", "empty"),
        ("steps: [Add 1,000]", "comma"),
        ("steps: [" + "x" * 20_001 + "]", "at most"),
        ("steps: [Add 1\ngoal: x > 0", "broken YAML"),
        ("\tgoal: x", "tabs"),
        ("goal: x = 5", "=="),
        ("goal: The balance should be 5", "in words"),
        ("goal: balance is positive", "'is'"),
        ("goal: 120", "never be True"),
        ("goal: x + 1", "compares nothing"),
        ("invariants: [x > 1]\nstate: {x: 1}", "false in the starting state"),
        ("invariants: [balanse > 1]\nstate: {balance: 2}", "did you mean 'balance'"),
        ("state: {my total: 1}", "cannot name a variable"),
        ("state: {class: 1}", "cannot name a variable"),
        ("state: {country: NO}", "two ways"),
        ("state: 1,000", "several ways"),
        ("state: invoice #12", "'#'"),
        ("state: .nan", "finite"),
        ("state: 1e999999999", "digits"),
        ("state: !!set {a}", "tags"),
        ("state: &a [*a]", "anchor"),
        ("state: " + "[" * 100_000, "nested"),
        (ALIAS_BOMB + "]", "aliases"),
    ],
    ids=lambda text: text[:30],
)
def test_a_fault_is_named_with_its_file_and_line(read, second_line, message):
    with pytest.raises(InputError, match=rf"task\.yaml:2: .*{message}"):
        read(f"task: t\n{second_line}\n")


@pytest.mark.parametrize(
    ("text", "suffix", "message"),
    [
        ("\n \n", ".txt", ":1: the task is empty"),
        ("# nothing\n", ".yaml", ":1: the task is empty"),
        ("steps: []", ".yaml", ":1: the task is empty"),
        ("", ".json", ":1: the task is empty"),
        ("steps:\n- Pay invoice #12", ".yaml", ":2: .*'#'"),
        ("steps:\n- Do: Add 1", ".yaml", ":2: .*did you mean 'do'"),
        ("task: a\n---\ntask: b", ".yaml", ":3: a second"),
        ('{"task": "a",\n"task": "b"}', ".json", ":2: .*already"),
        ('{"task": "a",\n}', ".json", "broken JSON"),
        ('{"task": "a",\n"state": NaN}', ".json", ":2: .*finite"),
        ('{"task": "\\ud800"}', ".json", ":1: .*surrogate"),
        ('{"task": "a\\u0000"}', ".json", ":1: .*NUL"),
        ("[" * 100_000, ".json", ":1: .*nested"),
        ("a\nb\nc\nd", ".txt", ":4: .*over 3 steps"),
        ("Add 1", ".docx", "kind of file"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_file_is_refused(read, monkeypatch, text, suffix, message):
    monkeypatch.setattr(reader, "MAX_STEPS", 3)
    with pytest.raises(InputError, match=message):
        read(text, suffix)


@seeded
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text(),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
        max_leaves=6,
    )
)
def test_any_json_state_is_read_as_the_standard_library_reads_it(read, data):
    found = read(json.dumps({"task": "t", "state": {"x": data}}), ".json")
    assert found.state == {"x": normalise(data)}


PIECES = ["task", "steps", "state", "goal", "settings", "workers", "do", "1", "x", "&a ", "*a"]
PIECES += [": ", "- ", "\n", "\n  ", ", ", "<<", "? ", "\x7f", *"[]{}\"'#\t|é"]


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=12), st.sampled_from([".yaml", ".json", ".txt"]))
def test_any_text_gives_a_task_or_an_input_error(read, pieces, suffix):
    with contextlib.suppress(InputError):
        read("".join(pieces), suffix)


def test_a_wrapped_item_is_one_step(tmp_path):
    path = tmp_path / "steps.md"
    path.write_text("1. Take the sum and multiply it\n   by 2\n   - Add 1\n2. Halve it\nAdd 3\n")
    steps = [step.do for step in read_task_file(path).steps]
    assert steps == ["Take the sum and multiply it by 2", "Add 1", "Halve it", "Add 3"]


def test_a_step_lists_heading_stays_beside_another_task(tmp_path):
    (path := tmp_path / "steps.md").write_text("# All amounts in cents\n1. Add 5\n")
    assert read_job(None, [str(path)], {}).given["task"] == "All amounts in cents"
    assert read_job("Sum up.", [str(path)], {}).given["task"] == "Sum up.\n\nAll amounts in cents"


def test_a_comment_in_a_text_file_is_listed_and_reaches_no_model(read):
    found = read("Add 5\n# Add 6\nAdd 7", ".txt")
    assert (found.task, found.steps) == (None, (Step(do="Add 5"), Step(do="Add 7")))
    assert re.fullmatch(r"Line 2 of \S+ is no step.*# Add 6.", *found.notes)


@pytest.mark.parametrize("place", ["{}: x", "settings: {{{}: x}}"])
@pytest.mark.parametrize("name", TableSource.model_fields)
def test_a_setting_of_the_file_is_sent_to_for_each(read, name, place):
    with pytest.raises(InputError, match=rf":3: {name} .*for_each: \{{file: "):
        read(f"task: Route.\nfor_each: a.csv\n{place.format(name)}")
