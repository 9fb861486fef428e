"""How a task builds on the turns before it."""

from collections.abc import Mapping
from typing import Any

from ...engine.domain.base import Domain
from ...engine.runtime import conversation
from ...engine.runtime.working_state import WorkingState
from ...state import chat, values
from ...state.errors import InputError
from ...state.goals import WORK, NextNode, new_goal
from ...state.text import digest


def _job(domain: Domain[Any]) -> str:
    """Only a state of variables goes on to the next turn, and not past a goal."""
    if domain._wording is None or domain.goal:
        return ""
    return chat.BLANK if domain._wording.is_open else digest(domain.dump(domain.start()))


def kept(working: WorkingState) -> dict[str, str]:
    """What the reply of a run that succeeded holds for the next one."""
    if not (job := _job(working.run.domain)):
        return {}
    name = working.goals[0].get("headline")
    return {
        "job": job,
        "belief": values.dump({"value": working.belief[name]}) if name else working.text,
    }


def earlier(given: Mapping[str, Any], domain: Domain[Any]) -> chat.Earlier:
    found = chat.earlier(given, _job(domain) if given.get("messages") else "")
    try:
        if found["belief"] is not None:
            found["belief"] = domain.dump({**domain.load(found["belief"])})
    except (ValueError, TypeError):
        raise InputError("The state in an earlier reply is damaged. Begin a new chat.") from None
    return found


def ask(working: WorkingState, question: str) -> NextNode:
    """For a task that refers to something it was not given. An earlier turn may hold it."""
    if (earlier := working.goals[0].get("earlier")) is None:
        return {"to": "pause", "why": f"The task lacks a fact. {question}", "question": question}
    start = working.goals[0]["start"].copy()
    start["belief"] = earlier["belief"] or start["belief"]
    working.restore(start)
    working.goals = [{**new_goal(None, start, 0), "kind": "open"}]
    working.memory["facts"] = conversation.fitted(working.run, earlier["lines"])
    return WORK
