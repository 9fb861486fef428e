"""A question's decider: words and a program err differently, so their agreement counts."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from decimal import Decimal

from ...engine.deciders.cascade import Decision, NextStep
from ...engine.deciders.deciders import StepDecider
from ...engine.deciders.panel import Expert
from ...engine.deciders.vote import VoteCount, read
from ...engine.domain.evaluator import Evaluator
from ...engine.roles import worker
from ...engine.roles.comparison import preferred
from ...engine.runtime.run import Run
from ...state.cross_check import CrossCheck, Working
from ...state.tiers import DeciderName
from ...storage.records import StepRecord
from . import program

ROUNDS = 3
_NUMBER = re.compile(r"(?<![\w.])-?\d{1,40}(?:\.\d{1,40})?")
_IGNORED = re.compile(r"(?<=\d),(?=\d{3}\b)|[$€£]")
_BARE = re.compile(r"[\W_]+")
_SPLIT = "`{}` is right, although the working in words and the program did not agree"


def says(words: str, computed: str) -> bool:
    """Whether an answer in words states what a program gave, with a unit or rounded."""
    stated = _numbers(words if "=" in computed else words.rpartition("=")[2])
    if _NUMBER.fullmatch(computed):
        if len(stated) != 1:
            return False
        places = len(stated[0].partition(".")[2])
        slack = Decimal(1).scaleb(-places) / 2 if places else 0
        return abs(Decimal(stated[0]) - Decimal(computed)) <= slack
    is_same_text = (
        _BARE.sub(" ", words).casefold().split() == _BARE.sub(" ", computed).casefold().split()
    )
    return is_same_text and stated == _NUMBER.findall(_IGNORED.sub("", computed))


def as_stated(words: str, computed: str) -> str:
    """The program's answer, rounded as the words that say it are, since the task may ask that."""
    if not (_NUMBER.fullmatch(computed) and says(words, computed)):
        return computed
    (stated,) = _numbers(words.rpartition("=")[2])
    return computed if Decimal(stated) == Decimal(computed) else stated


def _numbers(text: str) -> list[str]:
    return _NUMBER.findall(_IGNORED.sub("", text.replace("\N{MINUS SIGN}", "-")))


@dataclass
class _Heard:
    """Each channel's answers. One in words that states a program's counts as that one."""

    evaluator: Evaluator
    words: list[Working] = field(default_factory=list)
    programs: list[Working] = field(default_factory=list)

    def name(self, answer: str) -> str:
        key = self.evaluator.examine(answer)["key"]
        for own in (*self.programs, *self.words):
            is_computed = own in self.programs and not self.evaluator.choices
            if self.evaluator.examine(own["answer"])["key"] == key or (
                is_computed and says(answer, own["answer"])
            ):
                return own["answer"]
        return answer

    def votes(self, *channels: list[Working]) -> Counter[str]:
        """A program's answer comes first among equals."""
        given = (own for channel in channels or (self.programs, self.words) for own in channel)
        return Counter(self.name(own["answer"]) for own in given)

    def agreed(self) -> str | None:
        both = self.votes(self.programs).keys() & self.votes(self.words).keys()
        return next((answer for answer, _ in self.votes().most_common() if answer in both), None)

    def best(self, channel: list[Working], answer: str | None = None) -> Working | None:
        """The working behind this answer, or else behind the channel's commonest."""
        ranked = [answer, *(name for name, _ in self.votes(channel).most_common())]
        return next((w for a in ranked for w in channel if self.name(w["answer"]) == a), None)


class ProgramCrossCheck(StepDecider):
    """One sample from each channel in turn, until they meet.

    A question with nothing to work out is handed up. Where they never meet, the expert answers;
    with none, the consolidator reads both workings, and failing that the plurality stands.
    """

    def settle(self, step: NextStep, run: Run) -> Decision | NextStep:
        if run.settings.strategy != "tac" or run.has_panel:
            return step
        evaluator = Evaluator(run.domain, step.case, step.belief)
        heard, count = _listen(evaluator, run), VoteCount()
        if not heard.programs:
            return step
        count.votes = dict(heard.votes().most_common())
        count.evaluations = {answer: evaluator.examine(answer) for answer in count.votes}
        agreed = heard.agreed()
        answer, tier = (agreed, "vote") if agreed else _settle_split(step, run, heard, count)
        words, computed = heard.best(heard.words, answer), heard.best(heard.programs, answer)
        channels: CrossCheck = {"words": words, "program": computed, "agreed": bool(agreed)}
        if agreed and words and (stated := as_stated(words["answer"], answer)) != answer:
            count.votes = {stated if a == answer else a: n for a, n in count.votes.items()}
            count.evaluations[answer := stated] = evaluator.examine(stated)
        record = StepRecord(answer, tier, count.votes, bool(agreed), channels=channels)
        doubt = None if agreed else _SPLIT.format(answer)
        return Decision(record, evaluator.examine(answer), count=count, doubt=doubt)


def _listen(evaluator: Evaluator, run: Run) -> _Heard:
    heard, spoken = _Heard(evaluator), 0
    for seat in range(ROUNDS):
        if written := program.write(evaluator, run, seat):
            run.emit("working", channel="program", answer=written.answer or written.fault)
            if written.answer:
                heard.programs.append({"answer": written.answer, "working": written.code})
        elif seat == 0:
            break
        if heard.programs and not heard.agreed():
            reply, count = worker.sample(evaluator, run, spoken, "vote", spoken), VoteCount()
            spoken += 1
            for answer in read(evaluator, reply, 1, count):
                heard.words.append({"answer": answer, "working": count.reasons[answer]})
                run.emit("working", channel="words", answer=answer)
        if heard.agreed():
            break
    return heard


def _settle_split(
    step: NextStep, run: Run, heard: _Heard, count: VoteCount
) -> tuple[str, DeciderName]:
    found = Expert().settle(replace(step, first_decider="expert", count=count), run)
    if isinstance(found, Decision):
        return heard.name(found.record.action), "expert"
    words, computed = heard.best(heard.words), heard.best(heard.programs)
    if words and computed:
        case = step.case
        pair = (
            f"{words['working']}\nAnswer: {words['answer']}",
            f"{computed['working']}\nRun by machine, it gives: {computed['answer']}",
        )
        matter = f"{case['context']}\n{case['situation']}".strip()
        if (place := preferred(run, case["id"], "channels", matter, pair)) is not None:
            return heard.name((words, computed)[place]["answer"]), "debate"
    return next(iter(count.votes)), "vote"
