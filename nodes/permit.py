"""The judgement of another agent's tool calls: the case for a debate, and its verdict."""

import json
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from ..state import values
from ..state.case import Case
from ..state.schemas import DebateState
from .debate import docket_of
from .run import Run

REFUSED = "This call was not run"
SHOWN_MESSAGES = 12
LONGEST_MESSAGE = 4000
LONGEST_RESULT = 1500
# A call is judged whole, or not at all.
LONGEST_CALL = 100_000


def call_text(name: str, arguments: dict[str, Any]) -> str:
    shown = (f"{key}={values.show(value, 2 * LONGEST_CALL)}" for key, value in arguments.items())
    return f"{name}({', '.join(shown)})"


def supplied(messages: Sequence[BaseMessage]) -> list[str]:
    """What users and tools have said. An error may only be echoing a made-up id."""
    return [
        message.text
        for message in reversed(messages)
        if not isinstance(message, AIMessage) and getattr(message, "status", "") != "error"
    ]


def was_challenged(messages: Sequence[BaseMessage], challenge: str) -> bool:
    refusals = (m.text for m in messages if isinstance(m, ToolMessage) and m.status == "error")
    return any(text.startswith(REFUSED) and challenge in text for text in refusals)


def case_of(
    messages: Sequence[BaseMessage], action: str, tools: Sequence[str], notes: Sequence[str]
) -> Case:
    """The user's words are kept however long the conversation has grown."""
    asked = [m for m in messages[:-SHOWN_MESSAGES] if m.type in ("system", "human")]
    kept = [*asked[:2], *asked[2:][-4:], *messages[-SHOWN_MESSAGES:]]
    return {
        "id": "calls",
        "purpose": "step",
        "belief": values.dump(""),
        "context": "\n".join(["Tools:", *tools]),
        "situation": "\n".join(filter(None, map(_line, kept))),
        "notes": list(notes),
        "margin": 1,
        "earlier": {action: 1},
        "closed": True,
        "thorough": True,
    }


def _line(message: BaseMessage) -> str:
    if isinstance(message, ToolMessage):
        return f"{message.name or 'A tool'} returned {values.show(message.text, LONGEST_RESULT)}"
    text = " ".join(message.text.split())[:LONGEST_MESSAGE]
    if not isinstance(message, AIMessage):
        return f"{'System' if message.type == 'system' else 'User'}: {text}"
    calls = [f"{c['name']} with {json.dumps(c['args'], default=str)}" for c in message.tool_calls]
    said = [f"Agent: {text[:LONGEST_RESULT]}"] if text else []
    return "\n".join([*said, *(f"Agent called {call[:LONGEST_RESULT]}" for call in calls)])


def verdict(state: DebateState, run: Run) -> dict[str, Any]:
    """Why the calls may not run, if they may not, and what stands against them."""
    docket, ruling = docket_of(state), state["ruling"]
    (action,) = docket.earlier
    key = docket.key(action)
    flaws = [o["flaw"] for o in docket.live_objections() if docket.key(o["against"]) == key]
    if ruling is None:
        refusal = f"it could not be checked. {state['halts'][0]}"
    elif not run.panel.heard("rule") or (
        run.settings.advocates and not run.panel.heard("critique")
    ):
        refusal = "it could not be checked, as the checking model gave no usable reply."
    elif docket.key(ruling["action"]) == key:
        refusal = None
    else:
        upheld = [o["flaw"] for o in docket.objections if o["id"] in ruling["upheld"]]
        refusal = " ".join(dict.fromkeys(upheld)) or f"{ruling['reason']}."
        refusal += f" Suggested instead: {ruling['action']}" if ruling["action"] else ""
    return {"refusal": refusal, "flaws": flaws}
