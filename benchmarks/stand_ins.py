"""Simulated and replayed models for the domains with many right actions. They see only prompts."""

import json
import random
import re
from collections.abc import Callable
from typing import Any, ClassVar

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult

FALSE_ALARMS = 0.08


class StandIn(BaseChatModel):
    """`policy` gives the actions that a prompt calls for, and every role goes by it.

    So no role knows better than the workers, and none reads a forecast. An advocate objects to
    half of the candidates that it would not have chosen, and to 8% of the others.
    """

    serial: ClassVar[bool] = True
    accepts_request_options: ClassVar[bool] = True

    policy: Callable[[str, random.Random], list[str]]

    @property
    def _llm_type(self) -> str:
        return "stand-in"

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        fields, rng = options["response_schema"]["properties"], random.Random(options["seed"])
        reply = self._reply(messages[-1].text, fields, rng)
        return ChatResult(generations=[ChatGeneration(message=AIMessage(json.dumps(reply)))])

    def _reply(self, prompt: str, fields: dict[str, Any], rng: random.Random) -> dict[str, Any]:
        actions = self.policy(prompt, rng)
        if "actions" in fields:
            return {"actions": actions[: fields["actions"].get("maxItems", 1)]}
        own = actions[0] if actions else ""
        candidates = dict(re.findall(r"^([A-Z]): (.*)$", prompt, re.MULTILINE))
        if "objections" in fields:
            said = {"flaw": "It is wrong.", "quote": "", "check": "", "alternative": own}
            odds = {name: FALSE_ALARMS if a == own else 0.5 for name, a in candidates.items()}
            attacked = [name for name, chance in odds.items() if rng.random() < chance]
            return {"objections": [{"candidate": name, **said} for name in attacked]}
        if "choice" in fields:
            choice = next((name for name, a in candidates.items() if a == own), None)
            choice = choice or rng.choice([*candidates])
            raised = re.findall(r"^(\w+) by .* against ([A-Z]):", prompt, re.MULTILINE)
            return {"choice": choice, "upheld": [o for o, name in raised if name != choice]}
        return {"questions": []}
