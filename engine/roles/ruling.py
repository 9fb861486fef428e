"""Turns the consolidator's opinions into a ruling: what is upheld, and when a vote is overruled."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...state.debate import WORLD_MODEL, Candidate, DebateView, Objection, Ruling

# The advocates whose objections must be upheld to overrule a won vote.
SEVERAL = 2


@dataclass(frozen=True)
class Opinion:
    """One reply of the consolidator. No candidate means that it rejects them all."""

    choice: Candidate | None
    upheld: tuple[str, ...]


@dataclass(frozen=True)
class Terms:
    """What a ruling depends on, besides what was said in the debate."""

    margin: int
    is_trusted: bool = True  # the consolidator
    follows_failure: bool = False  # a machine check has failed, and will judge the outcome again
    is_vote: bool = True  # false for another agent's call, which only stands if nothing is upheld
    free_text: bool = False  # wordings may all differ and all be right, so a lone vote can stand
    many_ways: bool = False  # several actions may be right, so any tie can stand


def needs_second_opinion(view: DebateView, terms: Terms, first: Opinion | None) -> bool:
    """Whether a reply in the reverse order could change the ruling."""
    standing = view.standing(terms.margin)
    if first is None or standing is None:
        return False
    if first.choice == standing:
        return not view.is_won(terms.margin) and (standing.support > 1 or not terms.free_text)
    return _may_overrule(view, terms, standing, [first])


def rule(view: DebateView, terms: Terms, opinions: Sequence[Opinion | None]) -> Ruling:
    """Turn the consolidator's replies (None where red-flagged) into the ruling."""
    standing = view.standing(terms.margin)
    if standing is None:
        reasons = "; ".join(view.refusals()[:3])
        return _ruling(None, None, f"no candidate survived ({reasons})")
    given, steady = [opinion for opinion in opinions if opinion], _steady(opinions)
    if steady and _may_overrule(view, terms, standing, steady):
        return _overrule(view, terms, standing, steady[0])
    ruling = _stand(view, terms, standing, is_chosen=bool(steady) and steady[0].choice == standing)
    if ruling["action"] is None:
        return ruling
    upheld = _upheld(view, standing, given)
    said = ((o in upheld, o["flaw"]) for o in view.objections_to(standing))
    dissent = [
        f"{'Upheld objection' if is_upheld else 'Objection'} to `{standing.action}`: {flaw}"
        for is_upheld, flaw in dict.fromkeys(said)
    ]
    if opinions and opinions[0] and opinions[0].choice != standing:
        preferred = f"`{opinions[0].choice.action}`" if opinions[0].choice else "no candidate"
        dissent.append(f"The consolidator preferred {preferred}, without the grounds to overrule.")
    ruling["agreed"], ruling["won"] = ruling["agreed"] and not upheld, view.is_won(terms.margin)
    return {**ruling, "upheld": [objection["id"] for objection in upheld], "dissent": dissent}


def undebated(action: str | None, decider: str, reason: str, *, agreed: bool) -> Ruling:
    """For a question that a lower decider has settled, or has found to have no answer."""
    return {**_ruling(None, None, reason, agreed=agreed), "action": action, "rung": decider}


def edited_ruling(given: Ruling, action: str | None) -> Ruling:
    """A ruling with every field, since a person who writes one may give only its action."""
    return {**_ruling(None, None, "a person ruled so", agreed=True), **given, "action": action}


def _stand(view: DebateView, terms: Terms, standing: Candidate, *, is_chosen: bool) -> Ruling:
    """The ruling for a candidate that was not overruled."""
    if view.has_quorum(terms.margin):
        return _ruling(standing, standing, "it won the vote", agreed=True)
    if is_chosen:
        reason = "the consolidator chose it in both orders"
        return _ruling(standing, standing, reason, agreed=terms.is_trusted and standing.support > 1)
    if view.is_won(terms.margin):
        return _ruling(standing, standing, "it won the vote, and later samples were divided")
    is_tied = standing.support in [c.support for c in view.candidates() if c != standing]
    if is_tied and (standing.support > 1 or not terms.free_text) and not terms.many_ways:
        return _ruling(None, standing, "the vote was tied, and the consolidator did not settle it")
    return _ruling(standing, standing, "it had the most support, but no quorum")


def _steady(opinions: Sequence[Opinion | None]) -> list[Opinion]:
    """Both opinions, if the order of the candidates made no difference."""
    given = [opinion for opinion in opinions if opinion is not None]
    return given if len(given) == 2 and given[0].choice == given[1].choice else []


def _upheld(view: DebateView, standing: Candidate, opinions: Sequence[Opinion]) -> list[Objection]:
    """The objections to a candidate that each of the opinions upholds."""
    objections = view.objections_to(standing) if opinions else []
    return [o for o in objections if all(o["id"] in opinion.upheld for opinion in opinions)]


def _may_overrule(
    view: DebateView, terms: Terms, standing: Candidate, opinions: Sequence[Opinion]
) -> bool:
    """Whether opinions that make the same choice have the grounds for it."""
    choice = opinions[0].choice
    if choice == standing:
        return False
    objectors = {objection["seat"] for objection in _upheld(view, standing, opinions)}
    each_upholds = all(_upheld(view, standing, [opinion]) for opinion in opinions)
    if not terms.is_vote:
        return each_upholds
    offers = (o["alternative"] for o in view.objections_to(standing) if o["seat"] == WORLD_MODEL)
    if WORLD_MODEL in objectors and choice and choice.key in map(view.key, offers):
        return True
    is_won = view.is_won(terms.margin)
    if not terms.is_trusted:
        return not is_won and choice is not None and choice.votes >= standing.votes
    if is_won and not terms.follows_failure:
        return len(objectors) >= SEVERAL
    return each_upholds or (choice is not None and choice.support >= standing.support + is_won)


def _overrule(view: DebateView, terms: Terms, standing: Candidate, opinion: Opinion) -> Ruling:
    upheld = _upheld(view, standing, [opinion])
    flaws = "; ".join(dict.fromkeys(objection["flaw"] for objection in upheld))
    if opinion.choice is None:
        ruling = _ruling(None, standing, f"the consolidator rejected every candidate ({flaws})")
    else:
        reason = f"the consolidator chose it in both orders{f' ({flaws})' if flaws else ''}"
        is_computed = any(objection["seat"] == WORLD_MODEL for objection in upheld)
        agreed = is_computed or (terms.is_trusted and (bool(upheld) or opinion.choice.support > 1))
        ruling = _ruling(opinion.choice, standing, reason, agreed=agreed)
        ruling["dissent"] = [f"`{standing.action}` was overruled."] if standing.votes > 1 else []
    return {**ruling, "upheld": [objection["id"] for objection in upheld]}


def _ruling(
    winner: Candidate | None, standing: Candidate | None, reason: str, *, agreed: bool = False
) -> Ruling:
    return {
        "action": winner.action if winner else None,
        "reason": reason,
        "agreed": agreed,
        "standing": standing.action if standing else None,
        "upheld": [],
        "dissent": [],
    }
