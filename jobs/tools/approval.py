"""What stands between a decided call and the world: challenges, a review, and the user's approval.

A challenge tells the workers that their call repeats an earlier one, or holds an identifier that
nobody gave. If they decide on the same call again, it goes ahead, with approval if it is risky.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from typing import TYPE_CHECKING, Any

from ...engine.deciders.cascade import Decision
from ...engine.loop.environment import Failure
from ...engine.runtime.working_state import WorkingState
from ...state import values
from ...state.errors import Illegal, RedFlag
from ...state.goals import NextNode, asking
from ...state.text import digest
from ...state.user_request import NOT_UNDERSTOOD, UserRequest
from ...storage.ledger import Ledger
from ...storage.records import StepRecord
from . import provenance, setbacks
from .setbacks import set_back
from .state import PendingAction, acting_on, is_prescribed, state_of
from .toolbox.call import BoundCall, clipped, written
from .toolbox.tool import Tool, identifier

if TYPE_CHECKING:
    from .workflow import ToolWorkflow

# How far back to look for a call that is about to be repeated.
REMEMBERED_EFFECTS = 200
# The characters of one argument in a request for approval.
LONGEST_SHOWN = 100_000


@dataclass(frozen=True)
class Challenge:
    about: str  # the same whenever this challenge is raised again
    why: str
    is_risky: bool = True  # an irreversible call then needs approval, if the workers keep to it


_JUST_MADE = Challenge("just made", "this very call has just been made")
_MADE_EARLIER = Challenge("made earlier", "this very call was made earlier", is_risky=False)
_MAY_HAVE_WORKED = Challenge(
    "may have worked", "this very call was made earlier, and may have worked"
)


def hold(
    working: WorkingState,
    workflow: "ToolWorkflow",
    pending: PendingAction,
    record: StepRecord,
    call: BoundCall,
    reply: Mapping[str, Any],
) -> NextNode | None:
    """What must happen before a call is made. Returns None if it may be made now."""
    tools, is_final = workflow.tools, call.effect == "irreversible"
    challenges = [] if record.by_user else _challenges(working, workflow, pending, record, call)
    for challenge in challenges[:1]:
        if not setbacks.was_told(working, challenge.about, challenge.why):
            return set_back(working, pending, challenge.why, about=challenge.about, challenged=True)
        record.assumptions.append(f"{challenge.why}, and the workers kept to `{call.shown}`")
    if is_final and working.run.reviews and state_of(working)["reviewed"] < working.step:
        return {"to": "review", "then": dict(acting_on(pending))}
    if unmet := tools.interpreter.checker(working.belief).admit(call):
        refused = Failure("refused", clipped(unmet), call.shown)
        next_node = None if record.by_user else workflow.on_failure(working, refused)
        return next_node or set_back(working, pending, unmet)

    is_by_policy = call.approve and not tools.skips(call)
    if record.by_user or reply.get("ticket") == call.stamp or not (is_by_policy or is_final):
        return None
    upheld, others = _objections(working, pending, record)
    if not (is_by_policy or any(c.is_risky for c in challenges) or (upheld and not tools.dry_run)):
        return None
    request: UserRequest = {
        "kind": "approval",
        "ticket": call.stamp,
        "action": record.action,
        "call": written(call.tool, call.arguments, LONGEST_SHOWN),
        "prediction": pending["prediction"],
        "tool": call.tool,
        "arguments": as_json(tools.interpreter.toolbox.tools[call.tool], call),
        "trouble": NOT_UNDERSTOOD if reply.get("unclear") else pending.get("trouble", ""),
        "objections": [*(challenge.why for challenge in challenges[:1]), *upheld, *others],
    }
    why = f"{pending.get('trouble', '')} `{call.shown}` needs approval.".strip()
    if upheld and is_final:
        why += " It cannot be undone, and an objection to it was upheld."
    return asking(why, request, acting_on(pending))


def as_json(tool: Tool, call: BoundCall) -> str:
    """A call's arguments under the tool's own names, as a chat client shows and edits them."""
    return json.dumps(values.with_floats(tool.as_declared(call.arguments)), ensure_ascii=False)


def edited_arguments(edit: str, tool: str) -> dict[str, Any]:
    """The arguments of a user's edit of a call. Raises `Illegal` if it is of another tool."""
    name, arguments = values.load(edit)
    if identifier(name) != tool:
        raise Illegal(f"it must be a call of {tool}")
    return arguments


def _challenges(
    working: WorkingState,
    workflow: "ToolWorkflow",
    pending: PendingAction,
    record: StepRecord,
    call: BoundCall,
) -> list[Challenge]:
    """The challenges to a call. The workers are told only of the first."""
    header, found = working.run.header, [*filter(None, [_repeat(working, workflow, call)])]
    if header.get("media"):  # an id may stand in an attachment, which only the models can read
        return found
    given = f"{header.get('system', '')}\n{pending['given']}"
    if names := workflow.tools.made_up(working.belief, record.action, call, given):
        found.append(Challenge(digest(repr(names)), provenance.challenge(names)))
    return found


def _repeat(working: WorkingState, workflow: "ToolWorkflow", call: BoundCall) -> Challenge | None:
    """Challenge an effect that stands already, unless another step of the user's asks for it."""
    state, is_listed = state_of(working), is_prescribed(working)
    if call.repeatable or (is_listed and not call.is_once_only):
        return None
    earlier = islice(Ledger(working.run.journal).standing(), REMEMBERED_EFFECTS)
    in_step = workflow.is_prescribed(working)
    made = list(takewhile(lambda e: not in_step or e.step == working.step, earlier))
    same = next((e for e in made if e.stamp == call.stamp), None)
    if same and (in_step or state["mending"] or same is made[0]):
        return _JUST_MADE
    # After other work, an open job may well need to run its tests or its build again. But not
    # because repair has told it that something went wrong, or because the result looked wrong.
    # Nor do other arguments make that safe, since they may differ only in their wording.
    last = same or next((e for e in made if e.tool == call.tool), None)
    is_repaired = not in_step and (working.goals[0]["notes"] or state["tried"])
    if last and call.is_once_only:
        as_made = replace(call, arguments=values.load(last.arguments))
        if is_repaired or workflow.tools.result_doubt(working.belief, as_made, last.value):
            similar = Challenge(last.stamp, f"`{last.shown}` was called, and may have worked")
            return _MAY_HAVE_WORKED if same else similar
    return _MADE_EARLIER if same else None


def _objections(
    working: WorkingState, pending: PendingAction, record: StepRecord
) -> tuple[list[str], list[str]]:
    """The flaws that advocates found in the call: those that were upheld, and the others."""
    debate = working.run.journal.read(record.debate) if record.debate else {}
    upheld, others = list[str](), list[str]()
    for objection in debate.get("objections", ()):
        is_live = objection["id"] not in debate["refuted"]
        if is_live and debate["findings"][objection["against"]]["key"] == pending["key"]:
            is_upheld = objection["id"] in debate["ruling"]["upheld"]
            (upheld if is_upheld else others).append(objection["flaw"])
    return upheld, others


def edited(
    working: WorkingState,
    workflow: "ToolWorkflow",
    pending: PendingAction,
    call: BoundCall,
    edit: str,
) -> NextNode:
    """Give the call that awaits approval the user's arguments. Its action keeps its variable."""
    try:
        new = workflow.tools.interpreter.toolbox.call(
            call.tool, (), edited_arguments(edit, call.tool)
        )
    except Illegal as error:
        return acting_on({**pending, "trouble": f"Your action was refused: {error}."})
    action = StepRecord.from_row(pending["record"]).action
    target = workflow.tools.interpreter.form(working.belief, action).target
    text = written(new.tool, new.arguments)
    return replaced(working, workflow, pending, f"{target} = {text}" if target else text)


def replaced(
    working: WorkingState, workflow: "ToolWorkflow", pending: PendingAction, text: object
) -> NextNode:
    """Put the user's own action in place of one that awaits approval, if the verifier allows."""
    case = setbacks.with_done_barred(
        workflow.next_step(working, 1).case, barred=is_prescribed(working)
    )
    case["prescribed"] = False
    evaluator = working.run.vote_evaluator(case, working.belief)
    try:
        action = evaluator.read([str(text)])
        evaluation = evaluator.examine(action)
        why = evaluation["veto"] or ("it asks a question" if "missing" in evaluation else None)
    except RedFlag as flag:
        why = str(flag)
    else:
        if why is None:
            record = StepRecord(action, "vote", by_user=True)
            own = workflow.environment.pending(Decision(record, evaluation, pending["given"]))
            return acting_on({**own, "instead_of": pending})
    return acting_on({**pending, "trouble": f"Your action was refused: {why.rstrip('.')}."})
