"""One decision, replayed as a conversation."""

from collections.abc import Callable, Iterator
from typing import Any

from ...engine.domain.base import Domain
from ...jobs.rows.tabular import RowDomain
from ...state.debate import WORLD_MODEL, Objection
from ...state.errors import InputError
from ...storage.texts import unpacked
from .stored import StoredRun, step_of
from .turn import Turn, turn
from .vote_turns import label_turns, vote_turns

DEBATES = {
    "plan": "The plan",
    "waypoints": "A split into subgoals",
    "step": "The debate",
    "dispute": "The step decided again",
}


def decision(run: StoredRun, number: int, domain: Domain[Any]) -> dict[str, Any]:
    """A step of the result, or the one that the run stopped at, with each debate about it."""
    entries = [(key, e) for key, e in run.log_backwards() if _is_about(e, number)][::-1]
    entries = [(key, unpacked(entry, run.journal)) for key, entry in entries]
    found = next((step for step in run.steps_backwards() if step[0] <= number), None)
    if found is None or found[0] != number:
        if not entries:
            steps = f"steps 1 to {run.step_count:,}" if run.step_count else "no steps"
            raise InputError(f"--step cannot be {number}; the run has {steps}.")
        told = {"step": number, "action": None, "situation": None, "turns": [], "labels": []}
        return {**told, "debates": [debate(entry, domain) for _, entry in entries]}
    record = found[1]
    ballot = unpacked(record.ballot or {}, run.journal)
    told = {**run.line(*found), "assumptions": record.assumptions, "problem": record.problem}
    if isinstance(domain, RowDomain) and domain.stages:
        held = [talk for part in run.parts() for talk in _in_stage(part, number, domain)]
        labels = list(label_turns(run, number))
        return {**told, "situation": None, "turns": [], "labels": labels, "debates": held}
    return {
        **told,
        "situation": ballot.get("situation"),
        "turns": [] if record.debate else list(vote_turns(run, number, domain)),
        "labels": list(label_turns(run, number)),
        "debates": [debate(entry, domain, decided=key == record.debate) for key, entry in entries],
    }


def _in_stage(part: StoredRun, number: int, domain: RowDomain) -> Iterator[dict[str, Any]]:
    """What was said of a row in one pass."""
    if part.stage is None or number - 1 not in part.rows[: part.step_count]:
        return
    stage = domain.stages[part.stage]
    own = decision(part, part.rows.index(number - 1) + 1, stage.domain)
    own["turns"] += [said for said in own["labels"] if said["speaker"] == "Precedent"]
    if own["turns"]:
        vote = {"title": part.prefix + stage.task, "step": number, "kind": "stage"}
        yield {**vote, "decided": False, "situation": own["situation"], "turns": own["turns"]}
    for held in own["debates"]:
        yield {**held, "title": part.prefix + held["title"], "step": number}


def _is_about(entry: dict[str, Any], number: int) -> bool:
    return entry["kind"] in DEBATES and step_of(entry) == number


def debate(entry: dict[str, Any], domain: Domain[Any], *, decided: bool = False) -> dict[str, Any]:
    """An entry of the log whose kind is in `DEBATES`."""
    return {
        "title": "The contest" if "candidates" in entry else DEBATES[entry["kind"]],
        "step": None if entry["kind"] == "plan" else step_of(entry),
        "situation": entry["situation"],
        "kind": entry["kind"],
        "decided": decided,
        "turns": list(_turns(entry, lambda text: domain.brief(domain.load(text)))),
    }


def _turns(entry: dict[str, Any], brief: Callable[[str], str]) -> Iterator[Turn]:
    if was := entry.get("was"):
        yield turn("proposal", "Taken before", was, "")
    for action, count in entry.get("earlier", {}).items():
        yield turn("proposal", f"{count} in the vote before", action, "")
    role, seats = "Worker" if entry["kind"] in ("step", "dispute") else "Planner", set()
    for proposal in entry.get("proposals", ()):
        said = [proposal.get("reasoning", "")]
        said += [f"Assumes: {assumption}." for assumption in proposal.get("assumptions", ())]
        said += [f'Relies on "{words}".'] if (words := proposal.get("evidence")) else []
        said += [f"{proposal['confidence']:.0%} sure."] if "confidence" in proposal else []
        said += [f"Thrown away: {proposal['flag']}"] if "flag" in proposal else []
        speaker = f"{role} {proposal['seat'] + 1}" + ", again" * (proposal["seat"] in seats)
        seats.add(proposal["seat"])
        yield turn("proposal", speaker, proposal["action"], *said)
    for candidate in entry.get("candidates", ()):
        who = "Kept" if candidate["kept"] else "Lost"
        yield turn(
            "diff",
            who + f", given {candidate['votes']} times" * (candidate["votes"] > 1),
            None,
            candidate["diff"],
        )
        yield turn("verdict", "Verifier", None, candidate["verdict"])
    for objection in entry.get("objections", ()):
        yield _objection(objection, entry)
    for testimony in entry.get("testimony", ()):
        witness = f"{testimony['to'].capitalize()} {testimony['seat'] + 1}"
        yield turn("question", f"Consolidator, to {witness.lower()}", None, testimony["text"])
        stance = "Withdraws." if testimony.get("withdrawn") else ""
        yield turn("answer", witness, testimony.get("revised"), testimony["answer"], stance)
    for action, evaluation in entry.get("findings", {}).items():
        predicted = evaluation["predicted"]
        if outcome := evaluation.get("forecast") or (predicted and brief(predicted)):
            yield turn("prediction", "World model", action, outcome)
        fault = evaluation["veto"] or evaluation.get("breaks")
        verdict = "Vetoed" if evaluation["veto"] else "Breaks an invariant"
        yield turn("verdict", "Verifier", action, f"{verdict}: {fault}" if fault else "Allowed.")
    ruling, counts = entry["ruling"], sorted(entry["votes"].values(), reverse=True)
    reason = f"{ruling['reason'][:1].upper()}{ruling['reason'][1:]}."
    votes = f"Votes: {'-'.join(map(str, [*counts, 0][: max(2, len(counts))]))}." if counts else ""
    yield turn("ruling", "Ruling", ruling["action"], reason, votes, *ruling.get("dissent", ()))


def _objection(objection: Objection, entry: dict[str, Any]) -> Turn:
    name, seat = objection["id"], objection["seat"]
    said = [objection["flaw"]]
    said += [f'Quotes "{objection["quote"]}".'] if objection["quote"] else []
    said += [f"Expects `{objection['check']}`."] if objection["check"] else []
    said += [f"Offers `{objection['alternative']}`."] if objection["alternative"] else []
    said += [f"Dropped: {entry['refuted'][name]}."] if name in entry["refuted"] else []
    said += ["Upheld."] if name in entry["ruling"]["upheld"] else []
    speaker = "World model" if seat == WORLD_MODEL else f"Advocate {seat + 1}"
    return turn("objection", speaker, objection["against"], *said)
