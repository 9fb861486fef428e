"""Works out what a task in words asks for: its kind, and what it takes from a chat's earlier turns.

The root goal's `kind` is "open" until the planner has sorted the task. It then names the workflow
that takes over, or is removed if the task is a list of steps.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import partial
from typing import Any, NotRequired, cast

from langchain_core.messages import AIMessage
from typing_extensions import TypedDict

from ...engine.domain.base import Domain
from ...engine.loop.workflow import Workflow
from ...engine.roles.prompts import TEXT, one_of, prompt, record, text_of
from ...engine.runtime import inputs
from ...engine.runtime.run import Run
from ...engine.runtime.working_state import WorkingState
from ...state import chat, values
from ...state.decision_input import DecisionInput
from ...state.errors import InputError
from ...state.escalation import margin_for
from ...state.goals import WORK, Goal, NextNode, new_goal
from ...state.tally import lead
from ..question.workflow import OneQuestion
from ..writing.workflow import WritingWorkflow
from . import prompts

# The name of a job that has nothing but a task. It can also go on from a bare number in a reply.
OPEN_JOB = "blank"
_NUMBER = re.compile(r"-?[0-9]{1,100}(\.[0-9]{1,100})?")

_KINDS = {"orders": "steps", "question": "question", "writing": "text"}
_NEEDS = {
    "nothing": None,
    "a file": "tool",
    "live data": "tool",
    "to act in the world": "tool",
    "a private fact": "fact",
}
# The lead that wins. It takes more to turn a task down than to begin it.
TO_BEGIN, TO_REFUSE, MOST_SAMPLES = 2, 3, 7


class EarlierTurns(TypedDict):
    """The turns of a chat before the task."""

    lines: list[str]
    belief: str | None  # where the latest run that succeeded ended, if this job can go on from it


class TaskGoal(Goal):
    """The root goal of a task in words."""

    earlier: NotRequired[EarlierTurns]  # shown only if the task refers to them
    reading: NotRequired[list[str]]  # the caveats from reading the task, which outlast any plan
    chat: NotRequired[str]  # the key of the planner's prompt and reply, if a goal will test them


def task_goal(working: WorkingState) -> TaskGoal:
    return cast(TaskGoal, working.goals[0])


def sort_task(working: WorkingState) -> NextNode:
    """Ask the planner what kind of task this is, and whether it can be done at all."""
    run, root, has_asked = working.run, working.goals[0], bool(working.memory["answers"])
    case = working.case(
        "plan", working.text, working.task_line, margin_for(run.settings, working.rate, 1), ""
    )
    case["id"] += " kind"
    kind = _kind_of(run, case, but="fact" if has_asked else None)
    lacks = _lacking(run, case) if kind in ("fact", "tool") else ""
    if kind == "fact" and lacks and case["context"] and _is_stated(run, case, lacks):
        again = _kind_of(run, case, but="fact")
        kind = kind if again == "tool" else again
    if kind == "fact":
        return ask(working, f"Please give what is missing: {lacks or 'what the task refers to'}.")
    if kind == "tool":
        named = f" ({lacks})" if lacks else ""
        why = (
            f"The task needs a tool or a file that it was not given{named}. "
            "Put the facts in the task itself, or write a task file with `for_each` or `tools`."
        )
        return {"to": "finish", "why": why}
    if kind in HANDED_OVER:
        root["kind"] = kind
    else:
        root.pop("kind")
    return WORK


def _kind_of(run: Run, case: DecisionInput, but: str | None = None) -> str:
    """Vote on the kind: "steps", "question" or "text", or what is lacking, "tool" or "fact"."""
    needs = [name for name, kind in _NEEDS.items() if kind is None or kind != but]
    schema = record("triage", needs=one_of(needs), kind=one_of(_KINDS))
    messages = prompt(prompts.SORT_TASK, case["context"], case["situation"])
    ask = partial(run.sampler.ask, case["id"], role="planner", messages=messages, schema=schema)
    votes, drawn, leader = Counter[str](), 0, "steps"
    while True:
        margin = min(case["margin"], TO_REFUSE if leader in _NEEDS.values() else TO_BEGIN)
        if (wanted := min(margin - lead(votes.values()), MOST_SAMPLES - drawn)) < 1:
            return leader
        agents = range(drawn, drawn := drawn + wanted)
        jobs = [
            partial(ask, f"triage {agent}" + " again" * bool(but), agent=agent, occasion="vote")
            for agent in agents
        ]
        for reply in run.sampler.gateway.gather(jobs):
            need, kind = (text_of(reply.data or {}, field) for field in ("needs", "kind"))
            if need in needs and kind in _KINDS:
                votes[_NEEDS[need] or _KINDS[kind]] += 1
        if not votes:
            return leader
        leader = votes.most_common(1)[0][0]


def _lacking(run: Run, case: DecisionInput) -> str:
    messages = prompt(prompts.NAME_LACK, case["context"], case["situation"])
    schema = record("lack", lacks=TEXT)
    reply = run.sampler.ask(case["id"], "lacks", "planner", messages, schema, occasion="light")
    return text_of(reply.data or {}, "lacks").rstrip(".")


def _is_stated(run: Run, case: DecisionInput, fact: str) -> bool:
    messages = prompt(prompts.FIND_FACT, case["context"], f"\nFact: {fact}")
    schema = record("told", stated=one_of(("yes", "no")))
    reply = run.sampler.ask(case["id"], "told", "planner", messages, schema, occasion="light")
    return text_of(reply.data or {}, "stated") == "yes"


def ask(working: WorkingState, question: str) -> NextNode:
    """Ask the user for what the task refers to, unless unseen earlier turns may hold it."""
    if (earlier := task_goal(working).get("earlier")) is None:
        return {"to": "pause", "why": f"The task lacks a fact. {question}", "question": question}
    start = working.goals[0]["start"].copy()
    start["belief"] = earlier["belief"] or start["belief"]
    working.restore(start)
    working.goals = [{**new_goal(None, start, 0), "kind": "open"}]
    working.memory["facts"] = inputs.fitted(working.run, earlier["lines"])
    return WORK


def earlier_turns(given: Mapping[str, Any], domain: Domain[Any], job: str | None) -> EarlierTurns:
    """Read the whole chat, with the latest state that a job of this name left in it."""
    messages, belief = given["messages"], None
    for message in (m for m in messages if job and isinstance(m, AIMessage)):
        kept, text = chat.metadata_of(message), str(message.text).strip()
        if "belief" in kept:
            belief = kept["belief"] if kept.get("job") == job else None
        elif job == OPEN_JOB and not kept and _NUMBER.fullmatch(text):
            belief = values.dump({"value": values.normalise(Fraction(text))})
    try:
        belief = None if belief is None else domain.dump({**domain.load(belief)})
    except (ValueError, TypeError):
        raise InputError("The state in an earlier reply is damaged. Begin a new chat.") from None
    return {"lines": chat.transcript(messages, chat.request_of(given)), "belief": belief}


def with_state(reply: chat.ChatReply, belief: str, job: str | None = OPEN_JOB) -> chat.ChatReply:
    """Add the state that `earlier_turns` reads in the next turn."""
    return reply._replace(kept={"job": job, "belief": belief}) if job else reply


class _KeepsValue(Workflow):
    """Leaves the result of a question or a text as the `value` of the chat's next turn."""

    def reply(self, working: WorkingState, result: str, failure: str | None) -> chat.ChatReply:
        reply = super().reply(working, result, failure)
        if failure:
            return reply
        (value,) = working.belief.values()
        return with_state(reply, values.dump({"value": value}))


class _QuestionTurn(_KeepsValue, OneQuestion):
    """A question in a chat."""


class _TextTurn(_KeepsValue, WritingWorkflow):
    """A text in a chat."""


# By `kind`, the workflows that may take a task over.
HANDED_OVER: dict[str | None, Callable[[Run], Workflow]] = {
    "question": _QuestionTurn,
    "text": _TextTurn,
}
