"""Writes a debate out for its critics: the candidates for an advocate, all of it for the judge."""

from collections.abc import Callable, Sequence
from functools import partial

from ...state.context_window import excerpt
from ...state.debate import WORLD_MODEL, Candidate, DebateView, Proposal
from ...state.prompts import Role
from ..domain.evaluator import Evaluator
from ..runtime.run import Run
from .prompts import for_critic, label
from .verifier import cited, evidence_of

SHOWN_CANDIDATES = 8
_SHOWN_REASONS = 3
_SHOWN_TESTIMONY = 12


def listing(evaluator: Evaluator, run: Run, view: DebateView) -> dict[str, str]:
    """The workers' candidates as an advocate sees them, by action. No worker is named."""
    cut, shown = _shortener(evaluator, run, view, "advocate"), dict[str, str]()
    most = 1 if run.profile("advocate").needs_examples else _SHOWN_REASONS
    for candidate in [c for c in view.candidates() if c.proposed][:SHOWN_CANDIDATES]:
        backers = view.backers(candidate.action)
        said = (_statement(evaluator, run, view, p, candidate) for p in backers)
        reasons = [f"  A worker: {cut(own)}" for own in dict.fromkeys(said) if own][:most]
        shown[candidate.action] = "\n".join([*_heading(evaluator, view, candidate), *reasons])
    return shown


def dossier(
    evaluator: Evaluator, run: Run, view: DebateView, order: Sequence[Candidate]
) -> list[str]:
    """The consolidator's prompt: the case, the candidates in this order, and all that was said."""
    cut, lines = _shortener(evaluator, run, view, "consolidator"), list[str]()
    labels = {candidate.key: label(place) for place, candidate in enumerate(order)}

    def label_of(action: str | None) -> str | None:
        return labels.get(view.key(action) or "")

    for candidate in order:
        shown, *outcome = _heading(evaluator, view, candidate)
        lines += [f"{labels[candidate.key]}: {shown}", *outcome]
        for p in view.backers(candidate.action)[:_SHOWN_REASONS]:
            lines.append(
                f"  W{p['seat'] + 1}: {cut(_statement(evaluator, run, view, p, candidate))}"
            )
    vetoed = [(action, own["veto"]) for action, own in view.evaluations.items() if own["veto"]]
    lines += [f"Vetoed: `{evaluator.show(action)}`: {veto}" for action, veto in vetoed[:3]]
    for objection in view.live_objections():
        if against := label_of(objection["against"]):
            said = [objection["flaw"], *evidence_of(evaluator, objection, view, run.header)]
            said = [*map(cut, said)]
            if (offered := label_of(objection["alternative"])) not in (None, against):
                said.append(f"It offers {offered}.")
            agent = objection["seat"]
            source = "the world model" if agent == WORLD_MODEL else f"D{agent + 1}"
            lines.append(f"{objection['id']} by {source} against {against}: {' '.join(said)}")
    for testimony in view.testimony[-_SHOWN_TESTIMONY:]:
        name = f"{'W' if testimony['to'] == 'worker' else 'D'}{testimony['seat'] + 1}"
        backs = label_of(testimony.get("revised"))
        stance = "Withdraws." if testimony.get("withdrawn") else f"Backs {backs}." if backs else ""
        lines += [
            f"Asked {name}: {cut(testimony['text'])}",
            f"  {cut(testimony['answer'])} {stance}",
        ]
    return for_critic(run.window, evaluator.case, *lines)


def _heading(evaluator: Evaluator, view: DebateView, candidate: Candidate) -> list[str]:
    """A candidate's action, and what the world model says would follow."""
    outcome = evaluator.outcome(view.evaluations[candidate.action])
    return [evaluator.show(candidate.action), *([f"  gives {outcome}"] if outcome else [])]


def _statement(
    evaluator: Evaluator, run: Run, view: DebateView, proposal: Proposal, candidate: Candidate
) -> str:
    """What a worker said for a candidate, with its quotation looked up."""
    action, said = proposal["action"] or "", [proposal.get("reasoning", "")]
    if action != candidate.action and evaluator.may_mean_same(action, candidate.action):
        said.append(f"Its own wording: {evaluator.show(action)}")
    said += [f"Assumes: {assumption}" for assumption in proposal.get("assumptions", ())]
    if words := proposal.get("evidence"):
        found = cited(evaluator, words, view, run.header)
        said.append(found or f'Relies on "{words}", which the machine did not find in the sources.')
    if "confidence" in proposal:
        said.append(f"({proposal['confidence']:.0%} sure)")
    return " ".join(filter(None, said))


def _shortener(
    evaluator: Evaluator, run: Run, view: DebateView, role: Role
) -> Callable[[str], str]:
    """Cuts one statement to its share of the room that the case and the documents leave."""
    statements = len(view.proposals) + 2 * (len(view.objections) + len(view.testimony))
    share = run.window.room_for_critic(evaluator.case["situation"]) // max(1, statements)
    return partial(excerpt, tokens=max(64, min(run.profile(role).argument_tokens, share)))
