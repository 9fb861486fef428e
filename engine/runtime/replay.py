"""A sampler whose replies are kept in a file, so that work which is begun again costs nothing."""

import hashlib
import json
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from langchain_core.messages import BaseMessage

from ...models.request import Occasion, Reply, Request
from ...state.prompts import Speaker
from .sampler import Sampler


class Replaying(Sampler):
    """A reply is found by all that was asked. The file has one on each line."""

    def __init__(self, sampler: Sampler, path: Path) -> None:
        vars(self).update(vars(sampler))
        self._path, self._writing = path, threading.Lock()
        self._kept: dict[str, Reply] = {}
        self._used: set[str] = set()
        path.touch()
        for line in path.read_bytes().splitlines():
            with suppress(ValueError, TypeError):  # a kill may have cut one short
                key, data, flag = json.loads(line)
                self._kept[key] = Reply(data, flag)

    @property
    def calls(self) -> int:
        """Those that were replayed too, so that the work takes the same course each time."""
        return len(self._used)

    def ask(
        self,
        decision: str,
        tag: str,
        role: Speaker,
        messages: Sequence[BaseMessage],
        schema: Mapping[str, Any],
        agent: int = 0,
        max_tokens: int | None = None,
        occasion: Occasion = "debate",
    ) -> Reply:
        seed = self.seed_for(f"{decision} {tag}")
        models = [own.name for agents in self.gateway.endpoints.values() for own in agents]
        asked = json.dumps([models, role, agent, seed, [m.content for m in messages], schema])
        key = hashlib.sha256(asked.encode()).hexdigest()[:32]
        if key not in self._kept:
            reply = self.send(Request(role, messages, schema, agent, seed, max_tokens, occasion))
            if not reply.overrun:  # the work may be begun again with a higher limit
                with self._writing, self._path.open("a", encoding="utf-8") as file:
                    file.write(f"\n{json.dumps([key, reply.data, reply.flag])}")
            self._kept[key] = reply
        self._used.add(key)
        return self._kept[key]
