"""The consolidator (synthesis). It sees all, groups, asks and rules, and adds no argument."""

import random
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from ...state.debate import Candidate, DebateQuestion, DebateView, Evaluation, Ruling
from ...state.decision_input import DecisionInput
from ..domain.evaluator import Evaluator
from ..runtime.run import Run
from . import instructions
from .dossier import SHOWN_CANDIDATES, dossier
from .isolation import redact_others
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
from .ruling import Opinion, Terms, needs_second_opinion, rule

MOST_QUESTIONS = 3

_NOTHING_TO_ASK = (
    ("Step: Add 2\nA: n = n + 2\n  W1: It grows by 2.\n  W2: A sum.", {"questions": []}),
)


def group(evaluator: Evaluator, run: Run, view: DebateView) -> dict[str, Evaluation]:
    """The debate's evaluations, with one `group` for all the candidates that mean the same."""
    labelled = {label(place): candidate for place, candidate in enumerate(view.candidates())}
    lines = [f"{name}: {evaluator.show(candidate.action)}" for name, candidate in labelled.items()]
    reply = run.sampler.ask(
        evaluator.case["id"],
        "group",
        "consolidator",
        prompt(
            opening(_system(evaluator, run, instructions.GROUP), ()),
            *for_critic(run.window, evaluator.case, *lines),
        ),
        record("grouping", groups=array(array(one_of(labelled)))),
    )
    said, heads = (reply.data or {}).get("groups"), dict[str, str]()
    for names in said if isinstance(said, list) else ():
        listed = names if isinstance(names, list) else ()
        members = [c for name, c in labelled.items() if name in listed and c.key not in heads]
        members.sort(key=lambda member: -len(member.action))  # the fullest is compared with each
        for member in members:
            if member == members[0] or evaluator.may_mean_same(members[0].action, member.action):
                heads[member.key] = members[0].key
    return {
        action: {**own, "group": heads.get(key, key)} if (key := view.key(action)) else own
        for action, own in view.evaluations.items()
    }


def interrogate(agent: Agent, view: DebateView, round_: int) -> list[DebateQuestion]:
    """The questions of one round, at most one for each worker or advocate."""
    evaluator, run = agent.evaluator, agent.run
    agents = {f"W{p['seat'] + 1}": p["seat"] for p in view.proposals if p["action"]}
    agents |= {f"D{index + 1}": index for index in range(run.settings.advocates)}
    if not agents:
        return []
    examples = _NOTHING_TO_ASK if run.profile("consolidator").needs_examples else ()
    asked = array(record(to=one_of(agents), text=TEXT), MOST_QUESTIONS)
    reply = agent.ask(
        f"interrogate {round_}",
        opening(_system(evaluator, run, instructions.ASK), examples),
        dossier(evaluator, run, view, _order(evaluator, view)),
        record("interrogation", questions=asked),
    )
    known = [run.header.get("system", ""), evaluator.case["context"], evaluator.case["situation"]]
    known += [document["text"] for document in run.header.get("documents", ())]
    questions: dict[str, DebateQuestion] = {}
    for said in records_of(reply.data, "questions")[:MOST_QUESTIONS]:
        name, text = text_of(said, "to"), text_of(said, "text")
        if name in agents and text:
            to = "worker" if name[0] == "W" else "advocate"
            question = DebateQuestion(to=to, seat=agents[name], round=round_, text=text)
            questions.setdefault(name, redact_others(question, view, "\n".join(known)))
    return list(questions.values())


def decide(agent: Agent, view: DebateView, *, hear: bool) -> tuple[Ruling, dict[str, Evaluation]]:
    """The ruling, and the evaluation of its synthesis if it has one.

    Without `hear`, nothing is in dispute and no call is made.
    """
    evaluator, run = agent.evaluator, agent.run
    case, order = evaluator.case, _order(evaluator, view)
    terms = Terms(
        case["margin"],
        is_trusted=run.trusts_consolidator,
        follows_failure=_follows_failure(case, has_goal=evaluator.domain.goal is not None),
        is_vote=not case.get("closed"),
        free_text=all(evaluator.is_free_text(view.evaluations[c.action]) for c in order),
        many_ways=case.get("many_ways", False),
        takes_best=evaluator.takes_best,
    )
    opinions: list[Opinion | None] = []
    if hear and order:
        opinions.append(_opinion(agent, view, order, "first"))
        if needs_second_opinion(view, terms, opinions[0]):
            opinions.append(_opinion(agent, view, order[::-1], "reversed"))
    ruling = rule(view, terms, opinions)
    return _with_synthesis(evaluator, view, ruling, opinions[0] if opinions else None)


def _with_synthesis(
    evaluator: Evaluator, view: DebateView, ruling: Ruling, opinion: Opinion | None
) -> tuple[Ruling, dict[str, Evaluation]]:
    """Put the consolidator's wording in the place of the winner's, if the verifier passes it."""
    winner = ruling["action"]
    if not (winner and opinion and opinion.choice and opinion.choice.action == winner):
        return ruling, {}
    if not (opinion.synthesis and evaluator.is_open(winner)):
        return ruling, {}
    if (text := evaluator.reworded(winner, opinion.synthesis)) == winner:
        return ruling, {}
    evaluation, key = evaluator.examine(text), view.evaluations[winner]["key"]
    if evaluation["veto"] or view.key(text) not in (None, view.key(winner)):
        return ruling, {}
    standing = text if ruling["standing"] == winner else ruling["standing"]
    rewritten: Ruling = {**ruling, "action": text, "standing": standing, "rewritten": True}
    return rewritten, {text: {**evaluation, "key": key}}


def _follows_failure(case: DecisionInput, *, has_goal: bool) -> bool:
    """A step is decided again after a failed check, or a way to a goal is tried again."""
    if case["purpose"] == "dispute":
        return "objections" not in case
    return has_goal and bool(case.get("notes")) and not case.get("earlier")


def _opinion(
    agent: Agent, view: DebateView, order: Sequence[Candidate], tag: str
) -> Opinion | None:
    evaluator, run = agent.evaluator, agent.run
    labelled = {label(place): candidate for place, candidate in enumerate(order)}
    ids = [objection["id"] for objection in view.live_objections()]
    fields = {"reasoning": TEXT, "choice": one_of([*labelled, "none"])}
    fields |= {"upheld": array(one_of(ids), len(ids))} if ids else {}
    duties = [instructions.RULE]
    if (
        tag == "first"
        and run.trusts_consolidator
        and any(evaluator.is_open(c.action) for c in order)
    ):
        fields["synthesis"] = optional_action(evaluator)
        duties.append(instructions.SYNTHESISE)
    fixed = opening(_system(evaluator, run, *duties), _lessons(evaluator, run))
    parts = dossier(evaluator, run, view, order)
    data = agent.ask(f"rule {tag}", fixed, parts, record("ruling", **fields)).data or {}
    choice, named = text_of(data, "choice"), data.get("upheld")
    if choice != "none" and choice not in labelled:
        return None
    upheld = tuple(name for name in ids if isinstance(named, list) and name in named)
    synthesis = action_in(evaluator, data.get("synthesis")) if "synthesis" in fields else ""
    return Opinion(labelled.get(choice), upheld, text_of(data, "reasoning"), synthesis)


def _system(evaluator: Evaluator, run: Run, *duties: instructions.Instruction) -> str:
    profile = run.profile("consolidator")
    rules, own = evaluator.rules_for(profile), run.own_prompt("consolidator", evaluator.rules)
    told = f"The workers were told: {run.told(evaluator.role, rules)}"
    if own or profile.needs_examples:
        told = run.policy(evaluator.role)
    duty = "\n".join(duty.for_model(profile) for duty in duties)
    return "\n\n".join(
        filter(None, [own or instructions.CONSOLIDATOR.for_model(profile), told, duty])
    )


def _lessons(evaluator: Evaluator, run: Run) -> Iterator[tuple[str, dict[str, Any]]]:
    """The user's examples. The right label alternates, so that no position is taught."""
    for number, example in enumerate(run.own_examples["consolidator"]):
        right, wrong = ("B", "A") if example.mistake and number % 2 == 0 else ("A", "B")
        shown = {right: example.action, wrong: example.mistake}
        lines = [f"{name}: {evaluator.show(shown[name])}" for name in "AB" if shown[name]]
        reply: dict[str, Any] = {"reasoning": example.reasoning or example.flaw, "choice": right}
        if example.mistake:
            lines.append(f"O1a by D1 against {wrong}: {example.flaw} It offers {right}.")
            reply["upheld"] = ["O1a"]
        yield "\n".join([example.situation, *lines]), reply


def _order(evaluator: Evaluator, view: DebateView) -> list[Candidate]:
    """The strongest candidates, shuffled. Alternatives come before lone votes when some must go.

    The one that stands is first or last, so that in one of the two orders a judge who goes by
    position chooses it.
    """
    candidates, standing = view.candidates(), view.standing(evaluator.case["margin"])
    if standing is None or len(candidates) == 1:
        return candidates
    rivals = sorted(
        (c for c in candidates if c != standing), key=lambda c: (c.proposed, -c.support)
    )
    rivals, draw = rivals[: SHOWN_CANDIDATES - 1], random.Random(evaluator.case["id"])
    draw.shuffle(rivals)
    return [standing, *rivals] if draw.random() < 0.5 else [*rivals, standing]


def preferred(run: Run, decision: str, tag: str, matter: str, pair: tuple[str, str]) -> int | None:
    """The place of the better of two replies, asked in both orders. None if the order mattered."""
    rules = "You are the consolidator. Say which of two replies does the task better."
    schema = record("preference", better=one_of("AB"))
    fixed = opening("\n".join(filter(None, [run.told("consolidator", rules), run.policy()])), ())

    def choice(order: tuple[int, int]) -> int | None:
        shown = (f"Reply {name}:\n{pair[place]}\n" for name, place in zip("AB", order, strict=True))
        messages = prompt(fixed, f"{matter}\n", *shown, "Which is better, A or B?")
        reply = run.sampler.ask(decision, f"{tag} {order[0]}", "consolidator", messages, schema)
        name = (reply.data or {}).get("better")
        return order["AB".index(name)] if name in ("A", "B") else None

    first, second = run.sampler.gateway.gather([partial(choice, o) for o in ((0, 1), (1, 0))])
    return first if first == second else None
