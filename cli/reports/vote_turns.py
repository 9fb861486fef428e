"""A vote as a conversation, and what the user's labels then made of its answer."""

from collections.abc import Iterator
from typing import Any

from ...engine.domain.base import Domain
from ...sandbox.inspection import assignments
from ...state.cross_check import told
from ...state.tiers import LEARNED
from ...state.values import to_json
from ...storage.records import StepRecord
from .stored import StoredRun, outputs_of, workers_votes
from .turn import Turn, turn


def vote_turns(run: StoredRun, number: int, domain: Domain[Any]) -> Iterator[Turn]:
    record = run.as_given(number)
    if record.decided_by in LEARNED and not record.problem:
        after = domain.brief(domain.load(run.belief_after(number, domain)))
        yield turn("ruling", record.decided_by.capitalize(), record.action, _learned(run, record))
        yield turn("prediction", "World model", record.action, after)
        return
    ballot = record.ballot or {}
    for place, sample in enumerate(ballot.get("samples", ()), 1):
        text = f"Thrown away: {sample}" if isinstance(sample, str) else to_json(sample)
        yield turn("proposal", f"Sample {place}", None, text)
    yield from _workers(record, run.labels.stands_alone)
    for name, text in told(record.channels) if record.channels else ():
        yield turn("proposal", name, None, text)
    for action, why in ballot.get("vetoes", {}).items():
        yield turn("verdict", "Verifier", action, f"Vetoed: {why}")
    expert = assignments(outputs_of(record.expert)) or None
    if record.problem:
        yield turn("ruling", "Vote", None, f"Set aside: {record.problem}")
        return
    if record.decided_by == "expert":
        yield turn("proposal", "Expert", expert or record.action, "It saw none of the votes.")
    after = record.seen or domain.brief(domain.load(run.belief_after(number, domain)))
    yield turn("prediction", "Call" if record.seen else "World model", record.action, after)
    yield turn("ruling", "User" if record.by_user else "Vote", record.action, _how(record))
    if record.audit is not None:
        found = "It differed. The vote stands, in doubt." if record.audit else "It agreed."
        yield turn("proposal", "Expert, in a random audit", expert, found)


def _learned(run: StoredRun, record: StepRecord) -> str:
    if record.decided_by == "memory":
        won, cast = max(record.votes.values(), default=0), sum(record.votes.values())
        votes = f", which had {won} of {cast} votes" * bool(cast)
        return f"No model was asked. It repeats {record.origin or 'an earlier row'}{votes}."
    if record.rule is None:
        return "No model was asked: a classifier that learned from the earlier rows was confident."
    rule = run.state["memory"]["rules"][record.rule - 1]
    checked = "One sample, drawn as an audit, agreed." if record.votes else "No model was asked."
    return f'It follows from rule {record.rule}, for "{rule["subject"]}". {checked}'


def _workers(record: StepRecord, stands_alone: bool) -> Iterator[Turn]:
    """A panel's answers are kept as outputs, which do not tell what it would do to a state."""
    for name, outputs in (record.panel or {}).items():
        if outputs is None:
            yield turn("proposal", name, None, "It gave no usable answer.")
        elif given := outputs_of(outputs):
            yield turn("proposal", name, assignments(given))
    if record.panel and stands_alone:
        return
    ballot, is_sampled = record.ballot or {}, not (record.problem or record.by_user)
    votes = workers_votes(record) if record.votes else {record.action: 1} if is_sampled else {}
    for action, count in {**ballot.get("tries", {}), **votes}.items():
        speaker = f"{count} workers" if count > 1 else "1 worker"
        yield turn("proposal", speaker, action, ballot.get("reasons", {}).get(action, ""))


def _how(record: StepRecord) -> str:
    has_several = len(outputs_of(record.outputs)) > 1
    if record.by_user:
        return "The user gave this action."
    if record.decided_by == "expert":
        kept = " An output on which a whole panel agrees keeps its value." * has_several
        return f"The workers did not settle it, so the expert's answer stands.{kept}"
    if record.panel:
        share = f"{record.votes.get(record.action, 0)} of {len(record.panel)} models gave it"
        weighed = " Their weights decided." * (record.margin <= 0)
        return f"{share}{', on the output with the closest vote' * has_several}.{weighed}"
    return f"It led by {record.margin}." if record.votes else "One sample, with no vote."


def label_turns(run: StoredRun, number: int) -> Iterator[Turn]:
    found = outputs_of(run.as_given(number).outputs)
    if corrected := run.precedents(number):
        was = assignments({name: found[name] for name in corrected})
        said = f"The models gave `{was}`, which your labels correct so on rows like this one."
        yield turn("ruling", "Precedent", assignments(corrected), said)
    if own := run.labels.given.get(number - 1):
        was = assignments(
            {name: found[name] for name in own if found.get(name, own[name]) != own[name]}
        )
        said = f"The models gave `{was}`." if was else "The models gave the same."
        yield turn(
            "ruling",
            "Your label",
            assignments(own),
            said if found else "The models gave no answer.",
        )
