"""How a run stops: finished, or paused until the user resumes it."""

from typing import Any

from langgraph.types import interrupt

from ..engine.runtime import listing
from ..engine.runtime.replies import drop_reply, keep_paused
from ..engine.runtime.run import Run
from ..engine.runtime.working_state import WorkingState
from ..jobs.choose import workflow_of
from ..state import chat, values
from ..state.goals import pending
from ..state.schemas import SolverState, Status
from ..state.text import storable
from ..state.user_request import reply_to
from ..storage.assurance import summarise
from . import conversation


def _standing(state: SolverState, run: Run, status: Status) -> tuple[dict[str, Any], str]:
    """The output, and a reply that tells its result."""
    run.sampler.save()
    working = WorkingState(state, run)
    result, reply = workflow_of(working).report(working, status)
    if "chat" in run.header and status == "succeeded":
        reply = workflow_of(working).chat_text(working, reply)
    output = {
        "status": status,
        "reason": storable(state["agenda"].get("why", "")) or None,
        "result": values.plain(result),
        **summarise(run.journal, state["head"], state["goals"][0].get("caveats", ())),
        "shortened": run.window.shortened,
        "usage": run.sampler.meter.usage(),
    }
    listing.keep_copy(run, {**state, **output})
    return output, reply


def finish(state: SolverState, run: Run) -> dict[str, Any]:
    """End the run. It has failed if the state's `agenda` gives a reason, and else succeeded."""
    why = state["agenda"].get("why")
    output, told = _standing(state, run, "failed" if why else "succeeded")
    working = WorkingState(state, run)
    text, own_notes, kept = workflow_of(working).reply(working, told, why)
    kept = {**kept, **workflow_of(working).recap(working, is_paused=False)}
    notes = [*own_notes, *(("Assumed", assumption) for assumption in output["assumptions"])]
    notes += [("Shortened", what) for what in output["shortened"]]
    return {**output, "messages": [chat.reply(text, run.header["task"], notes, **kept)]}


def pause(state: SolverState, run: Run) -> dict[str, Any]:
    """Write the status before the interrupt, so that whoever reads the thread sees it."""
    drop_reply()
    run.paused.set()
    keep_paused(state)
    messages = conversation.pause_messages(state, run)
    return paused(state, run) | ({"messages": messages} if messages else {})


def paused(state: SolverState, run: Run) -> dict[str, Any]:
    return _standing(state, run, "paused")[0]


def wait(state: SolverState, run: Run) -> dict[str, Any]:
    """Interrupt. This node runs again from its start on resume, so it does nothing else."""
    reply = interrupt(pending(state["agenda"]))
    keep_paused(None)
    return after_reply(state, run, reply)


def after_reply(state: SolverState, run: Run, reply: Any) -> dict[str, Any]:
    """The update with which a paused run goes on."""
    next_node = state["agenda"]
    resumed = {"status": "running", "reason": None}
    if "request" in next_node and "then" in next_node:
        said = reply_to(next_node["request"], reply)
        return {**resumed, "agenda": {**next_node["then"], "reply": said}}
    if "then" in next_node:
        return {**resumed, "agenda": next_node["then"]}
    answer = reply.get("answer") if isinstance(reply, dict) else reply
    said = "" if answer is None or answer is True else storable(str(answer).strip())
    update = resumed | conversation.answered(state, run, said)
    return {**update, "messages": [chat.answer(said)]} if said else update
