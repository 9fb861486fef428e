"""Collect what `show` and `report` tell of a run: its least certain steps, rules and goals."""

import heapq
from collections.abc import Iterator, Mapping
from typing import Any

from ...engine.domain.base import Domain
from ...jobs.rows.labels.quality import SURE
from ...jobs.rows.student.policy import described
from ...sandbox.inspection import assignments
from ...state.rules import Rule
from ...storage.assurance import Assurance
from ...storage.catalog import CatalogEntry, input_of
from ...storage.database import Database
from ...storage.records import StepRecord
from .. import wording
from .accuracy import measurable
from .stored import StoredRun, step_of
from .summary import question_of, request_of, result, stored

SHOWN = 20
_LEVELS = {"unchecked": 0, "agreed": 1, "verified": 2}

# What was said against an action at a step, by the step's number and the action.
Dissent = Mapping[tuple[int, str], list[str]]


GoalNode = dict[str, Any]


def details(
    database: Database, entry: CatalogEntry, domain: Domain[Any], most: int = SHOWN
) -> dict[str, Any]:
    """The result, with the task, and up to `most` goals and `most` of the least certain steps."""
    run = stored(database, entry.id)
    state = run.state or None
    return {
        **result(database, entry.id, state, domain),
        "task": (state["header"] if state else input_of(database, entry.id))["task"],
        "title": entry.title,
        "created": entry.created,
        "models": entry.models,
        "question": question_of(state),
        "request": request_of(state),
        "measurable": measurable(run),
        "plan_dissent": _plan_dissent(run),
        "rules": [rule for part in run.parts() for rule in _rules(part)],
        "student": _students(run),
        "goals": _goal_tree(run, most),
        "steps": _least_certain(run, most),
    }


def _students(run: StoredRun) -> str | None:
    students = ((part, part.state.get("memory", {}).get("student")) for part in run.parts())
    return " ".join(part.prefix + described(own) for part, own in students if own) or None


def _plan_dissent(run: StoredRun) -> list[str]:
    """What was said against the plan in use, if a planner wrote the steps."""
    if not run.state or not run.state["goals"][0].get("steps", {}).get("planned"):
        return []
    plans = (entry for _, entry in run.log_backwards() if entry["kind"] == "plan")
    return next(plans)["ruling"].get("dissent", [])


def _least_certain(run: StoredRun, most: int) -> list[dict[str, Any]]:
    """The steps to look at first: flagged rows, and then by assurance, doubts and margin."""
    dissent = _dissent(run)

    def rank(step: tuple[int, StepRecord, Assurance]) -> tuple[Any, ...]:
        number, record, level = step
        doubts = _doubts(run, number, record, dissent)
        return not record.problem, _LEVELS[level], -len(doubts), record.margin, number

    return [
        {**run.line(number, record, level), "doubts": _doubts(run, number, record, dissent)}
        for number, record, level in heapq.nsmallest(most, run.steps_backwards(), key=rank)
    ]


def _dissent(run: StoredRun) -> Dissent:
    """Collect dissent from the log. A dispute that changed nothing is in no step's record."""
    found: dict[tuple[int, str], list[str]] = {}
    for _, entry in run.log_backwards():
        if entry["kind"] not in ("step", "dispute"):
            continue
        said, votes = entry["ruling"]["dissent"], entry["votes"]
        if len(votes) > 1 and (was := entry.get("was")) == entry["ruling"]["action"] is not None:
            said = [*said, f"Decided again, {votes.get(was, 0)} of {sum(votes.values())} gave it."]
        if said:
            for action in {entry["ruling"]["action"], entry.get("was")} - {None}:
                found.setdefault((step_of(entry), action), said)
    return found


def _doubts(run: StoredRun, number: int, record: StepRecord, dissent: Dissent) -> list[str]:
    if record.problem:
        return [record.problem]
    if run.labels.is_whole(number - 1):
        return []
    if record.decided_by == "precedent" and number - 1 not in run.labels.precedents:
        return ["In one of its stages, your labels on rows like this one correct the models."]
    if record.decided_by == "precedent":
        if run.as_given(number).problem:
            return ["The models had no answer, and your labels point to this one."]
        offered = run.labels.precedents[number - 1].items()
        was = assignments({name: answer for name, (answer, _) in offered})
        return [f"The models gave `{was}`, which your labels correct on rows like this one."]
    doubts = [f"Assumes: {assumption}" for assumption in record.assumptions]
    if (sure := record.confidence) is not None and sure < SURE:
        doubts.append(f"By your labels, it is right with a probability of {sure:.0%}.")
    if dissent:
        doubts += dissent.get((number, record.action), ())
    if record.panel:
        doubts += [f"{n} gave no usable answer." for n, own in record.panel.items() if own is None]
    return doubts + _against(record)


def _against(record: StepRecord) -> list[str]:
    """What the votes say against the action."""
    answers = record.answers
    if answers and record.by_user and record.action not in answers:  # a label changed a part
        counts = sorted(answers.values(), reverse=True)
        return [f"The vote was split {'-'.join(map(str, counts))}."] if counts[1:] else []
    if record.decided_by == "expert" and record.action in record.votes:
        votes = record.workers_votes
        share = f"{votes.get(record.action, 0)} of {sum(votes.values())}"
        return [f"The expert decided it. Of the workers' votes, {share} gave it."]
    if answers and record.action not in answers:
        return [f"The workers' first answer was `{max(answers, key=lambda a: answers[a])}`."]
    if len(answers) > 1:
        voters = "models" if record.panel else "samples"
        return [f"{answers[record.action]} of {sum(answers.values())} {voters} gave it."]
    return []


def _rules(run: StoredRun) -> list[dict[str, Any]]:
    """Each rule, with its evidence and the steps of the result that it decided."""
    kept: list[Rule] = run.state["memory"].get("rules", []) if run.state else []
    found = {rule["number"]: _listed(rule) for rule in kept if rule["status"] != "draft"}
    for segment in run.journal.forwards(run.head) if found else ():
        for number, row in enumerate(segment["rows"], segment["first"] + 1):
            if isinstance(row, dict) and (listed := found.get(row.get("rule", 0))):
                listed["steps"], listed["last"] = listed["steps"] + 1, run.in_file(number)
                listed["first"] = listed["first"] or listed["last"]
    return [
        {**listed, "subject": run.prefix + listed["subject"], "evidence": _evidence(listed)}
        for listed in found.values()
    ]


def _listed(rule: Rule) -> dict[str, Any]:
    keys = ("number", "subject", "status", "code", "matched", "audits", "flaw")
    return {**{key: rule[key] for key in keys}, "steps": 0, "first": None, "last": None}


def _evidence(rule: dict[str, Any]) -> list[str]:
    said = []
    if rule["code"]:
        audits = f", and {wording.count(rule['audits'], 'audit')} by one sample" * bool(
            rule["audits"]
        )
        matched = wording.count(rule["matched"], "decision")
        said.append(f"It matched {matched} that it was not built from{audits}.")
    if rule["flaw"]:
        said.append(f"{rule['flaw']}.")
    if rule["steps"] > 1:
        span = f"from step {rule['first']:,} to step {rule['last']:,}"
        return [*said, f"It decided {rule['steps']:,} steps, {span}."]
    return [
        *said,
        f"It decided step {rule['first']:,}." if rule["steps"] else "It decided no step.",
    ]


def _goal_tree(run: StoredRun, most: int) -> GoalNode | None:
    """The goal tree, with as many whole levels as fit into `most` goals, or else part of one.

    A goal covers the steps `first` to `last`. `hidden` counts its subgoals that are left out.
    """
    if not run.state:
        return None
    root, status = run.state["goals"][0], run.state["status"]
    closed = {"succeeded": "reached", "failed": "failed"}.get(status, "open")
    last = run.step_count if closed == "reached" else root["end"] or None
    tree = _node(root["check"], 0, last if "steps" in root or root["check"] else None, closed)
    if closed == "reached":
        tree["last"] = run.step_count
    path = [tree]
    for depth, goal in _newest_first(run):
        del path[depth:]
        path[-1]["subgoals"].append(goal)
        path.append(goal)
    _cut([tree], most - 1)
    return tree


def _newest_first(run: StoredRun) -> Iterator[tuple[int, GoalNode]]:
    """Each goal with its depth, newest first, so that a goal comes before its subgoals."""
    for depth, goal in enumerate(run.state["goals"][1:], 1):
        if goal["check"]:
            yield depth, _node(goal["check"], goal["start"]["step"], goal["end"], "open")
    for _, segment in run.journal.backwards(run.head):
        last = segment["first"] + len(segment["rows"])
        for check, first, depth in reversed(segment.get("reached", ())):
            yield depth, _node(check, first, last, "reached")


def _node(check: str | None, before: int, last: int | None, status: str) -> GoalNode:
    return {"check": check, "first": before + 1, "last": last, "status": status, "subgoals": []}


def _cut(level: list[GoalNode], room: int, is_top: bool = True) -> None:
    below = sum(len(goal["subgoals"]) for goal in level)
    for goal in level:
        subgoals = goal["subgoals"][::-1]
        goal["subgoals"] = subgoals if below <= room else subgoals[: room * is_top]
        goal["hidden"] = len(subgoals) - len(goal["subgoals"])
    if kept := [subgoal for goal in level for subgoal in goal["subgoals"]]:
        _cut(kept, room - len(kept), is_top=False)
