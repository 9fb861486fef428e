"""A text's decider: checks veto, advocates quote, and a rival must win in both orders."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ...engine.deciders.cascade import Decision, NextStep
from ...engine.deciders.deciders import StepDecider
from ...engine.roles.comparison import preferred
from ...engine.roles.ruling import undebated
from ...engine.runtime.run import Run
from ...state.debate import Evaluation, Objection, Proposal
from ...state.prompts import Speaker
from ...state.tiers import DeciderName
from ...storage.records import StepRecord
from . import prompts

# Times that each worker may write a part, while no draft passes the checks.
TRIES = 4


@dataclass(slots=True)
class Part(NextStep):
    words: int = 0
    faults: Callable[[str], list[str]] = lambda text: []
    outcome: Callable[[str], str] = str  # the belief after a draft


@dataclass
class DraftSession:
    """All that is said about one part."""

    part: Part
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
        """One draft for each note. An empty one stands for a reply that could not be used."""
        run, part = self.run, self.part
        jobs = [
            partial(
                prompts.draft, run, part.case, f"draft {wave} {seat}", seat, note, part.words, role
            )
            for seat, note in enumerate(notes)
        ]
        replies = run.sampler.gateway.gather(jobs)
        for seat, (text, flag) in enumerate(replies):
            proposal: Proposal = {"seat": seat, "wave": wave, "action": text or None}
            self.proposals.append(proposal if text else {**proposal, "flag": flag})
            run.emit("proposal", worker=seat + 1, action=text)
            if text and self.faults.setdefault(text, part.faults(text)):
                run.emit("veto", reason="; ".join(self.faults[text]))
        return [text for text, _ in replies]

    def mending(self, text: str) -> str:
        if not text:
            return ""
        faults = "\n".join(self.faults[text])
        return f"\nThis draft was refused:\n{text}\n\n{faults}\nWrite a new one that passes."

    def attack(self, text: str) -> list[Objection]:
        """The objections whose quotation is in the text."""
        run, seats = self.run, range(self.run.settings.advocates)
        jobs = [partial(prompts.attack, run, self.part.case, seat, text) for seat in seats]
        for seat, raised in enumerate(run.sampler.gateway.gather(jobs)):
            for flaw, quote in raised:
                name, said = f"O{seat + 1}", {"flaw": flaw, "quote": quote}
                self.objections.append(
                    Objection(id=name, seat=seat, against=text, check="", alternative="", **said)
                )
                if not (flaw and _plain(quote) and _plain(quote) in _plain(text)):
                    self.refuted[name] = "its quotation is not in the draft"
            kept = [f'"{q}": {flaw}' for flaw, q in raised if f"O{seat + 1}" not in self.refuted]
            run.emit("critique", advocate=seat + 1, objections=kept)
        return [objection for objection in self.objections if objection["id"] not in self.refuted]

    def is_better(self, rival: str, text: str, tag: str) -> bool:
        case = self.part.case
        matter = f"{case['context']}\n{case['situation']}".strip()
        return preferred(self.run, case["id"], tag, matter, (text, rival)) == 1


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).strip("\"'. ")


class Drafts(StepDecider):
    """No two samples of a text agree, so none is `agreed`. If none passes, the best stands."""

    def settle(self, step: NextStep, run: Run) -> Decision:
        assert isinstance(step, Part)
        desk, is_single = DraftSession(step, run), run.settings.strategy == "single"
        texts = [""] * (1 if is_single else run.settings.workers)
        for wave in range(1 if is_single else TRIES):
            texts = desk.write(wave, [desk.mending(text) for text in texts])
            if desk.passing:
                break
        tier: DeciderName = "light" if is_single else "vote"
        if not desk.passing and run.has_expert:
            desk.write(TRIES, [desk.mending(desk.best)], "expert")
            tier = "expert" if desk.passing else tier
        text, reason, upheld = desk.best, "it is the first draft that passes the checks", []
        if not text:
            flags = dict.fromkeys(proposal.get("flag", "") for proposal in desk.proposals)
            return Decision(
                StepRecord("", tier), problem=f"no draft was usable ({'; '.join(flags)})"
            )
        if not desk.passing:
            reason = "no draft passes the checks, and this one fails the fewest"
        elif run.repairs and tier != "expert" and desk.can_be_judged:
            tier, (text, reason, upheld) = "debate", _debated(desk)
        run.emit("ruling", reason=reason)
        evaluation = Evaluation(key=text, predicted=step.outcome(text), summary="", veto=None)
        return Decision(
            StepRecord(text, tier), evaluation, debate=_told(desk, text, reason, upheld)
        )


def _debated(desk: DraftSession) -> tuple[str, str, list[str]]:
    """The draft that stands, why, and the objections that changed it."""
    text, *rivals = desk.passing
    for place, rival in enumerate(rivals):
        text = rival if desk.is_better(rival, text, f"rival {place}") else text
    if not desk.run.profile("advocate").trusted_critic:
        return text, "no draft was preferred to it", []
    if not (objections := desk.attack(text)):
        return text, "no draft was preferred to it, and no objection quotes it", []
    flaws = "\n".join(f'"{o["quote"]}": {o["flaw"]}' for o in objections)
    note = f"\nDraft:\n{text}\n\nIts flaws:\n{flaws}\nMend these, and keep the rest."
    (revised,) = desk.write(TRIES + 1, [note])
    if revised != text and revised in desk.passing and desk.is_better(revised, text, "revision"):
        return revised, "the revision was preferred in both orders", [o["id"] for o in objections]
    return text, "the revision did not both pass the checks and win in both orders", []


def _told(desk: DraftSession, text: str, reason: str, upheld: list[str]) -> dict[str, Any]:
    """In the form of a debate's transcript."""
    case = desk.part.case
    evaluations = {
        draft: Evaluation(key=draft, predicted=None, summary="", veto="; ".join(faults) or None)
        for draft, faults in desk.faults.items()
    }
    return {
        **{key: case[key] for key in ("purpose", "belief", "situation")},
        "proposals": desk.proposals,
        "objections": desk.objections,
        "refuted": desk.refuted,
        "testimony": [],
        "findings": evaluations,
        "votes": {},
        "assumptions": [],
        "ruling": {**undebated(text, "debate", reason, agreed=False), "upheld": upheld},
    }
