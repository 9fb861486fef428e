"""The devil's advocate (antithesis). It sees the candidates, and never another advocate."""

import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any

from ...state.debate import DebateQuestion, Objection, Testimony
from ..domain.base import Example
from ..domain.evaluator import Evaluator
from ..runtime.run import Run
from . import instructions
from .lookups import Agent
from .prompts import (
    TEXT,
    action_in,
    array,
    for_critic,
    label,
    one_of,
    opening,
    optional_action,
    prompt,
    record,
    records_of,
    text_of,
)

# The lines of attack in a review of finished steps, which shows no reasoning.
ATTACKS = (
    "Check the operations.",
    "Check the numbers and names.",
    "Check that nothing is left out.",
    "Check the assumptions.",
    "Check by working it out afresh.",
)
# In one reply. A critique may also have one for each candidate.
MOST_OBJECTIONS = 2


def critique(agent: Agent, listing: Mapping[str, str]) -> list[Objection]:
    """Attack the candidates in `listing`, which maps each action to the text that shows it."""
    evaluator, run, index = agent.evaluator, agent.run, agent.index
    case, profile = evaluator.case, run.profile("advocate")
    labelled, most = _shuffled(list(listing), case["id"], index), max(MOST_OBJECTIONS, len(listing))
    lines = [f"{name}: {listing[action]}" for name, action in labelled.items()]
    rules = run.told(evaluator.role, evaluator.rules_for(profile))
    system = _system(run, "candidate", rules, evaluator.checked)
    brief = instructions.brief(index, run.settings.advocates, profile)
    objections = _objections("candidate", labelled, optional_action(evaluator), most)
    reply = agent.ask(
        f"critique {index}",
        opening(system, _candidate_lessons(evaluator, run)),
        [*for_critic(run.window, case, *lines), run.persona("advocate", index), brief],
        record("critique", **_reasoned(run, TEXT), objections=objections),
    )
    return [
        as_objection(evaluator, said, f"O{index + 1}{label(number).lower()}", index, labelled[name])
        for number, said in enumerate(records_of(reply.data, "objections")[:most])
        if (name := text_of(said, "candidate")) in labelled
    ]


def review(
    run: Run, decision: str, agent: int, context: str, lines: Mapping[int, str]
) -> list[tuple[int, dict[str, Any]]]:
    """Attack finished steps, given by their numbers. Each objection names one of them."""
    numbers = {str(number): number for number in lines}
    listing = (f"{number}. {line}" for number, line in lines.items())
    rules = run.told("worker", run.domain.rules)
    fixed = opening(_system(run, "step", rules, Evaluator.checked), _step_lessons(run))
    reply = run.sampler.ask(
        decision,
        f"review {agent}",
        "advocate",
        prompt(fixed, context, *listing, ATTACKS[agent % len(ATTACKS)]),
        record("review", objections=_objections("step", numbers, TEXT, MOST_OBJECTIONS)),
        agent,
        occasion="review",
    )
    return [
        (numbers[name], said)
        for said in records_of(reply.data, "objections")[:MOST_OBJECTIONS]
        if (name := str(said.get("step"))) in numbers
    ]


def testify(agent: Agent, question: DebateQuestion, own: Sequence[str]) -> Testimony:
    """An advocate's answer. `own` is the candidates, and what this advocate has said so far."""
    evaluator, run = agent.evaluator, agent.run
    told = instructions.DEFEND.for_model(run.profile("advocate"))
    system = (run.own_prompt("advocate", evaluator.rules), run.policy(evaluator.role), told)
    asked = (run.persona("advocate", agent.index), f"The consolidator asks: {question['text']}")
    reply = agent.ask(
        f"testify advocate {agent.index} {question['round']}",
        opening("\n".join(filter(None, system)), ()),
        for_critic(run.window, evaluator.case, *own, *asked),
        record("defence", answer=TEXT, withdraw={"type": "boolean"}),
    )
    data = reply.data or {}
    answer = text_of(data, "answer")
    return {**question, "answer": answer, "withdrawn": data.get("withdraw") is True}


def as_objection(
    evaluator: Evaluator, said: Mapping[str, Any], name: str, agent: int, against: str
) -> Objection:
    return {
        "id": name,
        "seat": agent,
        "against": against,
        "flaw": text_of(said, "flaw"),
        "quote": text_of(said, "quote"),
        "check": text_of(said, "check"),
        "alternative": action_in(evaluator, said.get("alternative")),
    }


def step_line(text: str, action: str, seen: str | None = None) -> str:
    """A finished step as a review lists it."""
    return f"{text} => {action}".replace("\n", "\\n") + (f"\n  gave {seen}" if seen else "")


def _system(run: Run, noun: str, rules: str, checked: str) -> str:
    profile = run.profile("advocate")
    form = instructions.OBJECT.for_model(profile).format(noun=noun, checked=checked)
    if own := run.own_prompt("advocate", rules):
        return f"{own}\n{form}"
    role = instructions.ADVOCATE.for_model(profile).format(noun=noun)
    return f"{role}\n{form}\nThe workers were told: {rules}"


def _reasoned(run: Run, value: Any) -> dict[str, Any]:
    """The field in which an advocate thinks before it objects, unless its model answers first."""
    return {} if run.profile("advocate").answers_first else {"reasoning": value}


def _shuffled(actions: list[str], decision: str, agent: int) -> dict[str, str]:
    if len(actions) > 1:
        random.Random(f"{decision} {agent}").shuffle(actions)
    return {label(place): action for place, action in enumerate(actions)}


def _objections(
    field: str, names: Iterable[str], alternative: Mapping[str, Any], most: int
) -> dict[str, Any]:
    evidence = {"flaw": TEXT, "quote": TEXT, "check": TEXT, "alternative": alternative}
    return array(record(**{field: one_of(names)}, **evidence), most)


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
    briefs = [brief.short for brief in instructions.BRIEFS]
    for example in (*wrong, *own_wrong):
        objection = {"candidate": "A", **_evidence(example, evaluator.show(example.action))}
        shown = f"{example.situation}\nA: {evaluator.show(example.mistake)}\n{briefs[0]}"
        yield (
            shown,
            {**_reasoned(run, example.reasoning or example.flaw), "objections": [objection]},
        )
    for example, brief in zip((*right[-3:], *own_right), cycle(briefs)):
        shown = f"{example.situation}\nA: {evaluator.show(example.action)}\n{brief}"
        yield shown, {**_reasoned(run, example.reasoning or "It is right."), "objections": []}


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
