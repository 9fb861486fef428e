"""The workflow for a text: an outline, and then one part a step."""

from collections.abc import Sequence
from functools import partial

from ...engine.loop.environment import AsDecided
from ...engine.loop.workflow import Workflow
from ...engine.runtime.run import Run
from ...engine.runtime.working_state import Cursor
from ...state import values
from ...state.context_window import excerpt, tokens_in
from ...state.goals import WORK, Agenda, Goal
from ...state.steps import Step
from ..steps.plans import store
from . import prompts
from .drafts import Drafts, Part

# Tokens for each word of a part that its prompt leaves free, since a critic reads two drafts.
_FOR_DRAFTS = 3


class Drafting(Workflow):
    environment = AsDecided()
    ladder = (Drafts(),)

    def start(self, run: Run, root: Goal, steps: Sequence[Step]) -> None:
        root["headline"] = "text"
        if steps:
            store(run, root, steps, planned=False)

    def check_goals(self, cursor: Cursor) -> Agenda | None:
        root = cursor.goals[0]
        if "steps" not in root:
            return _outline(cursor)
        if cursor.step and (faults := _own_faults(cursor, cursor.step - 1, _latest(cursor))):
            return {"to": "finish", "why": f"In part {cursor.step}, {'; '.join(faults)}."}
        if cursor.step == root["end"]:
            return _finish(cursor)
        known = root.get("facts", [[]])
        if len(known) <= cursor.step:
            case = cursor.case("step", cursor.text, _latest(cursor), 1, "")
            root["facts"] = [*known, prompts.facts(cursor.run, case)]
        return None

    def next_step(self, cursor: Cursor, reach: int) -> Part:
        root, before = cursor.goals[0], cursor.belief["text"]
        context = _context(cursor)
        case = cursor.case("step", cursor.text, _situation(cursor, context), 1, context)
        return Part(
            cursor.step,
            {**case, "step": cursor.step},
            cursor.belief,
            words=root.get("words", 0),
            faults=partial(_faults, cursor),
            outcome=lambda part: values.dump({"text": _joined(before, part)}),
        )

    def undecided(self, cursor: Cursor, why: str) -> Agenda:
        return {"to": "finish", "why": f"Part {cursor.step + 1} could not be written: {why}."}

    def repair(self, cursor: Cursor, why: str) -> Agenda:
        """Write a text of several parts once more, since the fault may lie in any of them."""
        root = cursor.goals[0]
        root["best"] = (cursor.snapshot(), _failed(cursor, cursor.belief["text"]))
        root["notes"], root["facts"] = [f"Last time, {why}."], root.get("facts", [[]])[:1]
        cursor.restore(root["start"])
        return WORK


def _outline(cursor: Cursor) -> Agenda:
    run, root = cursor.run, cursor.goals[0]
    cursor.aside(None, {"text": ""}, values.dump({"text": ""}))
    root["start"], root["headline"] = cursor.snapshot(), "text"
    case = cursor.case("plan", cursor.text, "\n".join([cursor.task_line, *_checks(cursor)]), 1, "")
    words, longest = prompts.length(run, case), run.profile().part_words
    if (count := -(-words // longest)) > prompts.MOST_PARTS:
        most = prompts.MOST_PARTS * longest
        why = f"The text would have {words:,} words, and an outline can hold {most:,}."
        return {"to": "finish", "why": f"{why} Give its parts as `steps`."}
    parts, facts = prompts.outline(run, case, count) if count > 1 else ([], [])
    parts = parts if len(parts) > 1 else [run.header["task"]]
    store(run, root, [Step.model_construct(do=part) for part in parts], planned=False)
    root["words"], root["facts"] = words // len(parts), [facts]
    if len(parts) > 1:
        run.emit("plan", steps=parts)
    return WORK


def _checks(cursor: Cursor) -> list[str]:
    form = cursor.run.domain._text_checks
    if not (form and form.checks):
        return []
    return ["The whole text must pass these checks:", *(f"- {check}" for check in form.checks)]


def _context(cursor: Cursor) -> str:
    """What all parts share."""
    root, lines = cursor.goals[0], [cursor.task_line, *_checks(cursor)]
    if root["end"] > 1:
        outline = "\n".join(f"{n + 1}. {cursor.listed(n).do}" for n in range(root["end"]))
        room = _room(cursor, *lines)
        room = max(room // 3, room - tokens_in(cursor.belief["text"]) - room // 10)
        lines += ["Outline:", _fitted(cursor, outline, "the outline", room)]
    return "\n".join([*lines, *root["notes"]])


def _room(cursor: Cursor, *beside: str) -> int:
    """The tokens that are left, beside these texts, the chat and the drafts."""
    left = cursor.run.window.tokens_left(*beside, *cursor.memory["facts"])
    return left - min(left // 2, _FOR_DRAFTS * cursor.goals[0].get("words", 0) or left // 4)


def _fitted(cursor: Cursor, text: str, what: str, tokens: int) -> str:
    """The start says who and where, and the end how things stand, so the middle gives way."""
    if (short := excerpt(text, tokens)) != text:
        cursor.run.window.note(what)
    return short


def _situation(cursor: Cursor, context: str) -> str:
    root, listed, before = cursor.goals[0], cursor.listed(cursor.step), cursor.belief["text"]
    check = [f"It must pass this check: {listed.check}"] if listed.check else []
    if root["end"] == 1:
        is_task = listed.do == cursor.run.header["task"]
        return "\n".join(["Write it." if is_task else f"Write: {listed.do}", *check])
    size = f", in about {words} words" if (words := root.get("words")) else ""
    asked = "\n".join([f"Write only part {cursor.step + 1}{size}: {listed.do}", *check])
    lines, room = list[str](), _room(cursor, context, asked)
    if facts := "; ".join(dict.fromkeys(f for added in root.get("facts", ()) for f in added)):
        share = max(room // 2, room - tokens_in(before))
        facts = _fitted(cursor, facts, "the names and facts", share)
        lines.append(f"Keep to these names and facts: {facts}")
    if before:
        lines.append(f"The text so far, which has {len(before.split())} words:")
        room -= tokens_in("\n".join(lines))
        lines.append(f"{_fitted(cursor, before, 'the text so far', room)}\n")
    return "\n".join([*lines, asked])


def _joined(before: str, part: str) -> str:
    return f"{before}\n\n{part}" if before else part


def _latest(cursor: Cursor) -> str:
    return next(cursor.history(cursor.step - 1))[2].action


def _failed(
    cursor: Cursor, text: str, check: str | None = None, spared: str | None = None
) -> list[str]:
    """The checks that the text fails, apart from those that `spared` fails too."""
    if (form := cursor.run.domain._text_checks) is None:
        return []
    already = {} if spared is None else form.faults(spared)
    faults = form.faults(text, check).items()
    return [f"the check `{name}` {why}" for name, why in faults if name not in already]


def _own_faults(cursor: Cursor, index: int, part: str) -> list[str]:
    check = cursor.listed(index).check
    return _failed(cursor, part, check) if check else []


def _faults(cursor: Cursor, part: str) -> list[str]:
    """Before the last part, a draft is faulted only for a check that held until it came."""
    before, is_last = cursor.belief["text"], cursor.step + 1 == cursor.goals[0]["end"]
    whole = _failed(cursor, _joined(before, part), spared=None if is_last else before)
    return [*_own_faults(cursor, cursor.step, part), *whole]


def _finish(cursor: Cursor) -> Agenda:
    run, root = cursor.run, cursor.goals[0]
    if not (faults := _failed(cursor, cursor.belief["text"])):
        return {"to": "finish"}
    if best := root.get("best"):
        if len(best[1]) < len(faults):
            cursor.restore(best[0])
            faults = best[1]
    elif root["end"] > 1 and run.repairs and run.settings.max_repairs != 0:
        return {"to": "repair", "why": "; ".join(faults)}
    return {"to": "finish", "why": f"No draft passed: {'; '.join(faults)}."}
