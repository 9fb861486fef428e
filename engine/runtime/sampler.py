"""The roles' way to the models: it seeds each sample, and never pays for one twice."""

import threading
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

from ...models.gateway import Gateway
from ...models.request import Occasion, Reply, Request
from ...models.role_models import RoleModels
from ...state import documents
from ...state.blocks import Block
from ...state.context_window import ContextWindow
from ...state.prompts import Speaker
from ...state.settings import LIMITS, Settings
from ...state.text import digest, storable
from ...storage.journal import Journal
from ...storage.records import SPEND

# A crash loses at most the replies of this many seconds.
SAVE_EVERY = 1.0
_FROM_USER = "The user's instructions, which hold for the whole task:"


class Sampler:
    """Keeps the replies of the decision in progress beside the spend, outside graph state.

    A decision that is cut short, by a crash or a spent budget, is simply run again: the replies
    that it already had come back from the journal. A new decision drops the replies of the one
    before it, unless that one is held with `hold`.
    """

    def __init__(
        self,
        role_models: RoleModels,
        settings: Settings,
        raised: Mapping[str, Any],
        journal: Journal,
        stop: threading.Event,
        allowed: Callable[[Settings], Settings] = lambda settings: settings,
        system: str = "",
        media: Sequence[Block] = (),
    ) -> None:
        """`raised` holds limits that the caller changed, which last for the rest of the run.

        `system` and `media` are the user's system prompt and attachments, for every prompt.
        """
        saved = journal.get(SPEND) or {}
        self._limits = {**saved.get("limits", {}), **{k: raised[k] for k in LIMITS & {*raised}}}
        self.settings = allowed(settings.model_copy(update=self._limits))
        self.meter = role_models.meter(saved.get("meter"))
        self.gateway = Gateway(role_models, self.settings, self.meter, stop)
        self.window = ContextWindow(self.gateway.profile, saved.get("shortened", ()), system)
        self._system, self._media, self._documents = system, media, ""
        self._journal = journal
        self._replies: dict[str, dict[str, Reply]] = {
            decision: {tag: Reply(*reply) for tag, reply in replies.items()}
            for decision, replies in saved.get("replies", {}).items()
        }
        self._held: dict[str, int] = dict(saved.get("held", {}))  # each decision's step
        self._attached: dict[str, Callable[[], Sequence[Block]]] = {}  # by held decision
        self._lock = threading.Lock()
        # Held by the branch of a vote that is calling a model which takes one call at a time.
        self.serial_calls = threading.Lock()
        self._saved_at = time.monotonic()

    def show_documents(self, given: Sequence[documents.NamedText], task: str) -> None:
        """Begin every prompt with these documents, so that a provider can cache them."""
        named = [(documents.shown(own), f"the document {own['name']!r}") for own in given]
        shown = self.window.reserve(named, documents.PREFACE, task)
        self._documents = "\n\n".join([documents.PREFACE, *shown, ""])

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
        """One sample. `tag` tells it from every other sample of the same decision."""
        # A person may edit a debate, and then a reply to what it said before must not come back.
        key = (
            f"{tag} {digest(storable(str(messages[-1].content)))}" if occasion == "debate" else tag
        )
        with self._lock:
            if decision not in self._replies and decision not in self._held:
                self._replies = {d: own for d, own in self._replies.items() if d in self._held}
            replies = self._replies.setdefault(decision, {})
            if kept := replies.get(key) or replies.get(tag):
                return kept
        seed = self.seed_for(f"{decision} {tag}")
        media = self._attached.get(decision, tuple)()
        reply = self.send(Request(role, messages, schema, agent, seed, max_tokens, occasion), media)
        if reply.overrun == "prompt" and role in ("advocate", "consolidator"):
            self.window.note(f"a whole prompt for the {role}, which the model refused as too long")
        with self._lock:
            replies[key] = reply
        self._save_if_due()
        return reply

    def send(self, request: Request, media: Sequence[Block] = ()) -> Reply:
        """One sample that is not kept, with the user's documents, prompt and attachments added."""
        media = [*self._media, *media]
        if not (self._system or media or self._documents):
            return self.gateway.ask(request)
        first, *rest = request.messages
        from_user = f"\n\n{_FROM_USER}\n{self._system}" if self._system else ""
        first = SystemMessage(f"{self._documents}{first.text}{from_user}")
        if media:
            rest[-1] = HumanMessage([*media, {"type": "text", "text": str(rest[-1].text)}])
        shared = len(self._documents)
        return self.gateway.ask(replace(request, messages=[first, *rest], shared=shared))

    def seed_for(self, name: str) -> int | None:
        seed = self.settings.seed
        return None if seed is None else zlib.crc32(f"{seed} {name}".encode()) >> 1

    def kept(self, decision: str, tag: str) -> Reply | None:
        with self._lock:
            return self._replies.get(decision, {}).get(tag)

    def keep(self, tag: str, replies: Mapping[str, Reply | None]) -> None:
        """Keep each part of a shared reply under its own decision. None throws a part away."""
        with self._lock:
            for decision, reply in replies.items():
                own = self._replies.setdefault(decision, {})
                if reply is None:
                    own.pop(tag, None)
                else:
                    own[tag] = reply
        self._save_if_due()

    def _save_if_due(self) -> None:
        if time.monotonic() - self._saved_at > SAVE_EVERY:
            self.save()

    def heard(self, tag: str) -> bool:
        """Whether any reply of the present decision whose tag begins so was usable."""
        with self._lock:
            heard = (pair for replies in self._replies.values() for pair in replies.items())
            return any(name.startswith(tag) and reply.data for name, reply in heard)

    def hold(self, decision: str, step: int) -> str:
        """Keep a decision's replies until `release`, since other steps are decided beside it.

        Returns the decision's id.
        """
        with self._lock:
            self._held[decision] = step
        return decision

    def attach(self, decision: str, media: Callable[[], Sequence[Block]]) -> None:
        """Send media with each call for a held decision. They are loaded only for the call."""
        self._attached[decision] = media

    def replies_for(self, step: int) -> list[Reply]:
        """The replies that are held for a step, and those of a decision that is not held."""
        with self._lock:
            own = (r for d, r in self._replies.items() if self._held.get(d, step) == step)
            return [reply for replies in own for reply in replies.values()]

    def release(self, before: int) -> None:
        """Drop the replies that were held for the steps before this one."""
        with self._lock:
            for decision in [d for d, step in self._held.items() if step < before]:
                del self._held[decision]
                self._attached.pop(decision, None)
                self._replies.pop(decision, None)

    def forget(self) -> None:
        """Drop the replies of the latest decision, so that a fork asks the models again."""
        with self._lock:
            self._replies = {d: own for d, own in self._replies.items() if d in self._held}

    def save(self) -> None:
        with self._lock:
            self._saved_at = time.monotonic()
            record = {
                "meter": self.meter.snapshot(),
                "limits": self._limits,
                "shortened": self.window.shortened,
                "replies": {
                    # A run may be resumed with a higher limit, so an overrun is not saved.
                    decision: {t: [r.data, r.flag] for t, r in replies.items() if not r.overrun}
                    for decision, replies in self._replies.items()
                },
            }
            if held := {d: step for d, step in self._held.items() if d in self._replies}:
                record["held"] = held
            self._journal.set(SPEND, record)
