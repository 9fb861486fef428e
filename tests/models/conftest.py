import os
import threading
from contextlib import ExitStack

import pytest
from langchain_core.messages import HumanMessage, SystemMessage
from loopback import Loopback, in_turn

from tachava.models import gateway, limiter
from tachava.models.meter import Meter
from tachava.models.request import Request
from tachava.models.role_models import RoleModels
from tachava.state.settings import Settings

SCHEMA = {
    "title": "Answer",
    "type": "object",
    "properties": {"x": {"type": "integer"}},
    "required": ["x"],
    "additionalProperties": False,
}


class Run:
    """A gateway with its meter and its stop event."""

    def __init__(self, choice, **settings):
        self.role_models = choice if isinstance(choice, RoleModels) else RoleModels(choice)
        self.meter, self.stop = Meter(), threading.Event()
        self.gateway = gateway.Gateway(
            self.role_models, Settings(**settings), self.meter, self.stop
        )

    def ask(self, role="worker", text="What is x?", system="Be brief.", schema=SCHEMA, **options):
        messages = [SystemMessage(system), HumanMessage(text)]
        return self.gateway.ask(Request(role, messages, schema, **options))


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    """No provider settings from the developer's shell, and no long waits between retries."""
    for name in list(os.environ):
        if name.startswith(
            ("GOOGLE_", "GEMINI_", "OPENAI_", "OLLAMA_", "ANTHROPIC_", "LANGSMITH_", "TACHAVA_")
        ):
            monkeypatch.delenv(name)
    monkeypatch.setattr(gateway, "FIRST_BACKOFF", 0.001)
    monkeypatch.setattr(limiter, "ASSUMED", 1000.0)


@pytest.fixture
def start():
    return Run


@pytest.fixture
def serve():
    """Starts a loopback server on a script, or on replies to give in turn."""
    with ExitStack() as servers:

        def serve(*replies, **options):
            script = replies[0] if callable(replies[0]) else in_turn(*replies)
            return servers.enter_context(Loopback(script, **options))

        yield serve
