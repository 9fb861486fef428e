"""The consolidator (synthesis). It sees everything, asks, and chooses; it adds no argument."""

import random
from collections.abc import Iterator, Sequence
from typing import Any

from ..state.debate import WORLD_MODEL, Candidate, Docket, Question, Ruling
from ..state.hearsay import without_hearsay
from ..state.ruling import Opinion, needs_second_opinion, rule
from .matter import Matter
from .prompts import TEXT, array, label, one_of, opening, prompt, record, records_of, text_of
from .run import Run
from .verifier import evidence_of

MOST_QUESTIONS = 3
_SHOWN_CANDIDATES = 8
_SHOWN_REASONS = 3
_SHOWN_TESTIMONY = 12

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


def interrogate(matter: Matter, run: Run, docket: Docket, round_: int) -> list[Question]:
    """The questions of one round, at most one for each worker or advocate."""
    seats = {f"W{p['seat'] + 1}": p["seat"] for p in docket.proposals if p["action"]}
    seats |= {f"D{seat + 1}": seat for seat in range(run.settings.advocates)}
    if not seats:
        return []
    fixed = opening(_system(matter, run, _ASK), _NOTHING_TO_ASK)
    reply = run.panel.ask(
        matter.case["id"],
        f"interrogate {round_}",
        "consolidator",
        prompt(fixed, *_dossier(matter, docket, _order(matter, docket))),
        record(
            "interrogation", questions=array(record(to=one_of(seats), text=TEXT), MOST_QUESTIONS)
        ),
    )
    known = f"{matter.case['context']}\n{matter.case['situation']}"
    questions: dict[str, Question] = {}
    for said in records_of(reply.data, "questions")[:MOST_QUESTIONS]:
        name, text = text_of(said, "to"), text_of(said, "text", 4000)
        if name in seats and text:
            to = "worker" if name[0] == "W" else "advocate"
            question: Question = {"to": to, "seat": seats[name], "round": round_, "text": text}
            questions.setdefault(name, without_hearsay(question, docket, known))
    return list(questions.values())


def decide(matter: Matter, run: Run, docket: Docket, *, hear: bool) -> Ruling:
    """The ruling. Without `hear`, nothing is in dispute and no call is made."""
    margin = matter.case["margin"]
    order = _order(matter, docket)
    free_text = all(matter.is_free_text(docket.findings[c.action]) for c in order)
    opinions: list[Opinion | None] = []
    if hear and order:
        opinions.append(_opinion(matter, run, docket, order, "first"))
        if needs_second_opinion(docket, margin, opinions[0], free_text=free_text):
            opinions.append(_opinion(matter, run, docket, order[::-1], "reversed"))
    many_ways = matter.case.get("many_ways", False)
    return rule(docket, margin, opinions, free_text=free_text, many_ways=many_ways)


def _opinion(
    matter: Matter, run: Run, docket: Docket, order: Sequence[Candidate], tag: str
) -> Opinion | None:
    labelled = {label(place): candidate for place, candidate in enumerate(order)}
    ids = [objection["id"] for objection in docket.live_objections()]
    upheld = {"upheld": array(one_of(ids), len(ids))} if ids else {}
    fixed = opening(_system(matter, run, _CHOOSE), _lessons(matter, run))
    reply = run.panel.ask(
        matter.case["id"],
        f"rule {tag}",
        "consolidator",
        prompt(fixed, *_dossier(matter, docket, order)),
        record("ruling", choice=one_of([*labelled, "none"]), **upheld),
    )
    data = reply.data or {}
    choice, named = text_of(data, "choice"), data.get("upheld")
    if choice != "none" and choice not in labelled:
        return None
    named = named if isinstance(named, list) else []
    return Opinion(labelled.get(choice), tuple(name for name in ids if name in named))


def _system(matter: Matter, run: Run, duty: str) -> str:
    return f"{run.own_prompt('consolidator', matter.rules) or _ROLE} {duty}"


def _lessons(matter: Matter, run: Run) -> Iterator[tuple[str, dict[str, Any]]]:
    """The user's examples. The right label alternates, so that no position is taught."""
    for number, example in enumerate(run.own_examples["consolidator"]):
        right, wrong = ("B", "A") if example.mistake and number % 2 == 0 else ("A", "B")
        shown = {right: example.action, wrong: example.mistake}
        lines = [f"{name}: {matter.show(shown[name])}" for name in "AB" if shown[name]]
        reply: dict[str, Any] = {"choice": right}
        if example.mistake:
            lines.append(f"O1a by D1 against {wrong}: {example.flaw} It offers {right}.")
            reply["upheld"] = ["O1a"]
        yield "\n".join([example.situation, *lines]), reply


def _order(matter: Matter, docket: Docket) -> list[Candidate]:
    """The strongest candidates, shuffled. Alternatives come before lone votes when some must go."""
    candidates = docket.candidates()
    if len(candidates) > _SHOWN_CANDIDATES:
        standing = docket.standing(matter.case["margin"])
        candidates.sort(key=lambda c: (c != standing, c.proposed, -c.support))
    order = candidates[:_SHOWN_CANDIDATES]
    if len(order) > 1:
        random.Random(matter.case["id"]).shuffle(order)
    return order


def _dossier(matter: Matter, docket: Docket, order: Sequence[Candidate]) -> list[str]:
    case = matter.case
    lines = [case["context"], case["situation"], *case.get("notes", ())]
    labels = {candidate.key: label(place) for place, candidate in enumerate(order)}
    for candidate in order:
        lines.append(f"{labels[candidate.key]}: {matter.show(candidate.action)}")
        if outcome := matter.outcome(docket.findings[candidate.action]):
            lines.append(f"  gives {outcome}")
        backers = [p for p in docket.proposals if docket.key(p["action"]) == candidate.key]
        for proposal in backers[:_SHOWN_REASONS]:
            said = [proposal.get("reasoning", "")]
            said += [f"Assumes: {assumption}" for assumption in proposal.get("assumptions", ())]
            said += [f'Relies on "{words}"'] if (words := proposal.get("evidence")) else []
            said += [f"({proposal['confidence']:.0%} sure)"] if "confidence" in proposal else []
            lines.append(f"  W{proposal['seat'] + 1}: {' '.join(said)}")
    vetoed = [(a, f["veto"]) for a, f in docket.findings.items() if f["veto"]]
    lines += [f"Vetoed: `{matter.show(action)}`: {veto}" for action, veto in vetoed[:3]]
    for objection in docket.live_objections():
        if against := labels.get(docket.key(objection["against"]) or ""):
            parts = [objection["flaw"], *evidence_of(matter, objection, docket.findings)]
            if offered := labels.get(docket.key(objection["alternative"]) or ""):
                parts.append(f"It offers {offered}.")
            seat = objection["seat"]
            source = "the world model" if seat == WORLD_MODEL else f"D{seat + 1}"
            lines.append(f"{objection['id']} by {source} against {against}: {' '.join(parts)}")
    for testimony in docket.testimony[-_SHOWN_TESTIMONY:]:
        name = f"{'W' if testimony['to'] == 'worker' else 'D'}{testimony['seat'] + 1}"
        backs = labels.get(docket.key(testimony.get("revised")) or "")
        stance = "Withdraws." if testimony.get("withdrawn") else f"Backs {backs}." if backs else ""
        lines += [f"Asked {name}: {testimony['text']}", f"  {testimony['answer']} {stance}"]
    return lines
