"""The devil's advocate (antithesis). It sees the candidates, and never another advocate."""

import random
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any

from ...state.debate import DebateQuestion, Objection, Testimony
from ...state.errors import RedFlag
from ..domain.base import Example
from ..domain.evaluator import Evaluator
from ..runtime.run import Run
from .prompts import (
    TEXT,
    array,
    for_critic,
    label,
    one_of,
    opening,
    prompt,
    record,
    records_of,
    text_of,
)

ATTACKS = (
    "Check the operations.",
    "Check the numbers and names.",
    "Check that nothing is left out.",
    "Check the assumptions.",
    "Check by working it out afresh.",
)
MOST_OBJECTIONS = 2
_ROLE = "You are a devil's advocate."
_EVIDENCE = (
    "give the flaw, an exact quote from the task, a check that the right result meets, and the "
    "right alternative; leave empty what you lack."
)
_TESTIFY = "Answer the question briefly, and say whether you withdraw your objections."


def critique(
    evaluator: Evaluator, run: Run, agent: int, listing: Mapping[str, str]
) -> list[Objection]:
    """Attack the candidates in `listing`, which maps each action to its line."""
    case = evaluator.case
    labelled = _shuffled(list(listing), case["id"], agent)
    lines = [f"{name}: {listing[action]}" for name, action in labelled.items()]
    fixed = opening(_system(run, "candidate", evaluator.rules), _candidate_lessons(evaluator, run))
    parts = for_critic(run.window, case, *lines)
    reply = run.sampler.ask(
        case["id"],
        f"critique {agent}",
        "advocate",
        prompt(fixed, *parts, ATTACKS[agent % len(ATTACKS)]),
        _schema("critique", "candidate", list(labelled)),
        agent,
    )
    return [
        as_objection(evaluator, said, f"O{agent + 1}{'ab'[number]}", agent, labelled[name])
        for number, said in enumerate(records_of(reply.data, "objections")[:MOST_OBJECTIONS])
        if (name := text_of(said, "candidate")) in labelled
    ]


def review(
    run: Run, decision: str, agent: int, context: str, lines: Mapping[int, str]
) -> list[tuple[int, dict[str, Any]]]:
    """Attack finished steps, given by their numbers. Each objection names one of them."""
    numbers = {str(number): number for number in lines}
    listing = (f"{number}. {line}" for number, line in lines.items())
    fixed = opening(_system(run, "step", run.domain.rules), _step_lessons(run))
    reply = run.sampler.ask(
        decision,
        f"review {agent}",
        "advocate",
        prompt(fixed, context, *listing, ATTACKS[agent % len(ATTACKS)]),
        _schema("review", "step", list(numbers)),
        agent,
        occasion="review",
    )
    return [
        (numbers[name], said)
        for said in records_of(reply.data, "objections")[:MOST_OBJECTIONS]
        if (name := str(said.get("step"))) in numbers
    ]


def testify(
    evaluator: Evaluator, run: Run, question: DebateQuestion, own: Sequence[str]
) -> Testimony:
    """An advocate's answer. `own` is the candidates, and what this advocate has said so far."""
    case = evaluator.case
    parts = for_critic(run.window, case, *own, f"Question: {question['text']}")
    role = run.own_prompt("advocate", evaluator.rules) or _ROLE
    reply = run.sampler.ask(
        case["id"],
        f"testify advocate {question['seat']} {question['round']}",
        "advocate",
        prompt(opening(f"{role} {_TESTIFY}", ()), *parts),
        record("defence", answer=TEXT, withdraw={"type": "boolean"}),
        question["seat"],
    )
    data = reply.data or {}
    answer = text_of(data, "answer")
    return {**question, "answer": answer, "withdrawn": data.get("withdraw") is True}


def as_objection(
    evaluator: Evaluator, said: Mapping[str, Any], name: str, agent: int, against: str
) -> Objection:
    alternative = said.get("alternative")
    try:
        alternative = evaluator.read([alternative]) if isinstance(alternative, str) else ""
    except RedFlag:
        alternative = ""
    return {
        "id": name,
        "seat": agent,
        "against": against,
        "flaw": text_of(said, "flaw"),
        "quote": text_of(said, "quote"),
        "check": text_of(said, "check"),
        "alternative": alternative,
    }


def step_line(text: str, action: str, seen: str | None = None) -> str:
    """A finished step as a review lists it."""
    return f"{text} => {action}".replace("\n", "\\n") + (f"\n  gave {seen}" if seen else "")


def _system(run: Run, noun: str, rules: str) -> str:
    if own := run.own_prompt("advocate", rules):
        return f"{own}\nFor each wrong {noun} {_EVIDENCE}"
    return (
        f"{_ROLE} Most {noun}s are right, and then you give no objections. For a wrong one "
        f"{_EVIDENCE}\nThe workers were told: {rules}"
    )


def _shuffled(actions: list[str], decision: str, agent: int) -> dict[str, str]:
    if len(actions) > 1:
        random.Random(f"{decision} {agent}").shuffle(actions)
    return {label(place): action for place, action in enumerate(actions)}


def _schema(title: str, field: str, names: list[str]) -> dict[str, Any]:
    objection = record(
        **{field: one_of(names)}, flaw=TEXT, quote=TEXT, check=TEXT, alternative=TEXT
    )
    return record(title, objections=array(objection, MOST_OBJECTIONS))


def _taught(examples: Sequence[Example], most: int | None) -> tuple[list[Example], list[Example]]:
    """Those that are right, and the `most` first with a mistake."""
    right = [example for example in examples if not example.mistake]
    return right, [example for example in examples if example.mistake][:most]


def _evidence(example: Example, alternative: str) -> dict[str, str]:
    fields = {"flaw": example.flaw, "quote": example.quote, "check": example.check}
    return {**fields, "alternative": alternative}


def _candidate_lessons(evaluator: Evaluator, run: Run) -> Iterator[tuple[str, dict[str, Any]]]:
    """Mostly right ones, as most of what is attacked is right."""
    plans = evaluator.role == "planner"
    right, wrong = _taught(run.examples_for("advocate", evaluator.examples), 1)
    own_right, own_wrong = _taught(() if plans else run.own_examples["advocate"], None)
    for example in (*wrong, *own_wrong):
        objection = {"candidate": "A", **_evidence(example, evaluator.show(example.action))}
        shown = f"{example.situation}\nA: {evaluator.show(example.mistake)}\n{ATTACKS[0]}"
        yield shown, {"objections": [objection]}
    for example, attack in zip((*right[-3:], *own_right), cycle(ATTACKS)):
        yield (
            f"{example.situation}\nA: {evaluator.show(example.action)}\n{attack}",
            {"objections": []},
        )


def _step_lessons(run: Run) -> Iterator[tuple[str, dict[str, Any]]]:
    def line(number: int, example: Example, action: str) -> str:
        return f"{number}. {step_line(example.situation.rpartition('Step: ')[2], action)}"

    right, wrong = _taught(run.examples_for("advocate", run.domain.examples), 1)
    own_right, own_wrong = _taught(run.own_examples["advocate"], None)
    for example in (*wrong, *own_wrong):
        objection = {"step": "1", **_evidence(example, example.action), "check": ""}
        yield f"{line(1, example, example.mistake)}\n{ATTACKS[0]}", {"objections": [objection]}
    groups = (right[-6:-5], right[-5:-3], right[-3:], own_right)
    for group, attack in zip(groups, cycle(ATTACKS[2::-1])):
        lines = [line(number, example, example.action) for number, example in enumerate(group, 1)]
        if lines:
            yield "\n".join([*lines, attack]), {"objections": []}
