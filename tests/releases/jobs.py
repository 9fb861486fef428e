"""The jobs whose runs the archives hold. Their inputs and stops are fixed by those archives."""

import json
import re
import subprocess
from functools import partial
from pathlib import Path
from typing import TypedDict

from killed_tools import TOOLS
from langgraph.graph import START, StateGraph
from releases.users import ANSWER, COMMITS, CommandJob, ProgramJob, command
from scripted import asking, choosing, objecting, says

import tachava
from tachava import Domain, Illegal, Rows, create_deliberation, create_solver, create_vote


def succeeds(result, steps, **more):
    return {"status": "succeeded", "result": result, "step_count": steps, **more}


# Steps

SUMS = ["Add 1", "Add 2", {"do": "Add 3", "critical": True}, "Multiply by 7"]
AGE = ["Add 1", "Add my age"]


def splits_the_second_vote(call):
    return f"value = {call.seed}" if call.steps == ["Add 2"] else None


def rules_rightly(call):
    number = re.search(r"Step: Add (\d)", call.last)[1]
    return choosing(f"value = value + {number}", uphold=False)


def knows_no_age(call):
    if call.steps == ["Add my age"]:
        return f"value = value + {ANSWER}" if ANSWER in call.last else "ask('How old are you?')"
    return None


# An objection to each critical step brings on a round of questions.
DEBATED = {
    "sample": splits_the_second_vote,
    "critique": objecting("+ 3"),
    "interrogation": asking("W1", "D1"),
    "ruling": rules_rightly,
}

# Tools

PARCEL = ["a = pack(item='lamp')", "b = post(label=a)"]
SENT = {"a": "packed lamp", "b": "posted packed lamp"}
POLICY = {"pack": {"undo": "unpack(item=item)"}, "standing": {"effect": "read"}}
APPROVED = POLICY | {"post": {"approve": True}}
NAMES = ("rent", "food", "fare")


def tools(policy):
    return {"python": ["killed_tools:TOOLS"], "policy": policy}


def packs_then_posts(call):
    return PARCEL["Did: a =" in call.last]


def packs_the_row(call):
    return "done(label=label)" if "Did: label =" in call.last else "label = pack(item=row['name'])"


# Rows

AMOUNTS = {"rent": 9, "food": 2, "fare": 3, "book": 7}
SIZES = [{"size": "large" if amount > 5 else "small"} for amount in AMOUNTS.values()]
SIZE = {"task": "Give its size.", "outputs": {"size": ["small", "large"]}}
TABLE = {**SIZE, "for_each": "rows.csv"}


def table(text):
    return lambda _: Path("rows.csv").write_text(text)


def amounts(names=AMOUNTS):
    return table("name,amount\n" + "".join(f"{name},{AMOUNTS[name]}\n" for name in names))


def size_of(call):
    name = re.findall("|".join(AMOUNTS), call.last)[-1]
    return f"size = '{'large' if AMOUNTS[name] > 5 else 'small'}'"


def adds_it_up(call):
    return f"{size_of(call)}; total = total + row['amount']"


def sizes_then_doubles(call):
    return "twice = row['amount'] * 2" if "Double" in call.text else size_of(call)


def after_a_run_on_two_rows(job):
    amounts(["rent", "food"])(job)
    job.run("earlier")
    amounts()(job)


def after_a_review(job):
    """The user has corrected the earlier run's second row."""
    after_a_run_on_two_rows(job)
    command("review", "earlier", "-o", "sheet.csv")
    Path("sheet.csv").write_text("row,correct size\n1,ok\n2,large\n")
    command("review", "earlier", "-f", "sheet.csv")
    Path("sheet.csv").unlink()


# Planning

DOORS = """discount: 1
states: left right
actions: listen wait
observations: hear-left hear-right
T: * identity
O: * uniform
O: listen 0.9 0.1 0.1 0.9
R: listen : * : * : * 1
R: wait : * : * : * 0
"""
ROOMS = {"hall": ["cellar", "stairs"], "cellar": ["hall"], "stairs": ["attic"], "attic": ["exit"]}


class Maze(Domain):
    rules, task, goal, step_budget = "Name the next room.", "Find the exit.", "exit", 6
    backtracks = True

    def start(self):
        return "hall"

    def predict(self, belief, action):
        if action not in ROOMS[belief]:
            raise Illegal("no door leads there")
        return action

    def holds(self, check, belief):
        return belief == check


def tries_the_cellar_first(call):
    room = re.search(r"(\w+)\W*\nGoal:", call.last)[1]
    return ROOMS[room][-1 if "Refused" in call.last else 0]


# Questions and texts

QUESTION = "A bat and a ball cost 110 cents. The bat costs 100 more. How many cents is the ball?"
STORY = [{"do": "The setting.", "check": "'Part' in text"}, "The ending."]


def is_sorted_as(kind):
    return {"needs": "nothing", "kind": kind}


def lacks_a_fact(call):
    is_known = "a private fact" not in json.dumps(call.schema)
    return {"needs": "nothing" if is_known else "a private fact", "kind": "question"}


def drafts_a_part(call):
    return {"text": f"Part {re.search(r'only part (.)', call.last)[1]}."}


def falls_for_ten(call):
    return says(call, "10" if call.seed % 3 else "5", reasoning="Half.")


# Code

SUITE = """import unittest

import first, second


class Sums(unittest.TestCase):
    def test_first(self):
        self.assertEqual(first.add(2, 3), 5)

    def test_second(self):
        self.assertEqual(second.add(2, 3), 5)
"""
BUG = "def add(a, b):\n    return a - b\n"
CODE = {"repo": "repo", "test": "python3 -S -m unittest", "sandbox": False}
PATCHED = {"branch": "tachava/stored", "files": ["first.py", "second.py"]}


def git(*words):
    who = ["-c", "user.name=user", "-c", "user.email=user@localhost"]
    return subprocess.check_output(["git", "-C", "repo", *who, *words], text=True)


def repository(_):
    Path("repo").mkdir()
    for name, text in {"first.py": BUG, "second.py": BUG, "test_sums.py": SUITE}.items():
        Path("repo", name).write_text(text)
    for words in (["init", "-qb", "main", "--template="], ["add", "."], ["commit", "-qm", "Begin"]):
        git(*words)


def fixes(*paths):
    return {
        "reasoning": "",
        "actions": [f"edit(path={path!r}, old='a - b', new='a + b')" for path in paths],
    }


def fixes_the_steps_file(call):
    return fixes(re.search(r"(?m)^--- (\S+)$", call.last)[1])


# Graphs


class Office(TypedDict, total=False):
    steps: list
    status: str
    result: dict
    step_count: int


def under_a_parent(model, *, checkpointer, store, **options):
    graph = StateGraph(Office)
    graph.add_node("solve", create_solver(model, **options))
    graph.add_edge(START, "solve")
    return graph.compile(checkpointer=checkpointer, store=store)


def without_a_store(factory):
    return lambda model, *, store, **options: factory(model, **options)


def solver_on(domain):
    return lambda model, **options: create_solver(model, domain=domain(), **options)


STEPS = {"ends": succeeds({"value": 42}, 4), "script": DEBATED}
ASKED = {"ends": succeeds({"value": 42}, 2), "script": {"worker": knows_no_age}}
PARCELS = {"ends": succeeds(SENT, 2), "effects": [*SENT.values()]}
IN_STEPS = "finished budget-1 budget-20 sample-5 before-deliberate critique-2"
IN_CALLS = "finished paused budget-3 before-deliberate post-not-made post-made"

JOBS = {
    "steps": CommandJob(
        file={"steps": SUMS},
        **STEPS,
        stops=f"{IN_STEPS} before-begin before-deliberate-2 ruling-1 before-execute",
    ),
    "steps_that_ask": CommandJob(file={"steps": AGE}, **ASKED, stops="paused before-wait"),
    "steps_by_rule": CommandJob(
        file={"steps": [f"Add {n}" for n in range(1, 211)], "goal": "value == 22155"},
        model="sim:recall=1",
        ends=succeeds({"value": 22155}, 210),
        stops="finished budget-9",
    ),
    "words": CommandJob(
        file={"task": "Start with 10, add 4, then multiply by 3"},
        ends=succeeds({"value": 42}, 3),
        stops="finished budget-4 before-deliberate before-split",
    ),
    "follow_up": CommandJob(
        file={"task": "Multiply by 2"},
        prepare=lambda job: job.run("earlier", task="Start with 21"),
        flags=("--after", "earlier"),
        ends=succeeds({"value": 42}, 1),
        stops="budget-3 before-finish",
        since="2b32a39",
    ),
    "question": CommandJob(
        file={"task": "How old am I in a year?"},
        script={
            "triage": lacks_a_fact,
            "program": {"program": ["answer = 41 + 1"]},
            "worker": "42",
        },
        ends=succeeds({"value": 42}, 1),
        stops="finished paused budget-1 triage-2 program-1",
        since="2b32a39",
    ),
    "debated_question": CommandJob(
        file={"task": "Who wrote Hamlet?"},
        script={"triage": is_sorted_as("question"), "worker": "Shakespeare"},
        settings={"strategy": "debate"},
        ends=succeeds({"value": "Shakespeare"}, 1),
        stops="budget-4 critique-2",
        since="2b32a39",
    ),
    "writing": CommandJob(
        file={"task": "Write of rain"},
        script={"triage": is_sorted_as("writing"), "draft": {"text": "Rain falls."}},
        ends=succeeds({"text": "Rain falls."}, 1),
        stops="finished budget-4 draft-2 attack-2",
        since="2b32a39",
    ),
    "writing_in_parts": CommandJob(
        file={"domain": "writing", "task": "A story.", "steps": STORY},
        script={"draft": drafts_a_part},
        ends=succeeds({"text": "Part 1.\n\nPart 2."}, 2),
        stops="finished budget-8 draft-5",
        since="2b32a39",
    ),
    "hanoi": CommandJob(
        file={"domain": "hanoi", "options": {"disks": 4}},
        model="sim:recall=1",
        ends=succeeds({"A": [], "B": [], "C": [4, 3, 2, 1]}, 15),
        stops="finished budget-30 before-deliberate before-work-6",
    ),
    "episode": CommandJob(
        file={"domain": "pomdp", "options": {"file": "doors.pomdp", "steps": 3}},
        prepare=lambda _: Path("doors.pomdp").write_text(DOORS),
        script={"worker": "listen"},
        ends={"status": "succeeded", "step_count": 3},
        stops="finished budget-7 before-deliberate",
    ),
    "code": CommandJob(
        file={"task": "Make add add.", "code": CODE},
        prepare=repository,
        script={"patch": fixes("first.py", "second.py")},
        ends=succeeds(PATCHED, 1),
        stops="finished budget-1 patch-2",
        since="2b32a39",
    ),
    "migration": CommandJob(
        file={"task": "Make add add.", "code": {**CODE, "each": ["first.py", "second.py"]}},
        prepare=repository,
        script={"patch": fixes_the_steps_file},
        ends=succeeds(PATCHED, 2),
        stops="budget-3 patch-5",
        since="2b32a39",
    ),
    "tools": CommandJob(
        file={"steps": PARCEL, "tools": tools(APPROVED)},
        **PARCELS,
        stops=f"{IN_CALLS} sample-2 before-act pack-made",
    ),
    "tool_goal": CommandJob(
        file={"task": "Send a lamp.", "goal": "len(standing()) == 2", "tools": tools(APPROVED)},
        script={"worker": packs_then_posts},
        **PARCELS,
        stops="finished paused budget-3 before-deliberate post-made",
    ),
    "tool_rows": CommandJob(
        file={**TABLE, "outputs": {"label": "str"}, "tools": tools(POLICY)},
        prepare=amounts(NAMES),
        script={"worker": packs_the_row},
        ends=succeeds({}, 3),
        effects=[f"packed {name}" for name in NAMES],
        rows=[{"label": f"packed {name}"} for name in NAMES],
        stops="finished budget-7 pack-made-2 sample-8",
    ),
    "running_rows": CommandJob(
        file={**TABLE, "state": {"total": 0}, "goal": "total == 21"},
        prepare=amounts(),
        script={"worker": adds_it_up},
        ends=succeeds({"total": 21}, 4),
        rows=SIZES,
        stops="finished budget-5 sample-6",
    ),
    "independent_rows": CommandJob(
        file={**TABLE, "independent": True},
        prepare=amounts(),
        script={"worker": size_of},
        ends=succeeds({}, 4),
        rows=SIZES,
        stops="finished budget-1 sample-2",
    ),
    "labelled_rows": CommandJob(
        file={**TABLE, "labels": {"size": "mine"}},
        prepare=table("name,amount,mine\nrent,9,large\nfood,2,\nfare,3,large\nbook,7,\n"),
        script={"worker": size_of},
        ends=succeeds({}, 4),
        rows=[*SIZES[:2], {"size": "large"}, SIZES[3]],
        stops="finished budget-1 sample-2",
        since="2b32a39",
    ),
    "cached_rows": CommandJob(
        file={**TABLE, "task": "Give its size: `size = ['small', 'large'][row['amount'] > 5]`"},
        model="sim:recall=1",  # the cache is keyed by a model's fields, and `Scripted` gains some
        prepare=after_a_review,
        ends=succeeds({}, 4),
        rows=[SIZES[0], {"size": "large"}, *SIZES[2:]],
        stops="finished budget-1 before-work",
        since="2b32a39",
    ),
    "stages": CommandJob(
        file={
            "for_each": "rows.csv",
            "stages": [
                SIZE,
                {
                    "task": "Double it.",
                    "where": "row['size'] == 'large'",
                    "outputs": {"twice": "int"},
                },
            ],
        },
        prepare=amounts(),
        script={"worker": sizes_then_doubles},
        ends={"status": "succeeded"},
        rows=[{**SIZES[0], "twice": 18}, SIZES[1], SIZES[2], {**SIZES[3], "twice": 14}],
        stops="finished budget-1 budget-4 sample-2 sample-4",
        since="2b32a39",
    ),
    "python_steps": ProgramJob(graph=create_solver, given={"steps": SUMS}, **STEPS, stops=IN_STEPS),
    "python_steps_that_ask": ProgramJob(
        graph=create_solver, given={"steps": AGE}, **ASKED, stops="paused"
    ),
    "python_tools": ProgramJob(
        graph=partial(create_solver, tools=TOOLS, policy=APPROVED),
        given={"steps": PARCEL},
        **PARCELS,
        stops=IN_CALLS,
    ),
    "python_rows": ProgramJob(
        graph=solver_on(
            lambda: Rows(
                [{"name": name, "amount": amount} for name, amount in AMOUNTS.items()],
                outputs=SIZE["outputs"],
                state={"total": 0},
            )
        ),
        given={"task": SIZE["task"]},
        script={"worker": adds_it_up},
        ends=succeeds({"total": 21}, 4),
        stops="finished budget-5 sample-6",
    ),
    "python_search": ProgramJob(
        graph=solver_on(Maze),
        given={},
        script={"worker": tries_the_cellar_first},
        ends=succeeds("exit", 3),
        stops="budget-3 sample-4",
    ),
    "python_writing": ProgramJob(
        graph=solver_on(lambda: tachava.Writing(["'Rain' in text"])),
        given={"task": "Write of rain"},
        script={"draft": {"text": "Rain falls."}},
        ends=succeeds({"text": "Rain falls."}, 1),
        stops="budget-2 attack-2",
        since="2b32a39",
    ),
    "parent_steps": ProgramJob(
        graph=under_a_parent, given={"steps": SUMS}, **STEPS, stops=IN_STEPS
    ),
    "parent_steps_that_ask": ProgramJob(
        graph=under_a_parent, given={"steps": AGE}, **ASKED, stops="paused"
    ),
    "parent_tools": ProgramJob(
        graph=partial(under_a_parent, tools=TOOLS, policy=APPROVED),
        given={"steps": PARCEL},
        **PARCELS,
        stops=f"{IN_CALLS} before-finish",
    ),
    "vote": ProgramJob(
        graph=without_a_store(create_vote),
        given={"task": QUESTION},
        script={"worker": lambda call: "10" if call.seed % 4 == 0 else "5"},
        settings={"margin": 3},
        ends={"status": "succeeded", "answer": "5"},
        stops="finished before-worker sample-2 before-tally before-declare",
    ),
    "deliberation": ProgramJob(
        graph=without_a_store(create_deliberation),
        given={"task": QUESTION},
        script={
            "worker": falls_for_ten,
            "critique": objecting("10", alternative="5", quote="The bat costs 100 more"),
            "interrogation": asking("W1", "D1"),
            "ruling": choosing("5"),
        },
        settings={"strategy": "debate"},
        ends={"status": "succeeded", "answer": "5"},
        stops="finished before-worker proposal-2 before-screen before-advocate critique-2 "
        "before-verifier before-interrogate before-testify before-consolidator before-answer",
    ),
}


def stops_of(commit):
    """Each job and stop that a commit's archive holds."""
    known = COMMITS[: COMMITS.index(commit) + 1]
    return [
        (name, stop)
        for name, job in JOBS.items()
        if job.since in known
        for stop in job.stops.split()
    ]
