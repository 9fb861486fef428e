"""Short runs written out as text for a person to review: each kind of job, and each role.

A snapshot has a run's model calls, events, stored records and outputs. The calls are sorted by
their text, so that neither a race nor the node that made a call shows. Empty values are left out,
and what an earlier snapshot has shown is named and not repeated.
"""

import re
import textwrap
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import yaml
from recordings.recorder import Scenario, record
from recordings.scenarios import SCENARIOS, sorter
from repositories import RIGHT, UNITTEST, WRONG, repository
from scripted import Scripted, by_seat, says

from tachava import Code, Instructions, Rows, Writing
from tachava.models.simulated.chat_model import SimulatedModel

FOLDER = Path(__file__).with_name("snapshots")
WIDTH = 100
# Of a longer list of events or records, only the two ends are shown.
LONGEST_LIST = 24
# These differ from one run or machine to the next.
UNSTABLE = {
    r"tachava/[0-9a-f]{12}": "tachava/RUN",
    r"\b[0-9a-f]{10,40}\b": "KEY",
    r"\d+\.\d+s\b": "SECONDS",
    r"\n +[~^]+(?=\n)": "",  # later Pythons underline more in a traceback
}


def cross_checked_question():
    model = Scripted(
        triage={"needs": "nothing", "kind": "question"},
        worker=lambda call: says(call, "9", reasoning="Three and four."),
        program={"program": ["answer = 3 + 4"]},
        preference=lambda call: {"better": "A" if "7" in call.last.split("Reply B")[0] else "B"},
    )
    return Scenario(model, {"task": "I have 3 hens and buy 4. How many have I?"}, Instructions())


def text_in_parts():
    def draft(call):
        part = re.search(r"only part (.)", call.last)[1]
        return {"text": f"Rex {'ran' if 'dull' in call.last else 'went'} to gate {part}."}

    model = Scripted(
        length={"words": 600},
        outline={"facts": ["The dog is Rex"], "parts": ["Rex leaves", "Rex returns"]},
        draft=draft,
        attack={"objections": [{"quote": "went", "flaw": "It is dull."}]},
        preference=lambda call: {"better": "A" if "Reply A:\nRex ran" in call.last else "B"},
        notes={"facts": ["Rex is at a gate"]},
    )
    settings = {"workers": 1, "advocates": 1, "profile": {"writes_in_parts": True}}
    return Scenario(model, {"task": "A story of a dog"}, Writing(["'Rex' in text"]), settings)


def bug_fix():
    model = Scripted(patch=by_seat(WRONG, RIGHT)).seats(3)
    domain = Code(repository(), test=UNITTEST, sandbox=False)
    return Scenario(model, {"task": "add subtracts"}, domain)


def labelled_rows():
    """Two models differ on the second row, and the expert decides it."""
    rows = [{"n": 1, "mine": "odd"}, {"n": 2, "mine": None}, {"n": 3, "mine": None}]
    domain = Rows(rows, outputs={"kind": ["odd", "even"]}, labels={"kind": "mine"})
    panel = [Scripted(worker=sorter()), Scripted(worker=sorter(n2="kind = 'odd'"))]
    models = {"default": panel, "expert": Scripted(worker=sorter())}
    return Scenario(models, {"task": "Sort it."}, domain)


def stages():
    def worker(call):
        return f"half = {call.row['n'] // 2}" if "Halve" in call.text else sorter()(call)

    listed = [
        {"task": "Sort it.", "outputs": {"kind": ["odd", "even"]}},
        {"task": "Halve it.", "where": "row['kind'] == 'even'", "outputs": {"half": int}},
    ]
    domain = Rows([{"n": 1}, {"n": 2}], stages=listed, save_as="out.csv")
    return Scenario(Scripted(worker=worker), {}, domain, {"margin": 2, "advocates": 1})


def with_one_advocate(name):
    """A recorded scenario with smaller debates, whose prompts would differ in one line only."""

    def make():
        scenario = SCENARIOS[name]()
        scenario.settings = {**scenario.settings, "workers": 2, "advocates": 1}
        return scenario

    return make


RUNS = {
    "steps_with_a_debate": SCENARIOS["reviewed_step-tac"],
    "steps_with_a_question": SCENARIOS["missing_fact-tac"],
    "steps_by_a_rule": SCENARIOS["long_steps-tac"],
    "task_in_words": SCENARIOS["planned-with_goal"],
    "vote_graph": SCENARIOS["question-vote"],
    "deliberation_graph": SCENARIOS["question-deliberation"],
    "cross_checked_question": cross_checked_question,
    "text_in_parts": text_in_parts,
    "bug_fix": bug_fix,
    "hanoi": SCENARIOS["split_hanoi-tac"],
    "search": SCENARIOS["search-vote"],
    "episode": with_one_advocate("episode-risk"),
    "tools_with_approval": with_one_advocate("tool_steps-rejection"),
    "tools_with_an_undo": with_one_advocate("tool_steps-failed_ensure"),
    "tools_without_steps": with_one_advocate("tool_task-tac"),
    "diagnosis": with_one_advocate("diagnosis-tac"),
    "running_rows": with_one_advocate("row_breaks_an_invariant-tac"),
    "labelled_rows": labelled_rows,
    "stages": stages,
    "rows_with_tools": SCENARIOS["tool_rows-vote"],
}


def _listening(kind, calls):
    generate = kind._generate

    def listening(model, messages, *rest, **options):
        result = generate(model, messages, *rest, **options)
        said = [f"{message.type}: {message.text}" for message in messages]
        calls.append((options["response_schema"], said, result.generations[0].message.text))
        return result

    return patch.object(kind, "_generate", listening)


def _indented(text):
    """Wrapped, with "\\" where a line goes on."""
    lines = []
    for line in text.split("\n"):
        parts = textwrap.wrap(line, WIDTH - 8, break_long_words=False, break_on_hyphens=False)
        lines.append(" \\\n      ".join(parts))
    return textwrap.indent("\n".join(lines), "    ").removeprefix("  ")


def _shape(schema):
    """A JSON schema in short."""
    if "properties" in schema:
        fields = (f"{name}: {_shape(own)}" for name, own in schema["properties"].items())
        return f"{{{', '.join(fields)}}}"
    if "items" in schema:
        most = f", at most {schema['maxItems']}" if "maxItems" in schema else ""
        return f"[{_shape(schema['items'])}{most}]"
    return "|".join(map(str, schema.get("enum") or [schema.get("type", "any")]))


def _calls(name, calls, shown):
    """Each prompt's fixed opening, then each last message that followed it, with its replies."""
    openings = defaultdict(lambda: defaultdict(Counter))
    for schema, (*opening, last), reply in calls:
        openings[schema["title"], *opening][_shape(schema), last][reply] += 1
    for (title, *opening), endings in sorted(openings.items()):
        yield f"\n## {title}\n"
        if first := shown.get((*opening,)):
            yield f"  (It opens as in {first}.)"
        else:
            yield from map(_indented, opening)
            shown[*opening,] = f"{name}.txt"
        before = None
        for (shape, last), replies in sorted(endings.items()):
            if shape != before:
                yield f"\n{_indented(f'schema: {shape}')}"
            before = shape
            yield f"\n{_indented(last)}"
            yield from (_indented(f"ai x{n}: {reply}") for reply, n in sorted(replies.items()))


def _pruned(value):
    if isinstance(value, list):
        return [*map(_pruned, value)]
    if not isinstance(value, dict):
        return value
    # A ballot's frame and a situation repeat a prompt, and usage by role is in the calls.
    kept = {k: _pruned(v) for k, v in value.items() if k not in ("frame", "situation", "by_role")}
    return {k: v for k, v in kept.items() if v not in (None, "", [], {}) and v is not False}


def _listed(title, items):
    items, half = _pruned(items), LONGEST_LIST // 4
    if len(items) > LONGEST_LIST:
        items[half:-half] = [f"… {len(items) - 2 * half} more"]
    layout = {"width": WIDTH - 10, "sort_keys": False, "allow_unicode": True}
    if items:
        yield f"\n# {title}\n\n{yaml.safe_dump(items, default_flow_style=None, **layout).strip()}"


def _snapshot(name, shown):
    calls = []
    with ExitStack() as stack:
        for kind in (Scripted, SimulatedModel):
            stack.enter_context(_listening(kind, calls))
        run = record(RUNS[name])
    for output in run["outputs"]:
        if isinstance(usage := output["usage"], dict):
            output["usage"] = {name: own["calls"] for name, own in usage["by_tier"].items()}
    lines = ["# Model calls", *_calls(name, calls, shown)]
    for title, part in (
        ("Events", "events"),
        ("Stored steps", "steps"),
        ("Stored debates, reviews and repairs", "log"),
        ("Stored effects", "effects"),
        ("Output of each call of the graph", "outputs"),
    ):
        lines += _listed(title, run.get(part, []))
    lines += _listed("Tools and files", [world] if (world := _pruned(run.get("world"))) else [])
    text = "\n".join(lines) + "\n"
    for pattern, fixed in UNSTABLE.items():
        text = re.sub(pattern, fixed, text)
    return text


def snapshots():
    """The text of each snapshot, by its file."""
    shown = {}
    return {FOLDER / f"{name}.txt": _snapshot(name, shown) for name in RUNS}
