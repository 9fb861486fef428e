"""Review: advocates read the steps that no check will confirm, and name those to decide again."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from ...state.debate import DebateView, Evaluation, Objection
from ...state.decision_input import DecisionInput
from ...storage.records import StepRecord
from ..roles import advocate
from ..roles.verifier import refutation
from ..runtime.run import Run
from ..runtime.working_state import WorkingState
from . import role_sampling
from .workflow import Reviewable


def review_steps(working: WorkingState, workflow: Reviewable) -> None:
    """Leave the disputes in memory."""
    run, taken = working.run, {step[0]: step for step in workflow.unreviewed(working)}
    steps = {index: (workflow.step_text(working, index), taken[index][2]) for index in taken}
    while len(steps) > 1 and not run.window.fits(working.task_line, *lines_of(steps).values()):
        del steps[max(steps)]  # it is left for the next review
    case = working.case("dispute", working.text, "\n".join(lines_of(steps).values()), 1)
    start = workflow.review_context(
        working, taken[min(taken)][1], case["context"], case["situation"]
    )
    run.emit("review", first=min(steps) + 1, last=max(steps) + 1)
    context = f"{case['context']}\n{start}".strip()
    found, dropped = objections(
        run, case["id"], context, steps, lambda i: workflow.dispute_case(working, *taken[i])
    )
    working.memory["disputes"] = [{"step": i, "objections": found[i]} for i in sorted(found)]
    role_sampling.note(working, "review", held=1)
    workflow.mark_reviewed(working, max(steps) + 1)
    if found or dropped:
        working.log("review", disputes=working.memory["disputes"], dropped=dropped)


def lines_of(steps: Mapping[int, tuple[str, StepRecord]]) -> dict[int, str]:
    return {i + 1: advocate.step_line(text, r.action, r.seen) for i, (text, r) in steps.items()}


def objections(
    run: Run,
    name: str,
    context: str,
    steps: Mapping[int, tuple[str, StepRecord]],
    case_of: Callable[[int], DecisionInput],
    agents: Sequence[int] = (),
) -> tuple[dict[int, list[Objection]], list[dict[str, Any]]]:
    """The objections that deserve a debate, by the index of their step, and those that do not."""
    agents, lines = agents or range(run.settings.advocates), lines_of(steps)
    reviews = [partial(advocate.review, run, name, agent, context, lines) for agent in agents]
    disputes: dict[int, list[Objection]] = {}
    dropped: list[dict[str, Any]] = []
    for agent, reply in zip(agents, run.sampler.gateway.gather(reviews), strict=True):
        heard = [(number - 1, said) for number, said in reply if not steps[number - 1][1].by_user]
        for place, (index, said) in enumerate(heard):
            evaluator, taken = run.evaluator(case_of(index)), steps[index][1].action
            made = advocate.as_objection(
                evaluator, said, f"R{agent + 1}{'ab'[place]}", agent, taken
            )
            evaluations = {a: evaluator.examine(a) for a in (taken, made["alternative"]) if a}
            view = DebateView({taken: 1}, (), (), (), evaluations, {})
            if why := refutation(evaluator, made, view, run.header) or _no_offer(made, evaluations):
                dropped.append({**made, "step": index, "refuted": why})
            else:
                disputes.setdefault(index, []).append(made)
    return disputes, dropped


def _no_offer(objection: Objection, evaluations: dict[str, Evaluation]) -> str | None:
    """A weak advocate objects to almost anything, and a debate costs many calls."""
    offered = evaluations.get(objection["alternative"])
    if offered is None or offered["predicted"] is None or "breaks" in offered:
        return "it offers no alternative that can be carried out"
    return None
