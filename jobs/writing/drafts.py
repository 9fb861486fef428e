"""Decides one part of a text.

Workers write drafts, and the checks veto those that fail. A rival replaces a draft only if the
consolidator prefers it in both orders, and an advocate's objection counts only if it quotes the
draft.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ...engine.deciders.cascade import Decision, NextStep
from ...engine.roles.consolidator import preferred
from ...engine.roles.ruling import undebated
from ...engine.runtime.run import Run
from ...state.debate import Evaluation, Objection, Proposal
from ...state.escalation import DeciderName
from ...state.prompts import Speaker
from ...state.quotes import find_quote
from ...storage.records import StepRecord
from . import prompts

# Times that each worker may write a part, while no draft passes the checks.
TRIES = 4


@dataclass(slots=True)
class TextPart(NextStep):
    """A step that writes one part of a text."""

    words: int = 0
    faults: Callable[[str], list[str]] = lambda text: []
    outcome: Callable[[str], str] = str  # the belief after a draft


@dataclass
class DraftSession:
    """The drafts of one part, and the objections to them."""

    part: TextPart
    run: Run
    faults: dict[str, list[str]] = field(default_factory=dict)  # by draft
    proposals: list[Proposal] = field(default_factory=list)
    objections: list[Objection] = field(default_factory=list)
    refuted: dict[str, str] = field(default_factory=dict)

    @property
    def passing(self) -> list[str]:
        return [text for text, faults in self.faults.items() if not faults]

    @property
    def best(self) -> str:
        return min(self.faults, key=lambda text: len(self.faults[text]), default="")

    @property
    def can_be_judged(self) -> bool:
        """Only the consolidator's opinion ever replaces a draft, and it must see both whole."""
        case, longest = self.part.case, max(self.passing, key=len)
        return self.run.profile("consolidator").trusted_critic and self.run.window.fits(
            case["context"], case["situation"], longest, longest
        )

    def write(self, wave: int, notes: list[str], role: Speaker = "worker") -> list[str]:
        """Ask for one draft for each note. An empty draft stands for an unusable reply."""
        run, part = self.run, self.part
        jobs = [
            partial(
                prompts.draft,
                run,
                part.case,
                f"draft {wave} {agent}",
                agent,
                note,
                part.words,
                role,
            )
            for agent, note in enumerate(notes)
        ]
        replies = run.sampler.gateway.gather(jobs)
        for agent, (text, flag) in enumerate(replies):
            proposal: Proposal = {"seat": agent, "wave": wave, "action": text or None}
            self.proposals.append(proposal if text else {**proposal, "flag": flag})
            run.emit("proposal", worker=agent + 1, action=text)
            if text and self.faults.setdefault(text, part.faults(text)):
                run.emit("veto", reason="; ".join(self.faults[text]))
        return [text for text, _ in replies]

    def fix_note(self, text: str) -> str:
        """The note that tells a worker why its draft was refused."""
        if not text:
            return ""
        faults = "\n".join(self.faults[text])
        return f"\nThis draft was refused:\n{text}\n\n{faults}\nWrite a new one that passes."

    def attack(self, text: str) -> list[Objection]:
        """Ask the advocates, and return the objections whose quotation is in the text."""
        run, agents = self.run, range(self.run.settings.advocates)
        jobs = [partial(prompts.attack, run, self.part.case, agent, text) for agent in agents]
        for agent, raised in enumerate(run.sampler.gateway.gather(jobs)):
            for flaw, quote in raised:
                name, said = f"O{agent + 1}", {"flaw": flaw, "quote": quote}
                self.objections.append(
                    Objection(id=name, seat=agent, against=text, check="", alternative="", **said)
                )
                if not (flaw and find_quote(quote, text)):
                    self.refuted[name] = "its quotation is not in the draft"
            kept = [f'"{q}": {flaw}' for flaw, q in raised if f"O{agent + 1}" not in self.refuted]
            run.emit("critique", advocate=agent + 1, objections=kept)
        return [objection for objection in self.objections if objection["id"] not in self.refuted]

    def is_better(self, rival: str, text: str, tag: str) -> bool:
        case = self.part.case
        matter = f"{case['context']}\n{case['situation']}".strip()
        return preferred(self.run, case["id"], tag, matter, (text, rival)) == 1


class DraftDecider:
    """Chooses a draft. If none passes the checks, the one that fails the fewest stands.

    No two samples of a text agree, so no decision counts as `agreed`.
    """

    def decide(self, step: NextStep, run: Run) -> Decision:
        assert isinstance(step, TextPart)
        session, is_single = DraftSession(step, run), run.settings.strategy == "single"
        texts = [""] * (1 if is_single else run.settings.workers)
        for wave in range(1 if is_single else TRIES):
            texts = session.write(wave, [session.fix_note(text) for text in texts])
            if session.passing:
                break
        decided_by: DeciderName = "light" if is_single else "vote"
        if not session.passing and run.has_expert:
            session.write(TRIES, [session.fix_note(session.best)], "expert")
            decided_by = "expert" if session.passing else decided_by
        text, reason, upheld = session.best, "it is the first draft that passes the checks", []
        if not text:
            flags = dict.fromkeys(proposal.get("flag", "") for proposal in session.proposals)
            return Decision(
                StepRecord("", decided_by), problem=f"no draft was usable ({'; '.join(flags)})"
            )
        if not session.passing:
            reason = "no draft passes the checks, and this one fails the fewest"
        elif run.repairs and decided_by != "expert" and session.can_be_judged:
            decided_by, (text, reason, upheld) = "debate", _debated(session)
        run.emit("ruling", reason=reason)
        evaluation = Evaluation(key=text, predicted=step.outcome(text), summary="", veto=None)
        return Decision(
            StepRecord(text, decided_by),
            evaluation,
            debate=_transcript(session, text, reason, upheld),
        )


def _debated(session: DraftSession) -> tuple[str, str, list[str]]:
    """The draft that stands, why, and the objections that changed it."""
    text, *rivals = session.passing
    for place, rival in enumerate(rivals):
        text = rival if session.is_better(rival, text, f"rival {place}") else text
    if not session.run.profile("advocate").trusted_critic:
        return text, "no draft was preferred to it", []
    if not (objections := session.attack(text)):
        return text, "no draft was preferred to it, and no objection quotes it", []
    flaws = "\n".join(f'"{o["quote"]}": {o["flaw"]}' for o in objections)
    note = f"\nDraft:\n{text}\n\nIts flaws:\n{flaws}\nMend these, and keep the rest."
    (revised,) = session.write(TRIES + 1, [note])
    if (
        revised != text
        and revised in session.passing
        and session.is_better(revised, text, "revision")
    ):
        return revised, "the revision was preferred in both orders", [o["id"] for o in objections]
    return text, "the revision did not both pass the checks and win in both orders", []


def _transcript(session: DraftSession, text: str, reason: str, upheld: list[str]) -> dict[str, Any]:
    """The session in the form of a debate's transcript, for the log."""
    case = session.part.case
    evaluations = {
        draft: Evaluation(key=draft, predicted=None, summary="", veto="; ".join(faults) or None)
        for draft, faults in session.faults.items()
    }
    return {
        **{key: case[key] for key in ("purpose", "belief", "situation")},
        "proposals": session.proposals,
        "objections": session.objections,
        "refuted": session.refuted,
        "testimony": [],
        "findings": evaluations,
        "votes": {},
        "assumptions": [],
        "ruling": {**undebated(text, "debate", reason, agreed=False), "upheld": upheld},
    }
