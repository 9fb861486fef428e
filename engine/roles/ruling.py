"""Turns the consolidator's opinions into a ruling: what is upheld, and when a vote is overruled."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...state.debate import LEAST_CONFIDENCE, WORLD_MODEL, Candidate, DebateView, Objection, Ruling

# The advocates whose objections must be upheld to overrule a won vote.
SEVERAL = 2


@dataclass(frozen=True)
class Opinion:
    """One reply of the consolidator. No candidate means that it rejects them all."""

    choice: Candidate | None
    upheld: tuple[str, ...]
    reasoning: str = ""
    synthesis: str = ""  # its own wording of the choice, for an open answer


@dataclass(frozen=True)
class Terms:
    """What a ruling depends on, besides what was said in the debate."""

    margin: int
    is_trusted: bool = True  # the consolidator
    follows_failure: bool = False  # a machine check has failed, and will judge the outcome again
    is_vote: bool = True  # false for another agent's call, which only stands if nothing is upheld
    free_text: bool = False  # wordings may all differ and all be right, so a lone vote can stand
    many_ways: bool = False  # several actions may be right, so any tie can stand
    takes_best: bool = False  # a tie can stand too, unless no two samples agree


def needs_second_opinion(view: DebateView, terms: Terms, first: Opinion | None) -> bool:
    """Whether a reply in the reverse order could change the ruling."""
    standing = view.standing(terms.margin)
    if first is None or standing is None:
        return False
    if first.choice == standing:
        if view.is_won(terms.margin) or (view.weights and terms.takes_best):
            return False
        return standing.support > 1 or not terms.free_text
    return _may_overrule(view, terms, standing, [first])


def rule(view: DebateView, terms: Terms, opinions: Sequence[Opinion | None]) -> Ruling:
    """Turn the consolidator's replies (None where red-flagged) into the ruling."""
    standing = view.standing(terms.margin)
    if standing is None:
        reasons = "; ".join(view.refusals()[:3]) or "none was proposed"
        return _ruling(None, None, f"no candidate survived ({reasons})")
    given = [opinion for opinion in opinions if opinion]
    is_steady = len(given) == 2 and given[0].choice == given[1].choice
    is_alike = is_steady or _rejects_for_wordings(view, terms, standing, given)
    if is_alike and _may_overrule(view, terms, standing, given):
        ruling = _overrule(view, terms, standing, given, is_steady=is_steady)
    else:
        ruling = _stand(view, terms, standing, is_chosen=is_steady and given[0].choice == standing)
        if ruling["action"] is not None:
            ruling = _with_dissent(ruling, view, terms, standing, given)
    if (sure := view.stated_confidence(ruling["action"])) is not None and sure < LEAST_CONFIDENCE:
        ruling["agreed"], ruling["unsure"] = False, sure
    backing = (o for o in given if (o.choice and o.choice.action) == ruling["action"])
    if reasoning := next((opinion.reasoning for opinion in backing), ""):
        ruling["opinion"] = reasoning
    return ruling


def _with_dissent(
    ruling: Ruling, view: DebateView, terms: Terms, standing: Candidate, given: Sequence[Opinion]
) -> Ruling:
    """The ruling for a candidate that stands, with all that was said against it."""
    upheld = _upheld(view, standing, given)
    said = ((o in upheld, o["flaw"]) for o in view.objections_to(standing))
    dissent = [
        f"{'Upheld objection' if is_upheld else 'Objection'} to `{standing.action}`: {flaw}"
        for is_upheld, flaw in dict.fromkeys(said)
    ]
    if given and (first := given[0]).choice != standing:
        wish = f"preferred `{first.choice.action}`" if first.choice else "found no answer right"
        said = f"The consolidator {wish}, which was not enough to overrule the vote."
        ruling["preferred"] = f"{said} {first.reasoning}".strip()
        dissent.append(ruling["preferred"])
    others = (o["id"] for o in view.live_objections() if o not in view.objections_to(standing))
    against_rivals = [name for name in others if given and all(name in o.upheld for o in given)]
    if against_rivals:
        ruling["upheld_of_rivals"] = against_rivals
    return {
        **ruling,
        "agreed": ruling["agreed"] and not upheld,
        "won": view.is_won(terms.margin),
        "upheld": [objection["id"] for objection in upheld],
        "dissent": dissent,
    }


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
    rivals = [candidate for candidate in view.candidates() if candidate != standing]
    if view.weighed(standing) in map(view.weighed, rivals):
        if terms.many_ways or (terms.takes_best if standing.support > 1 else terms.free_text):
            return _ruling(standing, standing, "the vote was tied, and it was proposed first")
        return _ruling(None, standing, "the vote was tied, and the consolidator did not settle it")
    if any(rival.support >= standing.support for rival in rivals) and view.weights:
        return _ruling(standing, standing, "the vote was split, and the critics received it best")
    return _ruling(standing, standing, "it had the most support, but no quorum")


def _rejects_for_wordings(
    view: DebateView, terms: Terms, standing: Candidate, opinions: Sequence[Opinion]
) -> bool:
    """Whether both opinions choose what an upheld objection offers, each in another wording."""
    offered = {view.key(o["alternative"]) for o in _upheld(view, standing, opinions)}
    chosen = [opinion.choice for opinion in opinions]
    is_offered = all(c and c != standing and c.key in offered for c in chosen)
    return terms.free_text and len(chosen) == 2 and is_offered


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
    is_level = choice is not None and view.weighed(choice) >= view.weighed(standing)
    if not terms.is_trusted:
        return not is_won and is_level and choice is not None and choice.votes >= standing.votes
    if terms.follows_failure:
        return each_upholds or (choice is not None and choice.support >= standing.support + is_won)
    # A rival against which an objection is upheld too is no better.
    if len(objectors) >= SEVERAL and not (choice and _upheld(view, choice, opinions)):
        return True
    if is_won:
        # Questioning has turned its own workers: all of them, or most with an advocate's backing.
        is_turned = choice is not None and choice.support > max(1, standing.support)
        return is_turned and (bool(objectors) or not standing.support)
    # Where the advocates have weighed the votes, one objection has been counted already.
    return is_level or (each_upholds and len(view.weights) < SEVERAL)


def _overrule(
    view: DebateView,
    terms: Terms,
    standing: Candidate,
    opinions: Sequence[Opinion],
    *,
    is_steady: bool,
) -> Ruling:
    choice, upheld = opinions[0].choice, _upheld(view, standing, opinions[:1])
    flaws = "; ".join(dict.fromkeys(objection["flaw"] for objection in upheld))
    if choice is None:
        ruling = _ruling(None, standing, f"the consolidator rejected every candidate ({flaws})")
    else:
        how = "chose it in both orders" if is_steady else "twice rejected the workers' answer"
        reason = f"the consolidator {how}{f' ({flaws})' if flaws else ''}"
        is_computed = any(objection["seat"] == WORLD_MODEL for objection in upheld)
        is_backed = bool(upheld) or (choice.support > 1 and not view.is_won(terms.margin))
        agreed = is_computed or (terms.is_trusted and is_steady and is_backed)
        ruling = _ruling(choice, standing, reason, agreed=agreed)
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
