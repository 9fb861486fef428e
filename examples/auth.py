"""Bearer tokens for a served graph. Each owner reaches only the threads that it made.

Set TACHAVA_TOKENS to OWNER:TOKEN,OWNER:TOKEN, and name this file under "auth" in langgraph.json.
"""

import hmac
import os
from typing import Any

from langgraph_sdk import Auth

auth = Auth()


@auth.authenticate
async def by_token(headers: dict[Any, Any]) -> Auth.types.MinimalUserDict:
    # LangGraph's server gives the headers as bytes, and Aegra as text.
    offered = os.fsencode(headers.get(b"authorization") or headers.get("authorization") or "")
    for entry in os.environ.get("TACHAVA_TOKENS", "").split(","):
        owner, _, token = entry.strip().partition(":")
        if token and hmac.compare_digest(offered, os.fsencode(f"Bearer {token}")):
            return {"identity": owner}
    raise Auth.exceptions.HTTPException(status_code=401, detail="A valid token is needed.")


@auth.on
async def nothing_else(ctx: Auth.types.AuthContext, value: Any) -> bool:
    """Callers change no assistant, and reach neither the store nor the schedules."""
    return ctx.resource == "assistants" and ctx.action in ("read", "search")


@auth.on.threads
async def own_threads(ctx: Auth.types.AuthContext, value: Any) -> dict[str, str]:
    owner = {"owner": ctx.user.identity}
    if value.get("metadata") is None:
        value["metadata"] = {}
    value["metadata"].update(owner)  # in place, or LangGraph's server does not see it
    return owner
