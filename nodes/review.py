"""Review: advocates read the steps that no check will confirm, and name those to decide again."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ..state.debate import Finding, Objection
from ..state.errors import Halt
from ..state.goals import WORK, halted
from ..state.schemas import SolverState
from . import advocate, step_list
from .controller import listed_course_of
from .matter import Matter, matter_of
from .position import Position
from .run import Run
from .verifier import refutation


def review(state: SolverState, run: Run) -> dict[str, Any]:
    at = Position(state, run)
    course = listed_course_of(at)
    steps = {index + 1: (belief, record) for index, belief, record in course.unreviewed(at)}
    lines = {
        number: advocate.step_line(course.step_text(at, number - 1), record.action, record.seen)
        for number, (_, record) in steps.items()
    }
    start = run.domain.brief(run.domain.load(steps[min(steps)][0]))
    case = at.case("dispute", at.text, "\n".join(lines.values()), 1, step_list.task_line(at))
    context = f"{case['context']}\n{start}".strip()
    run.emit("review", first=min(steps), last=max(steps))
    seats = range(run.settings.advocates)
    reviews = [partial(advocate.review, run, case["id"], seat, context, lines) for seat in seats]
    try:
        replies = run.panel.gateway.gather(reviews)
    except Halt as halt:
        return at.update(halted(halt, state["agenda"]))

    def matter_at(index: int) -> tuple[Matter, str]:
        belief, record = steps[index + 1]
        return matter_of(run.domain, course.dispute_case(at, index, belief, record)), record.action

    heard = [[said for said in reply if not steps[said[0]][1].by_user] for reply in replies]
    disputes, dropped = sifted(heard, matter_at)
    at.memory["disputes"] = [{"step": i, "objections": disputes[i]} for i in sorted(disputes)]
    course.mark_reviewed(at, max(steps))
    if disputes or dropped:
        at.log("review", disputes=at.memory["disputes"], dropped=dropped)
    then: Any = state["agenda"].get("then", WORK)
    return at.update(WORK if disputes else then)


def sifted(
    replies: Sequence[Sequence[tuple[int, dict[str, Any]]]],
    matter_at: Callable[[int], tuple[Matter, str]],
) -> tuple[dict[int, list[Objection]], list[dict[str, Any]]]:
    """The objections that deserve a debate, by the index of their step, and those that do not.

    `matter_at` gives a step's matter and the action that was taken.
    """
    disputes: dict[int, list[Objection]] = {}
    dropped: list[dict[str, Any]] = []
    for seat, said in enumerate(replies):
        for place, (number, fields) in enumerate(said):
            matter, taken = matter_at(number - 1)
            name = f"R{seat + 1}{'ab'[place]}"
            objection = advocate.as_objection(matter, fields, name, seat, taken)
            actions = filter(None, (taken, objection["alternative"]))
            findings = {action: matter.examine(action) for action in actions}
            if why := refutation(matter, objection, findings) or _no_offer(objection, findings):
                dropped.append({**objection, "step": number - 1, "refuted": why})
            else:
                disputes.setdefault(number - 1, []).append(objection)
    return disputes, dropped


def _no_offer(objection: Objection, findings: dict[str, Finding]) -> str | None:
    """A weak advocate objects to almost anything, and a debate costs many calls."""
    offered = findings.get(objection["alternative"])
    if offered is None or offered["predicted"] is None or "breaks" in offered:
        return "it offers no alternative that can be carried out"
    return None
