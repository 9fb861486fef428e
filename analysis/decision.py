"""One decision, replayed as a conversation."""

from collections.abc import Callable, Iterator
from typing import Any

from typing_extensions import TypedDict

from ..domains.base import Domain
from ..journal.records import StepRecord
from ..state.debate import WORLD_MODEL, Objection
from ..state.errors import InputError
from ..state.values import to_json
from .stored import StoredRun, step_of

DEBATES = {
    "plan": "The plan",
    "waypoints": "A split into subgoals",
    "step": "The debate",
    "dispute": "The step decided again",
}


class Turn(TypedDict):
    """`kind` is proposal, objection, question, answer, prediction, verdict or ruling."""

    kind: str
    speaker: str
    action: str | None  # the action that it puts forward, or is about
    text: str


def decision(run: StoredRun, number: int, domain: Domain[Any]) -> dict[str, Any]:
    """A step of the result, or the one that the run stopped at, with each debate about it."""
    entries = [(key, e) for key, e in run.log_backwards() if _is_about(e, number)][::-1]
    found = next((step for step in run.steps_backwards() if step[0] <= number), None)
    if found is None or found[0] != number:
        if not entries:
            steps = f"steps 1 to {run.step_count:,}" if run.step_count else "no steps"
            raise InputError(f"--step cannot be {number}; the run has {steps}.")
        told = {"step": number, "action": None, "situation": None, "turns": []}
        return {**told, "debates": [debate(entry, domain) for _, entry in entries]}
    record = found[1]
    ballot = record.ballot or {}
    return {
        **run.line(*found),
        "assumptions": record.assumptions,
        "problem": record.problem,
        "situation": ballot.get("situation"),
        "turns": [] if record.debate else list(_count(run, number, record, domain)),
        "debates": [debate(entry, domain, decided=key == record.debate) for key, entry in entries],
    }


def _is_about(entry: dict[str, Any], number: int) -> bool:
    return entry["kind"] in DEBATES and step_of(entry) == number


def _count(run: StoredRun, number: int, record: StepRecord, domain: Domain[Any]) -> Iterator[Turn]:
    ballot = record.ballot or {}
    reasons, vetoes = ballot.get("reasons", {}), ballot.get("vetoes", {})
    for place, sample in enumerate(ballot.get("samples", ()), 1):
        text = f"Thrown away: {sample}" if isinstance(sample, str) else to_json(sample)
        yield _turn("proposal", f"Sample {place}", None, text)
    votes = record.votes or ({} if record.problem or record.by_user else {record.action: 1})
    for action, count in {**record.answers, **votes}.items():
        speaker = f"{count} workers" if count > 1 else "1 worker"
        yield _turn("proposal", speaker, action, reasons.get(action, ""))
    for action, why in vetoes.items():
        yield _turn("verdict", "Verifier", action, f"Vetoed: {why}")
    if record.problem:
        yield _turn("ruling", "Vote", None, f"Set aside: {record.problem}")
        return
    after = domain.brief(domain.load(run.belief_after(number, domain)))
    yield _turn(
        "prediction", "Call" if record.seen else "World model", record.action, record.seen or after
    )
    if record.by_user:
        yield _turn("ruling", "User", record.action, "The user gave this action.")
    else:
        how = f"It led by {record.margin}." if record.votes else "One sample, with no vote."
        yield _turn("ruling", "Vote", record.action, how)


def debate(entry: dict[str, Any], domain: Domain[Any], *, decided: bool = False) -> dict[str, Any]:
    """An entry of the log whose kind is in `DEBATES`."""
    return {
        "title": DEBATES[entry["kind"]],
        "step": None if entry["kind"] == "plan" else step_of(entry),
        "situation": entry["situation"],
        "kind": entry["kind"],
        "decided": decided,
        "turns": list(_turns(entry, lambda text: domain.brief(domain.load(text)))),
    }


def _turns(entry: dict[str, Any], brief: Callable[[str], str]) -> Iterator[Turn]:
    if was := entry.get("was"):
        yield _turn("proposal", "Taken before", was, "")
    for action, count in entry.get("earlier", {}).items():
        yield _turn("proposal", f"{count} in the vote before", action, "")
    role, seats = "Worker" if entry["kind"] in ("step", "dispute") else "Planner", set()
    for proposal in entry.get("proposals", ()):
        said = [proposal.get("reasoning", "")]
        said += [f"Assumes: {assumption}." for assumption in proposal.get("assumptions", ())]
        said += [f'Relies on "{words}".'] if (words := proposal.get("evidence")) else []
        said += [f"{proposal['confidence']:.0%} sure."] if "confidence" in proposal else []
        said += [f"Thrown away: {proposal['flag']}"] if "flag" in proposal else []
        speaker = f"{role} {proposal['seat'] + 1}" + ", again" * (proposal["seat"] in seats)
        seats.add(proposal["seat"])
        yield _turn("proposal", speaker, proposal["action"], *said)
    for objection in entry.get("objections", ()):
        yield _objection(objection, entry)
    for testimony in entry.get("testimony", ()):
        witness = f"{testimony['to'].capitalize()} {testimony['seat'] + 1}"
        yield _turn("question", f"Consolidator, to {witness.lower()}", None, testimony["text"])
        stance = "Withdraws." if testimony.get("withdrawn") else ""
        yield _turn("answer", witness, testimony.get("revised"), testimony["answer"], stance)
    for action, finding in entry.get("findings", {}).items():
        predicted = finding["predicted"]
        if outcome := finding.get("forecast") or (predicted and brief(predicted)):
            yield _turn("prediction", "World model", action, outcome)
        fault = finding["veto"] or finding.get("breaks")
        verdict = "Vetoed" if finding["veto"] else "Breaks an invariant"
        yield _turn("verdict", "Verifier", action, f"{verdict}: {fault}" if fault else "Allowed.")
    ruling, counts = entry["ruling"], sorted(entry["votes"].values(), reverse=True)
    reason = f"{ruling['reason'][:1].upper()}{ruling['reason'][1:]}."
    votes = f"Votes: {'-'.join(map(str, [*counts, 0][: max(2, len(counts))]))}." if counts else ""
    yield _turn("ruling", "Ruling", ruling["action"], reason, votes, *ruling.get("dissent", ()))


def _objection(objection: Objection, entry: dict[str, Any]) -> Turn:
    name, seat = objection["id"], objection["seat"]
    said = [objection["flaw"]]
    said += [f'Quotes "{objection["quote"]}".'] if objection["quote"] else []
    said += [f"Expects `{objection['check']}`."] if objection["check"] else []
    said += [f"Offers `{objection['alternative']}`."] if objection["alternative"] else []
    said += [f"Dropped: {entry['refuted'][name]}."] if name in entry["refuted"] else []
    said += ["Upheld."] if name in entry["ruling"]["upheld"] else []
    speaker = "World model" if seat == WORLD_MODEL else f"Advocate {seat + 1}"
    return _turn("objection", speaker, objection["against"], *said)


def _turn(kind: str, speaker: str, action: str | None, *said: str) -> Turn:
    return {
        "kind": kind,
        "speaker": speaker,
        "action": action,
        "text": " ".join(filter(None, said)),
    }
