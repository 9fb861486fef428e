"""Review: advocates read the steps that no check will confirm, and name those to decide again."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ..decide import advocate
from ..decide.evaluator import Evaluator, evaluator_of
from ..decide.verifier import refutation
from ..runtime.cursor import Cursor
from ..runtime.run import Run
from ..state.debate import Finding, Objection
from ..state.errors import Halt
from ..state.goals import WORK, halted
from ..state.schemas import SolverState
from ..workflows import step_list
from .controller import listed_course_of


def review(state: SolverState, run: Run) -> dict[str, Any]:
    cursor = Cursor(state, run)
    course = listed_course_of(cursor)
    steps = {index + 1: (belief, record) for index, belief, record in course.unreviewed(cursor)}
    lines = {
        number: advocate.step_line(course.step_text(cursor, number - 1), record.action, record.seen)
        for number, (_, record) in steps.items()
    }
    start = run.domain.brief(run.domain.load(steps[min(steps)][0]))
    case = cursor.case(
        "dispute", cursor.text, "\n".join(lines.values()), 1, step_list.task_line(cursor)
    )
    context = f"{case['context']}\n{start}".strip()
    run.emit("review", first=min(steps), last=max(steps))
    seats = range(run.settings.advocates)
    reviews = [partial(advocate.review, run, case["id"], seat, context, lines) for seat in seats]
    try:
        replies = run.sampler.gateway.gather(reviews)
    except Halt as halt:
        return cursor.update(halted(halt, state["agenda"]))

    def evaluator_at(index: int) -> tuple[Evaluator, str]:
        belief, record = steps[index + 1]
        return evaluator_of(
            run.domain, course.dispute_case(cursor, index, belief, record)
        ), record.action

    heard = [[said for said in reply if not steps[said[0]][1].by_user] for reply in replies]
    disputes, dropped = sifted(heard, evaluator_at)
    cursor.memory["disputes"] = [{"step": i, "objections": disputes[i]} for i in sorted(disputes)]
    course.mark_reviewed(cursor, max(steps))
    if disputes or dropped:
        cursor.log("review", disputes=cursor.memory["disputes"], dropped=dropped)
    then: Any = state["agenda"].get("then", WORK)
    return cursor.update(WORK if disputes else then)


def sifted(
    replies: Sequence[Sequence[tuple[int, dict[str, Any]]]],
    evaluator_at: Callable[[int], tuple[Evaluator, str]],
) -> tuple[dict[int, list[Objection]], list[dict[str, Any]]]:
    """The objections that deserve a debate, by the index of their step, and those that do not.

    `matter_at` gives a step's matter and the action that was taken.
    """
    disputes: dict[int, list[Objection]] = {}
    dropped: list[dict[str, Any]] = []
    for seat, said in enumerate(replies):
        for place, (number, fields) in enumerate(said):
            evaluator, taken = evaluator_at(number - 1)
            name = f"R{seat + 1}{'ab'[place]}"
            objection = advocate.as_objection(evaluator, fields, name, seat, taken)
            actions = filter(None, (taken, objection["alternative"]))
            findings = {action: evaluator.examine(action) for action in actions}
            if why := refutation(evaluator, objection, findings) or _no_offer(objection, findings):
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
