"""A real model whose replies are kept, so that strategies can be compared on the same samples.

Two strategies that send the same prompt with the same seed get the same reply, and both are charged
the processor time that it took. An interrupted benchmark also goes on where it stopped.
"""

import hashlib
import json
import sqlite3
import time
from pathlib import Path
from typing import Any, ClassVar

from langchain_core.language_models import BaseChatModel, ModelProfile
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from tachava import Settings
from tachava.models.local.chat_model import PROFILE
from tachava.models.schemes import build
from tachava.state.profile import SMALL_MODEL, ProfileOverrides

OUT = Path(__file__).parent / "out"


class Paired(BaseChatModel):
    """Wraps a `local:` model."""

    serial: ClassVar[bool] = True
    accepts_request_options: ClassVar[bool] = True
    usd_per_million_tokens: ClassVar[tuple[float, float]] = (0.0, 0.0)

    profile_additions: ClassVar[ProfileOverrides] = SMALL_MODEL

    spec: str
    inner: Any = None
    seconds: float = 0.0

    @property
    def _llm_type(self) -> str:
        return "paired"

    def _resolve_model_profile(self) -> ModelProfile:
        return PROFILE

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        request = json.dumps([self.spec, [message.text for message in messages], options])
        key = hashlib.sha256(request.encode()).hexdigest()
        OUT.mkdir(exist_ok=True)
        with sqlite3.connect(OUT / "replies.db", timeout=60) as kept:
            kept.execute("CREATE TABLE IF NOT EXISTS replies (key PRIMARY KEY, asked, reply, s)")
            row = kept.execute("SELECT reply, s FROM replies WHERE key = ?", (key,)).fetchone()
            if row is None:
                self.inner = self.inner or build(self.spec, Settings())
                began = time.process_time()
                reply = self.inner.invoke(messages, **options).model_dump_json()
                row = (reply, time.process_time() - began)
                entry = (key, messages[-1].text, *row)
                kept.execute("INSERT OR REPLACE INTO replies VALUES (?, ?, ?, ?)", entry)
        self.seconds += row[1]
        message = AIMessage.model_validate_json(row[0])
        return ChatResult(generations=[ChatGeneration(message=message)])
