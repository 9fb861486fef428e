"""The workflow for a text: an outline, and then one part a step."""

from collections.abc import Sequence
from functools import partial
from typing import NotRequired, cast

from ...engine.loop.environment import AsDecided
from ...engine.loop.workflow import Workflow
from ...engine.runtime.run import Run
from ...engine.runtime.working_state import WorkingState
from ...state import values
from ...state.chat import ChatReply
from ...state.context_window import excerpt, tokens_in
from ...state.goals import WORK, Goal, NextNode, Snapshot
from ...state.steps import Step
from . import prompts
from .checks import TextChecks, faults_by
from .drafts import DraftDecider, TextPart

# Tokens for each word of a part that its prompt leaves free, since a critic reads two drafts.
_FOR_DRAFTS = 3


class TextGoal(Goal):
    """The root goal of a text."""

    headline: NotRequired[str]  # tells a reader of the run which key of the result to print
    words: NotRequired[int]  # of each part
    facts: NotRequired[list[list[str]]]  # those of the outline, and those that each part added
    best: NotRequired[tuple[Snapshot, list[str]]]  # an earlier draft, with its faults


def _root(working: WorkingState) -> TextGoal:
    return cast(TextGoal, working.goals[0])


class WritingWorkflow(Workflow):
    """Writes a text one part at a time, and holds the whole to the user's `checks`."""

    environment = AsDecided()
    cascade = (DraftDecider(),)

    def __init__(self, run: Run, checks: TextChecks | None = None) -> None:
        super().__init__(run)
        self._checks = checks or TextChecks()

    def start(self, root: Goal, steps: Sequence[Step]) -> None:
        cast(TextGoal, root)["headline"] = "text"
        if steps:
            self.store_steps(root, steps)

    def check_goals(self, working: WorkingState) -> NextNode | None:
        root = _root(working)
        if "steps" not in root:
            return self._outline(working)
        if working.step and (faults := _own_faults(working, working.step - 1, _latest(working))):
            return {"to": "finish", "why": f"In part {working.step}, {'; '.join(faults)}."}
        if working.step == root["end"]:
            return self._finish(working)
        known = root.get("facts", [[]])
        if len(known) <= working.step:
            case = working.case("step", working.text, _latest(working), 1, "")
            root["facts"] = [*known, prompts.facts(working.run, case)]
        return None

    def next_step(self, working: WorkingState, actions_per_call: int) -> TextPart:
        root, before = _root(working), working.belief["text"]
        context = self._context(working)
        case = working.case("step", working.text, _situation(working, context), 1, context)
        return TextPart(
            working.step,
            {**case, "step": working.step},
            working.belief,
            words=root.get("words", 0),
            faults=partial(self._faults, working),
            outcome=lambda part: values.dump({"text": _joined(before, part)}),
        )

    def undecided(self, working: WorkingState, why: str) -> NextNode:
        return {"to": "finish", "why": f"Part {working.step + 1} could not be written: {why}."}

    def repair(self, working: WorkingState, why: str) -> NextNode:
        """Write a text of several parts once more, since the fault may lie in any of them."""
        root = _root(working)
        root["best"] = (working.snapshot(), self._checks.faults(working.belief["text"]))
        root["notes"], root["facts"] = [f"Last time, {why}."], root.get("facts", [[]])[:1]
        working.restore(root["start"])
        return WORK

    def reply(self, working: WorkingState, result: str, failure: str | None) -> ChatReply:
        reply = super().reply(working, text := working.belief["text"], failure)
        return ChatReply(f"{reply.text}\nThe best draft:\n{text}") if failure and text else reply

    def _outline(self, working: WorkingState) -> NextNode:
        """Have the planner say how long the text is, and split a long text into parts."""
        run, root = working.run, _root(working)
        working.aside(None, {"text": ""}, values.dump({"text": ""}))
        root["start"], root["headline"] = working.snapshot(), "text"
        case = working.case("plan", working.text, "\n".join(self._task_lines(working)), 1, "")
        words, longest = prompts.length(run, case), run.profile().part_words
        if (count := -(-words // longest)) > prompts.MOST_PARTS:
            most = prompts.MOST_PARTS * longest
            why = f"The text would have {words:,} words, and an outline can hold {most:,}."
            return {"to": "finish", "why": f"{why} Give its parts as `steps`."}
        parts, facts = prompts.outline(run, case, count) if count > 1 else ([], [])
        parts = parts if len(parts) > 1 else [run.header["task"]]
        self.store_steps(root, parts)
        root["words"], root["facts"] = words // len(parts), [facts]
        if len(parts) > 1:
            run.emit("plan", steps=parts)
        return WORK

    def _task_lines(self, working: WorkingState) -> list[str]:
        checks = [f"- {name}" for name in self._checks.named]
        heading = ["The whole text must pass these checks:"] if checks else []
        return [working.task_line, *heading, *checks]

    def _context(self, working: WorkingState) -> str:
        """The lines that the prompts of all parts share."""
        root, lines = _root(working), self._task_lines(working)
        if root["end"] > 1:
            outline = "\n".join(f"{n + 1}. {working.listed(n).do}" for n in range(root["end"]))
            room = _room(working, *lines)
            room = max(room // 3, room - tokens_in(working.belief["text"]) - room // 10)
            lines += ["Outline:", _fitted(working, outline, "the outline", room)]
        return "\n".join([*lines, *root["notes"]])

    def _faults(self, working: WorkingState, part: str) -> list[str]:
        """Before the last part, a draft is faulted only for a check that held until it came."""
        before, is_last = working.belief["text"], working.step + 1 == _root(working)["end"]
        whole = self._checks.faults(_joined(before, part), None if is_last else before)
        return [*_own_faults(working, working.step, part), *whole]

    def _finish(self, working: WorkingState) -> NextNode:
        run, root = working.run, _root(working)
        if not (faults := self._checks.faults(working.belief["text"])):
            return {"to": "finish"}
        if best := root.get("best"):
            if len(best[1]) < len(faults):
                working.restore(best[0])
                faults = best[1]
        elif root["end"] > 1 and run.repairs and run.settings.max_repairs != 0:
            return {"to": "repair", "why": "; ".join(faults)}
        return {"to": "finish", "why": f"No draft passed: {'; '.join(faults)}."}


def _room(working: WorkingState, *beside: str) -> int:
    """The tokens that are left, beside these texts, the chat and the drafts."""
    left = working.run.window.tokens_left(*beside, *working.memory["facts"])
    return left - min(left // 2, _FOR_DRAFTS * _root(working).get("words", 0) or left // 4)


def _fitted(working: WorkingState, text: str, what: str, tokens: int) -> str:
    """Shorten a text in its middle, since its start and its end matter most to a writer."""
    if (short := excerpt(text, tokens)) != text:
        working.run.window.note(what)
    return short


def _situation(working: WorkingState, context: str) -> str:
    """The request for the next part, with the facts and the text so far."""
    root, listed, before = _root(working), working.listed(working.step), working.belief["text"]
    check = [f"It must pass this check: {listed.check}"] if listed.check else []
    if root["end"] == 1:
        is_task = listed.do == working.run.header["task"]
        return "\n".join(["Write it." if is_task else f"Write: {listed.do}", *check])
    size = f", in about {words} words" if (words := root.get("words")) else ""
    asked = "\n".join([f"Write only part {working.step + 1}{size}: {listed.do}", *check])
    lines, room = list[str](), _room(working, context, asked)
    if facts := "; ".join(dict.fromkeys(f for added in root.get("facts", ()) for f in added)):
        share = max(room // 2, room - tokens_in(before))
        facts = _fitted(working, facts, "the names and facts", share)
        lines.append(f"Keep to these names and facts: {facts}")
    if before:
        lines.append(f"The text so far, which has {len(before.split())} words:")
        room -= tokens_in("\n".join(lines))
        lines.append(f"{_fitted(working, before, 'the text so far', room)}\n")
    return "\n".join([*lines, asked])


def _joined(before: str, part: str) -> str:
    return f"{before}\n\n{part}" if before else part


def _latest(working: WorkingState) -> str:
    return next(working.history(working.step - 1))[2].action


def _own_faults(working: WorkingState, index: int, part: str) -> list[str]:
    check = working.listed(index).check
    return faults_by(check, part) if check else []
