"""The consolidator (synthesis). It sees everything, asks, and chooses; it adds no argument."""

import random
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from ...state.context_window import excerpt
from ...state.debate import WORLD_MODEL, Candidate, DebateQuestion, DebateView, Ruling
from ...state.decision_input import DecisionInput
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
from .ruling import Opinion, Terms, needs_second_opinion, rule
from .verifier import evidence_of

MOST_QUESTIONS = 3
_SHOWN_CANDIDATES = 8
_SHOWN_REASONS = 3
_SHOWN_TESTIMONY = 12

# Shorter runs of words from a longer text occur by chance in an innocent question.
QUOTED_WORDS = 4
_WORD = re.compile(r"\w+|[-+*/%=<>]+")

_ROLE = "You are the consolidator."
_ASK = (
    "You may question workers (W) and advocates (D) on what is still in doubt. They cannot see "
    "each other, so repeat nothing that another said. If nothing is in doubt, ask no questions."
)
_NOTHING_TO_ASK = (
    ("Step: Add 2\nA: n = n + 2\n  W1: It grows by 2.\n  W2: A sum.", {"questions": []}),
)
_CHOOSE = (
    "Choose the candidate that is right, or none. Objections may be mistaken: list only those "
    "that you uphold."
)


def interrogate(
    evaluator: Evaluator, run: Run, view: DebateView, round_: int
) -> list[DebateQuestion]:
    """The questions of one round, at most one for each worker or advocate."""
    agents = {f"W{p['seat'] + 1}": p["seat"] for p in view.proposals if p["action"]}
    agents |= {f"D{agent + 1}": agent for agent in range(run.settings.advocates)}
    if not agents:
        return []
    fixed = opening(_system(evaluator, run, _ASK), _NOTHING_TO_ASK)
    reply = run.sampler.ask(
        evaluator.case["id"],
        f"interrogate {round_}",
        "consolidator",
        prompt(fixed, *_dossier(evaluator, run, view, _order(evaluator, view))),
        record(
            "interrogation", questions=array(record(to=one_of(agents), text=TEXT), MOST_QUESTIONS)
        ),
    )
    known = f"{evaluator.case['context']}\n{evaluator.case['situation']}"
    questions: dict[str, DebateQuestion] = {}
    for said in records_of(reply.data, "questions")[:MOST_QUESTIONS]:
        name, text = text_of(said, "to"), text_of(said, "text")
        if name in agents and text:
            to = "worker" if name[0] == "W" else "advocate"
            question: DebateQuestion = {
                "to": to,
                "seat": agents[name],
                "round": round_,
                "text": text,
            }
            questions.setdefault(name, redact_others(question, view, known))
    return list(questions.values())


def decide(evaluator: Evaluator, run: Run, view: DebateView, *, hear: bool) -> Ruling:
    """The ruling. Without `hear`, nothing is in dispute and no call is made."""
    case, order = evaluator.case, _order(evaluator, view)
    terms = Terms(
        case["margin"],
        is_trusted=run.trusts_consolidator,
        follows_failure=_follows_failure(case, has_goal=evaluator.domain.goal is not None),
        is_vote=not case.get("closed"),
        free_text=all(evaluator.is_free_text(view.evaluations[c.action]) for c in order),
        many_ways=case.get("many_ways", False),
    )
    opinions: list[Opinion | None] = []
    if hear and order:
        opinions.append(_opinion(evaluator, run, view, order, "first"))
        if needs_second_opinion(view, terms, opinions[0]):
            opinions.append(_opinion(evaluator, run, view, order[::-1], "reversed"))
    return rule(view, terms, opinions)


def _follows_failure(case: DecisionInput, *, has_goal: bool) -> bool:
    """A step is decided again after a failed check, or a way to a goal is tried again."""
    if case["purpose"] == "dispute":
        return "objections" not in case
    return has_goal and bool(case.get("notes")) and not case.get("earlier")


def _opinion(
    evaluator: Evaluator, run: Run, view: DebateView, order: Sequence[Candidate], tag: str
) -> Opinion | None:
    labelled = {label(place): candidate for place, candidate in enumerate(order)}
    ids = [objection["id"] for objection in view.live_objections()]
    upheld = {"upheld": array(one_of(ids), len(ids))} if ids else {}
    fixed = opening(_system(evaluator, run, _CHOOSE), _lessons(evaluator, run))
    reply = run.sampler.ask(
        evaluator.case["id"],
        f"rule {tag}",
        "consolidator",
        prompt(fixed, *_dossier(evaluator, run, view, order)),
        record("ruling", choice=one_of([*labelled, "none"]), **upheld),
    )
    data = reply.data or {}
    choice, named = text_of(data, "choice"), data.get("upheld")
    if choice != "none" and choice not in labelled:
        return None
    named = named if isinstance(named, list) else []
    return Opinion(labelled.get(choice), tuple(name for name in ids if name in named))


def _system(evaluator: Evaluator, run: Run, duty: str) -> str:
    return f"{run.own_prompt('consolidator', evaluator.rules) or _ROLE} {duty}"


def _lessons(evaluator: Evaluator, run: Run) -> Iterator[tuple[str, dict[str, Any]]]:
    """The user's examples. The right label alternates, so that no position is taught."""
    for number, example in enumerate(run.own_examples["consolidator"]):
        right, wrong = ("B", "A") if example.mistake and number % 2 == 0 else ("A", "B")
        shown = {right: example.action, wrong: example.mistake}
        lines = [f"{name}: {evaluator.show(shown[name])}" for name in "AB" if shown[name]]
        reply: dict[str, Any] = {"choice": right}
        if example.mistake:
            lines.append(f"O1a by D1 against {wrong}: {example.flaw} It offers {right}.")
            reply["upheld"] = ["O1a"]
        yield "\n".join([example.situation, *lines]), reply


def _order(evaluator: Evaluator, view: DebateView) -> list[Candidate]:
    """The strongest candidates, shuffled. Alternatives come before lone votes when some must go."""
    candidates = view.candidates()
    if len(candidates) > _SHOWN_CANDIDATES:
        standing = view.standing(evaluator.case["margin"])
        candidates.sort(key=lambda c: (c != standing, c.proposed, -c.support))
    order = candidates[:_SHOWN_CANDIDATES]
    if len(order) > 1:
        random.Random(evaluator.case["id"]).shuffle(order)
    return order


def _dossier(
    evaluator: Evaluator, run: Run, view: DebateView, order: Sequence[Candidate]
) -> list[str]:
    case, cut = evaluator.case, partial(excerpt, tokens=run.profile("consolidator").argument_tokens)
    lines: list[str] = []
    labels = {candidate.key: label(place) for place, candidate in enumerate(order)}
    for candidate in order:
        lines.append(f"{labels[candidate.key]}: {evaluator.show(candidate.action)}")
        if outcome := evaluator.outcome(view.evaluations[candidate.action]):
            lines.append(f"  gives {outcome}")
        backers = [p for p in view.proposals if view.key(p["action"]) == candidate.key]
        for proposal in backers[:_SHOWN_REASONS]:
            said = [proposal.get("reasoning", "")]
            said += [f"Assumes: {assumption}" for assumption in proposal.get("assumptions", ())]
            said += [f'Relies on "{words}"'] if (words := proposal.get("evidence")) else []
            said += [f"({proposal['confidence']:.0%} sure)"] if "confidence" in proposal else []
            lines.append(f"  W{proposal['seat'] + 1}: {cut(' '.join(said))}")
    vetoed = [(a, f["veto"]) for a, f in view.evaluations.items() if f["veto"]]
    lines += [f"Vetoed: `{evaluator.show(action)}`: {veto}" for action, veto in vetoed[:3]]
    for objection in view.live_objections():
        if against := labels.get(view.key(objection["against"]) or ""):
            parts = [
                *map(cut, (objection["flaw"], *evidence_of(evaluator, objection, view.evaluations)))
            ]
            if offered := labels.get(view.key(objection["alternative"]) or ""):
                parts.append(f"It offers {offered}.")
            agent = objection["seat"]
            source = "the world model" if agent == WORLD_MODEL else f"D{agent + 1}"
            lines.append(f"{objection['id']} by {source} against {against}: {' '.join(parts)}")
    for testimony in view.testimony[-_SHOWN_TESTIMONY:]:
        name = f"{'W' if testimony['to'] == 'worker' else 'D'}{testimony['seat'] + 1}"
        backs = labels.get(view.key(testimony.get("revised")) or "")
        stance = "Withdraws." if testimony.get("withdrawn") else f"Backs {backs}." if backs else ""
        lines += [
            f"Asked {name}: {cut(testimony['text'])}",
            f"  {cut(testimony['answer'])} {stance}",
        ]
    return for_critic(run.window, case, *lines)


def preferred(run: Run, decision: str, tag: str, matter: str, pair: tuple[str, str]) -> int | None:
    """The place of the better of two replies, asked in both orders. None if the order mattered."""
    rules = "You are the consolidator. Say which of two replies does the task better."
    schema = record("preference", better=one_of("AB"))
    fixed = opening(run.own_prompt("consolidator", rules) or rules, ())

    def choice(order: tuple[int, int]) -> int | None:
        shown = (f"Reply {name}:\n{pair[place]}\n" for name, place in zip("AB", order, strict=True))
        messages = prompt(fixed, f"{matter}\n", *shown, "Which is better, A or B?")
        reply = run.sampler.ask(decision, f"{tag} {order[0]}", "consolidator", messages, schema)
        name = (reply.data or {}).get("better")
        return order["AB".index(name)] if name in ("A", "B") else None

    first, second = run.sampler.gateway.gather([partial(choice, o) for o in ((0, 1), (1, 0))])
    return first if first == second else None


def redact_others(question: DebateQuestion, view: DebateView, known: str) -> DebateQuestion:
    """Strike other agents' words from a question. `known` is what everyone has been shown."""
    visible, hidden = [known], []
    for to, agent, text in _statements(view):
        mine = (to, agent) == (question["to"], question["seat"])
        # Advocates are meant to see the workers' candidates.
        (visible if mine or (to, question["to"]) == ("worker", "advocate") else hidden).append(text)
    seen = " | ".join(f" {' '.join(_words(text))} " for text in visible)
    secrets = {run for text in hidden for run in _runs(_words(text))}

    found = list(_WORD.finditer(question["text"]))
    words = [match[0].casefold() for match in found]
    struck: set[int] = set()
    for start in range(len(words)):
        for end in range(start + 1, min(start + QUOTED_WORDS, len(words)) + 1):
            run = " ".join(words[start:end])
            if run in secrets and f" {run} " not in seen:
                struck.update(range(start, end))
    text = question["text"]
    for index in sorted(struck, reverse=True):
        joined = index + 1 in struck
        end = found[index + 1].start() if joined else found[index].end()
        text = text[: found[index].start()] + ("" if joined else "[…]") + text[end:]
    return {**question, "text": text}


def _statements(view: DebateView) -> Iterator[tuple[str, int, str]]:
    for p in view.proposals:
        said = (p["action"], p.get("reasoning"), p.get("evidence"), *p.get("assumptions", ()))
        yield from (("worker", p["seat"], text) for text in said if text)
    for o in view.objections:
        said = (o["flaw"], o["check"], o["alternative"])
        yield from (("advocate", o["seat"], text) for text in said if text)
    for t in view.testimony:
        yield from ((t["to"], t["seat"], text) for text in (t["answer"], t.get("revised")) if text)


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _runs(words: list[str]) -> Iterator[str]:
    """Every run of `QUOTED_WORDS` words, or the whole of a shorter text."""
    for start in range(max(1, len(words) - QUOTED_WORDS + 1)):
        yield " ".join(words[start : start + QUOTED_WORDS])
