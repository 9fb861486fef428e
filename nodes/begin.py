"""The first node of each graph: it checks the input, and sets every channel to its start."""

from collections.abc import Callable
from typing import Any

from langgraph.runtime import Runtime

from ..engine.runtime import inputs, listing
from ..engine.runtime.inputs import choices_of, steps_of, task_of, with_steps
from ..engine.runtime.run import Run
from ..engine.runtime.session import Session
from ..engine.runtime.working_state import world_of
from ..jobs.choose import workflow_for
from ..state import chat
from ..state.errors import InputError
from ..state.goals import WORK, new_goal
from ..state.schemas import no_debate
from . import conversation


def begin(given: dict[str, Any], session: Session, runtime: Runtime[Any]) -> dict[str, Any]:
    """The solver's opening state, or that of a job which a retry or a chat message goes on with."""
    if session.guard and (state := session.guard.saved_state()):
        return {**state, "run_id": state["header"]["id"], "status": "running"}
    if state := conversation.continued(given, session, runtime):
        return state
    job = session.setup.job_for(session.setup.picks(runtime.context))
    sent, given = given, with_steps(given, job.task, job.steps)
    header = session.header(task_of(given, job.task), runtime)
    if chat.request_of(sent):
        header["chat"] = chat.user_turns(sent["messages"])
    run = session.run(inputs.with_chat(header, sent), runtime)
    inputs.require_usable(run)
    domain, steps = run.domain, steps_of(given, run.domain)
    workflow = workflow_for(run, None, has_steps=bool(steps))
    if workflow.environment.has_effects():
        if run.forgetful:
            raise InputError(
                "Tools that change things need a store beside the checkpointer, or a resumed run "
                "could not tell which calls were made. Pass store= as well."
            )
        pause = chat.open_pause(sent)
        if pause.get("made") and (steps or pause["pause"] != "question"):
            raise InputError(
                "This chat's job paused after it had called tools, and a new run could make those "
                "calls again. Give the solver a checkpointer and a store, so that it can go on."
            )
        session.refuse_restart(run, runtime)
    session.keep_paused(None, runtime)
    memory, belief = workflow.new_memory(), domain.dump(domain.start())
    lines = chat.lines_of(sent, own_replies=workflow.reads_chat and not job.steps)
    is_beside = chat.request_of(given) and domain.task not in (None, run.header["task"])
    own = [f"The job as a whole: {domain.task}"] if is_beside else []
    memory["facts"] = own + inputs.fitted(run, lines)
    root = new_goal(domain.goal, {"belief": belief, "step": 0, "head": None}, 0)
    workflow.start(root, steps)
    if job.notes:
        root["caveats"] = [*job.notes, *root.get("caveats", ())]
    workflow.follow_chat(root, given, lines)
    belief = root["start"]["belief"]
    run.emit("begin", run_id=run.header["id"], total=root["end"] or None)
    state = {
        **dict.fromkeys(("task", "steps", "reason", "result", "head", "debate", "last_step")),
        **no_debate(),
        "votes": {},
        "channels": None,
        "header": run.header,
        "run_id": run.header["id"],
        "status": "running",
        "belief": belief,
        "world": world_of(run, domain.load(belief)),
        "step_count": 0,
        "rollbacks": 0,
        "goals": [root],
        "memory": memory,
        "agenda": WORK,
        "assurance": {},
        "flagged": 0,
        "decided_by": {},
        "quality": {},
        "expert_audit": {},
        "assumptions": [],
        "shortened": [],
        "usage": {},
    }
    if session.lists(runtime):
        models = session.setup.role_models_for(run.header["picks"]).names()
        listing.enlist(run, state, job.domain_for(run.header), models)
    return state


def pose(
    given: dict[str, Any],
    session: Session,
    runtime: Runtime[Any],
    *,
    ask: Callable[[Run, list[str]], dict[str, Any]],
) -> dict[str, Any]:
    """The opening state of a vote or a debate, which `ask` makes from the earlier turns."""
    header = session.header(task_of(given), runtime, choices_of(given))
    run = session.run(inputs.with_chat(header, given), runtime)
    inputs.require_usable(run)
    opening = ask(run, inputs.fitted(run, chat.lines_of(given)))
    return {**opening, "task": None, "choices": None, "status": "running"}
