"""A paused job's side of a chat: what it tells the user, and what the next message does to it."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage
from langgraph.runtime import Runtime

from ..engine.runtime import inputs
from ..engine.runtime.replies import can_ask
from ..engine.runtime.run import Run
from ..engine.runtime.session import Session
from ..engine.runtime.working_state import WorkingState
from ..jobs.choose import workflow_of
from ..state import chat
from ..state.blocks import text_of
from ..state.goals import WORK, NextNode
from ..state.schemas import SolverState
from ..state.text import storable

_STILL_WAITING = (
    "The job is still paused, and your message has not been acted on. {why} A chat message "
    "cannot settle that: reply to the interrupt, or send a new `task` to give the job up."
)


def pause_messages(state: SolverState, run: Run) -> list[AIMessage]:
    """The question of a pause. Any other pause is told only in a chat that cannot be resumed."""
    next_node, working = state["agenda"], WorkingState(state, run)
    why, question = next_node.get("why", ""), _question_of(next_node)
    if not question and (can_ask() or "chat" not in run.header):
        return []
    text = question if question and question in why else f"{why} {question}".strip()
    kept = workflow_of(working).recap(working, is_paused=True)
    kept["pause"] = "question" if question else "other"
    return [chat.reply(storable(text), run.header["task"], (), **kept)]


def answered(state: SolverState, run: Run, answer: str) -> dict[str, Any]:
    """The update that has the step tried again, with the user's answer if there is one."""
    working = WorkingState(state, run)
    memory = working.memory
    memory["epoch"] += 1
    if answer:
        question = str(state["agenda"].get("question"))
        memory["facts"] = [*memory["facts"], f"{question} The user answered: {answer}"]
        memory["answers"][question] = answer
    return {"agenda": WORK, "memory": workflow_of(working).resumed(memory, answered=bool(answer))}


def continued(
    given: Mapping[str, Any], session: Session, runtime: Runtime[Any]
) -> dict[str, Any] | None:
    """The state in which a paused job takes a chat message. None if the input is a new job."""
    if given.get("task") is not None or given.get("steps"):
        return None
    state, new = _paused_job(given, session, runtime)
    if state is None:
        return None
    header, next_node = inputs.with_chat(state["header"], given), state["agenda"]
    if "chat" in header:
        header["chat"] = chat.user_turns(given["messages"])
    run = session.run(header, runtime)
    has_effects = workflow_of(WorkingState(state, run)).environment.has_effects()
    if not (_question_of(next_node) or "request" in next_node or has_effects):
        return None
    inputs.require_usable(run)
    if has_effects:
        session.refuse_restart(run, runtime)
    session.keep_paused(None, runtime)
    update = {key: state[key] for key in SolverState.__annotations__ if key in state}
    update |= {"header": header, "run_id": header["id"], "status": "running", "reason": None}
    if not _question_of(next_node):
        told = _STILL_WAITING.format(why=next_node.get("why", ""))
        return {**update, "messages": [chat.reply(storable(told), header["task"], pause="other")]}
    answer = storable("\n".join(map(text_of, new)).strip())
    return update | answered(state, run, answer) if new else update


def _paused_job(
    given: Mapping[str, Any], session: Session, runtime: Runtime[Any]
) -> tuple[Any, list[HumanMessage]]:
    """The state of the job that this chat has paused, if any, and what the user has said since."""
    messages = given.get("messages") or []
    if given.get("agenda", WORK)["to"] == "pause":
        return given, chat.unanswered(messages)
    # New input to a parent graph opens its subgraph afresh, with none of the earlier state.
    state = session.paused_state(runtime)
    new = chat.said_since(state["header"]["chat"], messages) if state else []
    return (state if new else None), new


def _question_of(next_node: NextNode) -> str:
    """The question of a pause that takes an answer in words, or an empty text."""
    return "" if "then" in next_node else next_node.get("question") or ""
