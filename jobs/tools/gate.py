"""What stands between a decided call and the world: challenges, a review, and approval."""

import dataclasses
from collections.abc import Mapping
from itertools import islice, takewhile
from typing import TYPE_CHECKING, Any

from ...engine.deciders.cascade import Decision
from ...engine.domain.evaluator import Evaluator
from ...engine.loop.environment import Failure
from ...engine.runtime.run import Run
from ...engine.runtime.working_state import WorkingState
from ...state import values
from ...state.errors import RedFlag
from ...state.goals import NextNode, asking
from ...state.user_request import UserRequest
from ...storage.ledger import Effect, Ledger
from ...storage.records import StepRecord
from . import setbacks
from .acting import Call, clipped, written
from .state import PendingAction, acting_on, state_of, tools_of

if TYPE_CHECKING:
    from .workflow import ToolWorkflow

# How far back to look for a call that is about to be repeated.
REMEMBERED_EFFECTS = 200
LONGEST_SHOWN = 100_000

_JUST_MADE = "this very call has just been made"
_MADE_EARLIER = "this very call was made earlier"
_MAY_HAVE_WORKED = "this very call was made earlier, and may have worked"


def hold(
    working: WorkingState,
    workflow: "ToolWorkflow",
    pending_action: PendingAction,
    record: StepRecord,
    call: Call,
    reply: Mapping[str, Any],
) -> NextNode | None:
    """What must happen before the call may be made, if anything."""
    domain, again = tools_of(working), acting_on(pending_action)
    repeat = None if record.by_user else _repeat(working, workflow, call)
    given = f"{working.run.header.get('system', '')}\n{pending_action['given']}"
    # An id may stand in an attachment, which only the models can read.
    is_given = record.by_user or working.run.header.get("media")
    made_up = None if is_given else domain.challenge(working.belief, record.action, given)
    challenge = repeat or made_up
    if challenge and not setbacks.was_told(working, challenge):
        return setbacks.set_back(working, pending_action, challenge, challenged=True)
    if challenge:
        record.assumptions.append(f"{challenge}, and the workers kept to `{call.shown}`")
    is_final = call.effect == "irreversible"
    if is_final and working.run.reviews and state_of(working)["reviewed"] < working.step:
        return {"to": "review", "then": dict(again)}
    if unmet := domain.admit(working.belief, call):
        refused = Failure("refused", clipped(unmet), call.shown)
        next_node = None if record.by_user else workflow.on_failure(working, refused)
        return next_node or setbacks.set_back(working, pending_action, unmet)
    if record.by_user or reply.get("ticket") == call.stamp or not (call.approve or is_final):
        return None
    upheld, others = _objections(working, pending_action, record)
    is_risky = bool(made_up) or repeat not in (None, _MADE_EARLIER)
    if call.approve or is_risky or (upheld and not domain.rehearses):
        why = (
            " It cannot be undone, and an objection to it was upheld."
            if upheld and is_final
            else ""
        )
        return _approval(
            pending_action, record, call, [*filter(None, [challenge]), *upheld, *others], why
        )
    return None


def _repeat(working: WorkingState, workflow: "ToolWorkflow", call: Call) -> str | None:
    """Challenge an effect that stands already, unless another step of the user's asks for it."""
    is_listed = setbacks.is_prescribed(working)
    if call.repeatable or (is_listed and not call.is_once_only):
        return None
    earlier = islice(Ledger(working.run.journal).standing(), REMEMBERED_EFFECTS)
    in_step = is_listed or workflow.repeats_within == "step"
    made = list(takewhile(lambda e: not in_step or e.step == working.step, earlier))
    same = next((e for e in made if e.stamp == call.stamp), None)
    if same and (in_step or state_of(working)["mending"] or same is made[0]):
        return _JUST_MADE
    # After other work, an open job may well need to run its tests or its build again. But not
    # because repair has told it that something went wrong, or because the result looked wrong.
    # Nor do other arguments make that safe, since they may differ only in their wording.
    last = same or next((e for e in made if e.tool == call.tool), None)
    is_repaired = not in_step and (working.goals[0]["notes"] or state_of(working)["tried"])
    if last and call.is_once_only:
        result = values.load(last.result or "null")
        if is_repaired or tools_of(working).doubt(working.belief, "", _as_made(call, last), result):
            return _MAY_HAVE_WORKED if same else f"`{last.shown}` was called, and may have worked"
    return _MADE_EARLIER if same else None


def _as_made(call: Call, effect: Effect) -> Call:
    return dataclasses.replace(call, arguments=values.load(effect.arguments))


def _objections(
    working: WorkingState, pending_action: PendingAction, record: StepRecord
) -> tuple[list[str], list[str]]:
    """The flaws that advocates found in the call: those that were upheld, and the others."""
    if not record.debate:
        return [], []
    debate, upheld, others = working.run.journal.read(record.debate), list[str](), list[str]()
    for objection in debate.get("objections", ()):
        is_live = objection["id"] not in debate["refuted"]
        if is_live and debate["findings"][objection["against"]]["key"] == pending_action["key"]:
            is_upheld = objection["id"] in debate["ruling"]["upheld"]
            (upheld if is_upheld else others).append(objection["flaw"])
    return upheld, others


def _approval(
    pending_action: PendingAction, record: StepRecord, call: Call, objections: list[str], why: str
) -> NextNode:
    request: UserRequest = {
        "kind": "approval",
        "ticket": call.stamp,
        "action": record.action,
        "call": written(call.tool, call.arguments, LONGEST_SHOWN),
        "prediction": pending_action["prediction"],
        "objections": objections,
    }
    why = f"{pending_action.get('trouble', '')} `{call.shown}` needs approval.{why}".strip()
    return asking(why, request, acting_on(pending_action))


def replace(
    working: WorkingState, workflow: "ToolWorkflow", pending_action: PendingAction, text: object
) -> NextNode:
    """Put the user's own action in place of one that awaits approval, if the verifier allows."""
    case = workflow.next_step(working, 1).case
    lenient = {
        **case,
        "prescribed": False,
        "barred": setbacks.always_barred(working),
        "refused": {},
    }
    evaluator = Evaluator(working.run.domain, lenient, working.belief)  # pyright: ignore[reportArgumentType]
    try:
        action = evaluator.read([str(text)])
        evaluation = evaluator.examine(action)
        why = evaluation["veto"] or ("it asks a question" if "missing" in evaluation else None)
        if why is None:
            record = StepRecord(action, "vote", by_user=True)
            mine = pending_action_of(
                working.run, Decision(record, evaluation, pending_action["given"])
            )
            return acting_on({**mine, "instead_of": dict(pending_action)})
    except RedFlag as flag:
        why = str(flag)
    return acting_on({**pending_action, "trouble": f"Your action was refused: {why}."})


def pending_action_of(run: Run, decision: Decision) -> PendingAction:
    evaluation, domain = decision.evaluation, run.domain
    assert evaluation is not None
    return {
        "record": decision.record.to_row(),
        "key": evaluation["key"],
        "kind": evaluation.get("kind", "code"),
        "tool": evaluation.get("tool", ""),
        "prediction": domain.brief(domain.load(evaluation["predicted"] or "")),
        "given": decision.given,
    }
