"""What a debate on another agent's tool calls tells the guard."""

from typing import Any

from ..engine.roles.debate_turns import view_of
from ..engine.runtime.run import Run
from ..models.replies import OVERFLOW, OVERSIZED
from ..state.schemas import DebateState


def verdict(state: DebateState, run: Run) -> dict[str, Any]:
    """Why the calls may not run, what stands against them, and what the judges did not see."""
    view, ruling, unseen = view_of(state), state["ruling"], run.window.shortened
    (action,) = view.earlier
    key = view.key(action)
    against = [o for o in view.live_objections() if view.key(o["against"]) == key]
    upheld = [o["flaw"] for o in against if ruling and o["id"] in ruling["upheld"]]
    if ruling is None:
        refusal, unseen = f"it could not be checked. {state['halts'][0]}", []
    elif not run.sampler.heard("rule") or (
        run.settings.advocates and not run.sampler.heard("critique")
    ):
        cause = f" ({overrun})" if (overrun := run.sampler.gateway.overrun) else ""
        refusal = f"it could not be checked, as the checking model gave no usable reply{cause}."
        if overrun in (OVERFLOW, OVERSIZED):
            unseen = [*unseen, "the conversation, which their provider found too long"]
    elif view.key(ruling["action"]) == key and not upheld:
        refusal = None
    else:
        refusal = " ".join(dict.fromkeys(upheld)) or f"{ruling['reason']}."
        if ruling["action"] and view.key(ruling["action"]) != key:
            refusal += f" Suggested instead: {ruling['action']}"
    return {"refusal": refusal, "flaws": [o["flaw"] for o in against], "unseen": unseen}
