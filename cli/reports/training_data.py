"""Turn a run into training data, in the conversational formats that TRL reads.

The right answer is always the action in the run's result, and never one that was rolled back.
"""

import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import cycle, takewhile
from typing import Any

from ...sandbox.inspection import assigned
from ...state.prompts import ROW_KEY
from ...storage.records import StepRecord
from ...storage.texts import unpacked
from .stored import StoredRun, outputs_of, respelt

Line = dict[str, Any]
Messages = list[dict[str, str]]


@dataclass(frozen=True)
class TrainingStep:
    """A step of the result, with the worker's prompt for it."""

    number: int
    record: StepRecord
    prompt: Messages
    reasons: dict[str, str] | None  # None where a worker gives none
    firsts: dict[str, int]
    form: str | None  # of the reply for a row that stands alone: values or code

    @property
    def answers(self) -> dict[str, int]:
        """The first samples for each answer, and every other answer that was counted or vetoed."""
        record, vetoed = self.record, (self.record.ballot or {}).get("vetoes", {})
        return dict.fromkeys([record.action, *record.votes, *vetoed], 0) | (
            self.firsts or {record.action: 1}
        )

    def reply(self, action: str) -> Messages:
        said = {} if self.reasons is None else {"reasoning": self.reasons.get(action, "")}
        answer = (self.form == "values" and self._values(action)) or {**said, "actions": [action]}
        content = json.dumps({ROW_KEY: answer} if self.form else answer, ensure_ascii=False)
        return [{"role": "assistant", "content": content}]

    def _values(self, action: str) -> dict[str, Any] | None:
        """The outputs that an action sets. For the right one, which may be code, use the record."""
        return outputs_of(self.record.outputs) if action == self.record.action else assigned(action)


class TrainingSteps:
    """The steps of a run that are fit to train on. Iterating counts the others, by cause."""

    def __init__(self, run: StoredRun, *, only_verified: bool = False) -> None:
        self._run, self._only_verified = run, only_verified
        self.without_prompt = self.in_doubt = self.corrected = 0

    def __iter__(self) -> Iterator[TrainingStep]:
        return (step for part in self._run.parts() for step in self._of_part(part))

    def _of_part(self, run: StoredRun) -> Iterator[TrainingStep]:
        frame_of = lru_cache(maxsize=256)(run.journal.read)
        trusted = ("verified",) if run.is_refuted or self._only_verified else ("verified", "agreed")
        earlier = _overturned(run)
        levels = [level for _, _, level in run.steps_backwards()]
        for number, record in run.steps():
            frame = record.ballot and frame_of(record.ballot["frame"])
            is_corrected = bool(run.corrections(number))
            if record.problem or levels[-number] not in trusted:
                self.in_doubt += 1
            elif is_corrected and (not frame or frame.get("form") != "values"):
                self.corrected += 1  # a label has the values, and not the code that gives them
            elif record.ballot is None or not frame:
                self.without_prompt += 1
            else:
                situation = unpacked(record.ballot, run.journal)["situation"]
                asked = "\n".join(filter(None, [frame["context"], situation]))
                prompt = _chat(*frame["messages"], asked)
                reasons = record.ballot.get("reasons", {}) if frame["reasons"] else None
                firsts = earlier.get(number, record.answers)
                if is_corrected:
                    firsts = respelt(firsts or {run.as_given(number).action: 1}, record)
                    record = replace(record, votes=respelt(record.votes, record))
                yield TrainingStep(
                    run.in_file(number), record, prompt, reasons, firsts, frame.get("form")
                )


def _chat(system: str, *turns: str) -> Messages:
    said = [("system", system), *zip(cycle(("user", "assistant")), turns)]
    return [{"role": role, "content": text} for role, text in said]


def plans(run: StoredRun) -> list[Line]:
    """The run's plan, if its goal has verified every step."""
    key = run.has_succeeded and run.state["goals"][0].get("chat")
    if not key or any(level != "verified" for _, _, level in run.steps_backwards()):
        return []
    return [{"messages": _chat(*run.journal.read(key)), "verified": True}]


def verified(step: TrainingStep) -> Iterator[Line]:
    return ({**line, "verified": True} for line in sft(step))


def sft(step: TrainingStep) -> Iterator[Line]:
    """The prompt and the right reply, with no other key, which hosted fine-tuning may refuse."""
    yield {"messages": [*step.prompt, *step.reply(step.record.action)]}


def preferences(step: TrainingStep) -> Iterator[Line]:
    right = step.record.action
    for action in step.answers:
        if action != right:
            chosen, rejected = step.reply(right), step.reply(action)
            yield {"prompt": step.prompt, "chosen": chosen, "rejected": rejected}


def rewards(step: TrainingStep) -> Iterator[Line]:
    """Reward each answer by its share of the vote, unless it was vetoed or the vote overridden."""
    answers, right = step.answers, step.record.action
    vetoed = (step.record.ballot or {}).get("vetoes", {})
    is_overridden = step.record.credited_to in ("expert", "precedent", "user")
    stood = answers[right] == max(answers.values()) and not is_overridden
    for action, count in answers.items():
        share = count / sum(answers.values())
        yield {
            "step": step.number,
            "prompt": step.prompt,
            "completion": step.reply(action),
            "label": action == right,
            "share": share,
            "reward": share * (action not in vetoed) if stood else float(action == right),
        }


def splits(step: TrainingStep) -> Iterator[Line]:
    given = {action: count for action, count in step.answers.items() if count}
    right = step.record.action
    is_blind = len(given) == 1 and right not in given and sum(given.values()) > 1
    if len(given) > 1 or is_blind:
        yield {
            "step": step.number,
            "kind": "overturned" if is_blind else "split",
            "prompt": step.prompt,
            "action": right,
            "votes": [{"action": action, "count": count} for action, count in given.items()],
        }


FORMATS: dict[str, Callable[[TrainingStep], Iterator[Line]]] = {
    "verified": verified,
    "sft": sft,
    "preferences": preferences,
    "rewards": rewards,
    "splits": splits,
}


def _overturned(run: StoredRun) -> dict[int, dict[str, int]]:
    """By step, the votes of the first step at which a failed attempt left the way that worked.

    An attempt counts only if the result has its start and its goal: it may have failed because
    the planner's waypoint was wrong.
    """
    attempts = [entry for _, entry in run.log_backwards() if "attempt" in entry]
    if not attempts:
        return {}
    heads: set[str | None] = {None}
    reached = {(run.state["goals"][0]["check"], 0)} if run.has_succeeded else set()
    for key, segment in run.journal.backwards(run.head):
        heads.add(key)
        reached.update((check, first) for check, first, _ in segment.get("reached", ()))
    actions = [sys.intern(record.action) for _, record in run.steps()]
    found: dict[int, dict[str, int]] = {}
    for entry in attempts:
        attempt, first = entry["attempt"], entry["to"]
        if attempt["start"] in heads and (attempt["check"], first) in reached:
            taken = zip(
                _steps(run, attempt["head"], first), actions[first : entry["step"]], strict=False
            )
            for number, (record, action) in enumerate(taken, first + 1):
                if record.action != action:
                    if record.votes:
                        found[number] = record.answers
                    break
    return found


def _steps(run: StoredRun, head: str, first: int) -> list[StepRecord]:
    newest_first = (segment for _, segment in run.journal.backwards(head))
    segments = [*takewhile(lambda segment: segment["first"] >= first, newest_first)]
    return [StepRecord.from_row(row) for segment in reversed(segments) for row in segment["rows"]]
