"""Checks an answer in words against a program that a worker writes and the sandbox runs.

The two err in different ways, so their agreement counts for more than a vote.
"""

import ast
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

from ...engine.deciders.cascade import Decision, NextStep
from ...engine.deciders.panel import Expert
from ...engine.deciders.vote import VoteCount, read
from ...engine.domain.evaluator import Evaluator
from ...engine.roles import worker
from ...engine.roles.consolidator import preferred
from ...engine.roles.prompts import TEXT, array, prompt, record
from ...engine.runtime.run import Run
from ...sandbox import python
from ...state import values
from ...state.cross_check import CrossCheck, Working
from ...state.decision_input import background
from ...state.errors import RedFlag
from ...state.escalation import DeciderName
from ...state.text import storable
from ...storage.records import StepRecord
from . import prompts

ROUNDS = 3
_NUMBER = re.compile(r"(?<![\w.])-?\d{1,40}(?:\.\d{1,40})?")
_IGNORED = re.compile(r"(?<=\d),(?=\d{3}\b)|[$€£]")
_BARE = re.compile(r"[\W_]+")
_SPLIT = "`{}` is right, although the working in words and the program did not agree"

_SCHEMA = record("program", program=array(TEXT))
_WORK = (ast.BinOp, ast.BoolOp, ast.Compare, ast.Call, ast.Not, ast.Subscript, ast.AugAssign)
_YES_OR_NO = {True: ("Yes", "True"), False: ("No", "False")}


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
class _Workings:
    """The answers so far. One in words that states a program's answer counts as that answer."""

    evaluator: Evaluator
    words: list[Working] = field(default_factory=list)
    programs: list[Working] = field(default_factory=list)

    def name(self, answer: str) -> str:
        """The spelling under which an answer is counted."""
        key = self.evaluator.examine(answer)["key"]
        for own in (*self.programs, *self.words):
            is_computed = own in self.programs and not self.evaluator.choices
            if self.evaluator.examine(own["answer"])["key"] == key or (
                is_computed and says(answer, own["answer"])
            ):
                return own["answer"]
        return answer

    def votes(self, *groups: list[Working]) -> Counter[str]:
        """The votes by answer. A program's answer comes first among equals."""
        given = (own for group in groups or (self.programs, self.words) for own in group)
        return Counter(self.name(own["answer"]) for own in given)

    def agreed(self) -> str | None:
        """The commonest answer that both words and a program gave."""
        both = self.votes(self.programs).keys() & self.votes(self.words).keys()
        return next((answer for answer, _ in self.votes().most_common() if answer in both), None)

    def best(self, group: list[Working], answer: str | None = None) -> Working | None:
        """The working behind this answer, or else behind the group's commonest answer."""
        ranked = [answer, *(name for name, _ in self.votes(group).most_common())]
        return next((w for a in ranked for w in group if self.name(w["answer"]) == a), None)


class ProgramCrossCheck:
    """A decider that samples a program and an answer in words in turn, until they agree.

    A question with nothing to work out goes to the next decider. If the two never agree, the expert
    answers. With no expert, the consolidator reads both workings, and failing that the plurality
    stands.
    """

    def decide(self, step: NextStep, run: Run) -> Decision | NextStep:
        # A step that comes with samples has been here before, and was handed on to the vote.
        if run.settings.strategy != "tac" or run.has_panel or step.drawn:
            return step
        evaluator = run.vote_evaluator(step.case, step.belief)
        workings, count = _sample(evaluator, run), VoteCount()
        if not workings.programs:
            return step
        count.votes = dict(workings.votes().most_common())
        count.evaluations = {answer: evaluator.examine(answer) for answer in count.votes}
        agreed = workings.agreed()
        answer, decided_by = (
            (agreed, "vote") if agreed else _settle_split(step, run, workings, count)
        )
        words, computed = (
            workings.best(workings.words, answer),
            workings.best(workings.programs, answer),
        )
        both: CrossCheck = {"words": words, "program": computed, "agreed": bool(agreed)}
        if agreed and words and (stated := as_stated(words["answer"], answer)) != answer:
            count.votes = {stated if a == answer else a: n for a, n in count.votes.items()}
            count.evaluations[answer := stated] = evaluator.examine(stated)
        record = StepRecord(answer, decided_by, count.votes, bool(agreed), channels=both)
        doubt = None if agreed else _SPLIT.format(answer)
        return Decision(record, evaluator.examine(answer), count=count, doubt=doubt)


def _sample(evaluator: Evaluator, run: Run) -> _Workings:
    workings, spoken = _Workings(evaluator), 0
    for agent in range(ROUNDS):
        if written := _write_program(evaluator, run, agent):
            run.emit("working", channel="program", answer=written.answer or written.fault)
            if written.answer:
                workings.programs.append({"answer": written.answer, "working": written.code})
        elif agent == 0:
            break
        if workings.programs and not workings.agreed():
            reply, count = worker.sample(evaluator, run, spoken, "vote", spoken), VoteCount()
            spoken += 1
            for answer in read(evaluator, reply, 1, count):
                workings.words.append({"answer": answer, "working": count.reasons[answer]})
                run.emit("working", channel="words", answer=answer)
        if workings.agreed():
            break
    return workings


def _settle_split(
    step: NextStep, run: Run, workings: _Workings, count: VoteCount
) -> tuple[str, DeciderName]:
    found = Expert().decide(replace(step, first_decider="expert", count=count), run)
    if isinstance(found, Decision):
        return workings.name(found.record.action), "expert"
    words, computed = workings.best(workings.words), workings.best(workings.programs)
    if words and computed:
        case = step.case
        pair = (
            f"{words['working']}\nAnswer: {words['answer']}",
            f"{computed['working']}\nRun by machine, it gives: {computed['answer']}",
        )
        matter = f"{case['context']}\n{case['situation']}".strip()
        if (place := preferred(run, case["id"], "channels", matter, pair)) is not None:
            return workings.name((words, computed)[place]["answer"]), "debate"
    return next(iter(count.votes)), "vote"


@dataclass(frozen=True)
class Program:
    """A program that a worker wrote, and what came of running it."""

    code: str
    answer: str | None = None
    fault: str = ""  # why it gave none


def _write_program(evaluator: Evaluator, run: Run, agent: int) -> Program | None:
    """Ask a worker for a program, and run it. None if there is nothing to work out."""
    case = evaluator.case
    is_small = run.profile("worker").needs_examples
    fixed = prompts.WRITE_PROGRAM_BY_EXAMPLE if is_small else prompts.WRITE_PROGRAM
    messages = prompt(fixed, background(case), case["situation"])
    reply = run.sampler.ask(
        case["id"], f"program {agent}", "worker", messages, _SCHEMA, agent, occasion="vote"
    )
    lines = (reply.data or {}).get("program")
    if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
        return None
    code = storable("\n".join(lines))
    try:
        tree = python.check_syntax(code, "exec")
        # A program that only states its answer checks nothing.
        if not any(isinstance(node, _WORK) for node in ast.walk(tree)):
            return None
        return Program(code, _read(evaluator, _result(tree, python.execute(code, {}))))
    except (python.CodeError, RedFlag) as error:
        return Program(code, fault=str(error))


def _result(tree: ast.AST, variables: dict[str, Any]) -> Any:
    """The program's `answer`. Models often name it otherwise, and then it is what they set last."""
    match tree:
        case ast.Module([*_, ast.Assign([ast.Name(name)])]) if "answer" not in variables:
            return variables.get(name)
    return variables.get("answer")


def _read(evaluator: Evaluator, value: Any) -> str:
    """A program's result, spelt as one of the question's choices if there are any."""
    if value is None:
        raise RedFlag("it does not set `answer`")
    if not isinstance(value, bool):
        words = {*_spelt(value).casefold().split()}
        fitting = [choice for choice in evaluator.choices if words <= {*choice.casefold().split()}]
        return evaluator.read(fitting if len(fitting) == 1 else [_spelt(value)])
    offered = {choice.casefold() for choice in evaluator.choices}
    usual, other = _YES_OR_NO[value]
    return evaluator.read([other if other.casefold() in offered else usual])


def _spelt(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_spelt, value))
    if isinstance(value, Fraction):
        return values.to_json(value)
    return value if isinstance(value, str) else values.show(value, values.WHOLE)
