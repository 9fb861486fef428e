"""When the consolidator's word counts, and when the vote stands against it."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..state.debate import Candidate, DebateView, Ruling


@dataclass(frozen=True)
class Opinion:
    """One reply of the consolidator. No candidate means that it rejects them all."""

    choice: Candidate | None
    upheld: tuple[str, ...]


def needs_second_opinion(
    view: DebateView, margin: int, first: Opinion | None, *, free_text: bool = False
) -> bool:
    """Whether a reply in the reverse order could change the ruling."""
    standing = view.standing(margin)
    if first is None or standing is None:
        return False
    if first.choice == standing:
        return not view.has_quorum(margin) and (standing.support > 1 or not free_text)
    return _has_grounds(view, margin, standing, first)


def rule(
    view: DebateView,
    margin: int,
    opinions: Sequence[Opinion | None],
    *,
    free_text: bool = False,
    many_ways: bool = False,
) -> Ruling:
    """Turn the consolidator's replies (None where red-flagged) into the ruling.

    Wordings may all differ and all be right, so with `free_text` a lone vote can stand. With
    `many_ways` any tie can.
    """
    standing = view.standing(margin)
    if standing is None:
        reasons = "; ".join(view.refusals()[:3])
        return _ruling(None, None, f"no candidate survived ({reasons})")
    quorum = view.has_quorum(margin)
    steady = _steady(opinions)
    if steady and all(_has_grounds(view, margin, standing, o) for o in steady):
        return _overrule(view, standing, steady[0])

    objections = view.objections_to(standing)
    flaws = dict.fromkeys(objection["flaw"] for objection in objections)
    dissent = [f"Objection to `{standing.action}`: {flaw}" for flaw in flaws]
    if opinions and opinions[0] and opinions[0].choice != standing:
        preferred = f"`{opinions[0].choice.action}`" if opinions[0].choice else "no candidate"
        dissent.append(f"The consolidator preferred {preferred}, without the grounds to overrule.")
    if quorum:
        return _ruling(standing, standing, "it won the vote", agreed=True, dissent=dissent)
    if steady and steady[0].choice == standing:
        reason = "the consolidator chose it in both orders"
        return _ruling(standing, standing, reason, agreed=standing.support > 1, dissent=dissent)
    rivals = [c.support for c in view.candidates() if c != standing]
    if standing.support in rivals and (standing.support > 1 or not free_text) and not many_ways:
        return _ruling(None, standing, "the vote was tied, and the consolidator did not settle it")
    reason = "it had the most support, but no quorum"
    return _ruling(standing, standing, reason, dissent=dissent)


def undebated(action: str | None, rung: str, reason: str, *, agreed: bool) -> Ruling:
    """For a question that a lower rung has settled, or has found to have no answer."""
    return {**_ruling(None, None, reason, agreed=agreed), "action": action, "rung": rung}


def _steady(opinions: Sequence[Opinion | None]) -> list[Opinion]:
    """Both opinions, if the order of the candidates made no difference."""
    given = [opinion for opinion in opinions if opinion is not None]
    return given if len(given) == 2 and given[0].choice == given[1].choice else []


def _has_grounds(view: DebateView, margin: int, standing: Candidate, opinion: Opinion) -> bool:
    if opinion.choice == standing:
        return False
    if any(objection["id"] in opinion.upheld for objection in view.objections_to(standing)):
        return True
    if opinion.choice is None:
        return False
    if view.has_quorum(margin):
        return opinion.choice.support > standing.support
    return opinion.choice.support >= standing.support


def _overrule(view: DebateView, standing: Candidate, opinion: Opinion) -> Ruling:
    upheld = [o for o in view.objections_to(standing) if o["id"] in opinion.upheld]
    flaws = "; ".join(dict.fromkeys(objection["flaw"] for objection in upheld))
    if opinion.choice is None:
        ruling = _ruling(None, standing, f"the consolidator rejected every candidate ({flaws})")
    else:
        reason = f"the consolidator chose it in both orders{f' ({flaws})' if flaws else ''}"
        agreed = bool(upheld) or opinion.choice.support > 1
        dissent = [f"`{standing.action}` was overruled."] if standing.votes > 1 else []
        ruling = _ruling(opinion.choice, standing, reason, agreed=agreed, dissent=dissent)
    return {**ruling, "upheld": [objection["id"] for objection in upheld]}


def _ruling(
    winner: Candidate | None,
    standing: Candidate | None,
    reason: str,
    *,
    agreed: bool = False,
    dissent: Sequence[str] = (),
) -> Ruling:
    return {
        "action": winner.action if winner else None,
        "reason": reason,
        "agreed": agreed,
        "standing": standing.action if standing else None,
        "upheld": [],
        "dissent": list(dissent),
    }
